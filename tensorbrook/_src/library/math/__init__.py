"""The functions of tf.math."""
