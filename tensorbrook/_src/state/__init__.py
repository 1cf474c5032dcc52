"""Variables, trackable objects and modules."""
