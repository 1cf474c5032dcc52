"""What `tensorflow.python.ops.linalg.linear_operator` has besides public names."""


def make_composite_tensor(cls: type, module_name: str = "tf.linalg") -> type:
    """A subclass is passed to functions whole, as every linear operator is here."""
    return cls
