"""The tensorflow alias and TensorFlow's private module paths."""
