"""Real data with a known answer, beside the peers."""
