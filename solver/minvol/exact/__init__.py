"""The search for an exactly sparse answer, and the volume problem. Each stage is a dataclass."""
