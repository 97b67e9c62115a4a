"""The per-entry work, fused into single passes. One source serves real and complex arrays."""
