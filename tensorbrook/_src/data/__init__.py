"""tf.data: datasets, the plans that they hold, and the cursors that run those plans."""
