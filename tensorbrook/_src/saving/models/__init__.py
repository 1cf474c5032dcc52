"""SavedModels: loading those of every generation, and saving."""
