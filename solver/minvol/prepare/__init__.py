"""From X to what the stages work on: its rank, its precision and white coordinates."""
