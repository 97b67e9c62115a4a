"""Whether a factorization can be trusted."""
