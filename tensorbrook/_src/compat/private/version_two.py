"""Stands in for `tensorflow.python.tf2`."""

from tensorbrook._src.core.context import ThreadState


def enabled() -> bool:
    """False once a program has gone back to TensorFlow 1's graphs."""
    return ThreadState.first_handler is None
