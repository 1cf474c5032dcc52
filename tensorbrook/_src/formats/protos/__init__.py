"""The protocol buffer messages in TensorFlow's files."""
