"""The Python client of a minvol service."""
