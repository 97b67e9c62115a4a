"""Claim a job, run it, store the result."""
