"""The solver beside its peers. Run `python -m benchmarks.solver --help`."""
