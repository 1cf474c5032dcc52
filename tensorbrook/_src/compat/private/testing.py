"""Stands in for `tensorflow.python.framework.test_util`."""

from typing import TypeVar

T = TypeVar("T")


def disable_cudnn_autotune(func: T) -> T:
    """There is no cuDNN here to tune."""
    return func
