"""Functions that take each innermost row as a whole: as a set, or as a sequence."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.sparse.conversion import parts_of

_WITH_SIDES_SWAPPED = {"a-b": "b-a", "b-a": "a-b"}


def _operate(operation: str, a: Any, b: Any, validate_indices: bool) -> SparseTensor:
    if isinstance(a, SparseTensor) and not isinstance(b, SparseTensor):
        a, b, operation = b, a, _WITH_SIDES_SWAPPED.get(operation, operation)
    kinds = ["Sparse" if isinstance(side, SparseTensor) else "Dense" for side in (a, b)]
    a, b = (side if isinstance(side, SparseTensor) else convert(side) for side in (a, b))
    op = getattr(ops, f"{kinds[0]}To{kinds[1]}SetOperation")
    if a.dtype is not b.dtype:
        raise TypeError(f"The sets must have one dtype, but are {a.dtype.name} and {b.dtype.name}.")
    op.signature.attrs["T"].normalize(a.dtype)
    inputs = [
        x for side in (a, b) for x in ([side] if isinstance(side, Tensor) else parts_of(side))
    ]
    return SparseTensor(
        *op.many(*inputs, set_operation=operation, validate_indices=validate_indices)
    )


@api
def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """For each pair of innermost rows, the items that are in both, sorted."""
    return _operate("intersection", a, b, validate_indices)


@api
def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """For each pair of innermost rows, the items that are in either, sorted."""
    return _operate("union", a, b, validate_indices)


@api
def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """For each pair of innermost rows, the items that are only in `a`, or else only in `b`."""
    return _operate("a-b" if aminusb else "b-a", a, b, validate_indices)


@api
def size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct items in each innermost row of a sparse tensor."""
    return ops.SetSize(*parts_of(a), validate_indices=validate_indices)


@api
def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: str = "edit_distance"
) -> Tensor:
    """The Levenshtein distance between innermost rows, by default over the length of `truth`."""
    return ops.EditDistance(*parts_of(hypothesis), *parts_of(truth), normalize=normalize)
