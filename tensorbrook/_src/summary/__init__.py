"""`tf.summary`: what TensorBoard shows, written eagerly or from inside functions."""
