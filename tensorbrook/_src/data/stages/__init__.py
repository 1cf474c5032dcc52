"""The cursors of each source and transformation. They work on arrays, and never trace."""
