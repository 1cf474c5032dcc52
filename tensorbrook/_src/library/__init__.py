"""TensorFlow's Python-level functions, composed of ops."""
