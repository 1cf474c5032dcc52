"""What stands in for the private modules of TensorFlow that published packages import."""
