"""Matrices and results as files, for the API and the command alike."""
