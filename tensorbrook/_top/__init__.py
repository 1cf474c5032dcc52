"""Top-level names, by area."""
