"""Delimited text: its cells, its dialect, the lines above its data, and its body."""
