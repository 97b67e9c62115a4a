"""The algorithms that move W, and the test of the rows that they reach."""
