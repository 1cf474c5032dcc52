"""TensorFlow 1's variables, scopes, training and spellings."""
