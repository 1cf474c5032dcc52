"""What exists only because Keras asks for it."""
