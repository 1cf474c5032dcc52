"""tf.experimental.ExtensionType: composite tensors that users define."""
