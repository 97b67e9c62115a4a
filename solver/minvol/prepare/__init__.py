"""X as the solver reads it: in blocks, selected, filtered or transformed, and whitened."""
