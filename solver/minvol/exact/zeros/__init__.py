"""Tests of exact zeros, which the solver and the verdict share."""
