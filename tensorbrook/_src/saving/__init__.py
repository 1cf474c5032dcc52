"""Checkpoints, SavedModels and GraphDefs."""
