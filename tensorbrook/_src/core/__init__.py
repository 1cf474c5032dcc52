"""Dtypes, shapes, errors, tensors, the op registry and dispatch."""

from tensorbrook._src.core import operators

operators.install()
