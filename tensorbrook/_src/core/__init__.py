"""Dtypes, shapes, errors, tensors, the op registry and dispatch."""

from tensorbrook._src.core import blas, operators

operators.install()
blas.shorten_spinning()
