"""The `minvol` command."""
