"""From TensorFlow's ops, with static shapes, to primitives."""

from tensorbrook._src.compiler.lowering import (
    convolution,
    elementwise,
    indexing,
    layout,
    pooling,
    reductions,
)

__all__ = ["convolution", "elementwise", "indexing", "layout", "pooling", "reductions"]
