"""Feature columns, which say how raw features become the inputs of a model."""
