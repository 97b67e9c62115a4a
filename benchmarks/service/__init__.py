"""The service's figures, from real processes."""
