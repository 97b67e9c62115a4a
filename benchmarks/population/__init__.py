"""A random population of simulated problems, beside the best peer."""
