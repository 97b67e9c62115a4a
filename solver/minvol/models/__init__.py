"""The source models: what the engine may take a source to look like."""
