"""From TensorFlow's ops, with static shapes, to primitives."""

from tensorbrook._src.compiler.lowering import elementwise, indexing, layout, reductions

__all__ = ["elementwise", "indexing", "layout", "reductions"]
