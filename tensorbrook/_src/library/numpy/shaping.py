"""Reading and changing shapes, and moving elements about."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims, rank_of
from tensorbrook._src.library.arrays import shaping
from tensorbrook._src.library.numpy.creation import as_shape, with_min_rank
from tensorbrook._src.library.numpy.promotion import asarray, refuse
from tensorbrook._src.library.vectors import known_rank, positive_axis
from tensorbrook._src.ops import building


def static_rank(x: Tensor) -> int:
    return known_rank(x, "to find its axes")


def axis_number(axis: Any, x: Tensor) -> int:
    """An axis of `x`, counted from the front."""
    return positive_axis(axis, rank_of(x))


def _axis_numbers(axes: Any, rank: int) -> list[int]:
    """One axis or several, counted from the front."""
    numbers = [positive_axis(axis, rank) for axis in np.ravel(axes)]
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"The axes {axes} name an axis twice.")
    return numbers


def along(vector: Tensor, axis: int, x: Tensor) -> Tensor:
    """A vector, shaped so that it broadcasts along one axis of `x`."""
    return vector[(..., *[None] * (static_rank(x) - axis_number(axis, x) - 1))]


def shape(a: Any) -> shapes.TensorShape:
    """The static shape."""
    return asarray(a).shape


def ndim(a: Any) -> Any:
    """The number of axes: a Python integer if it is known, else a tensor."""
    return building.rank(asarray(a))


def size(x: Any, axis: Any = None) -> Any:
    """The number of elements, in all or along an axis: a NumPy integer if it is known."""
    x = asarray(x)
    count = building.extent_product(x) if axis is None else building.extent(x, axis_number(axis, x))
    return asarray(count, np.int64) if isinstance(count, Tensor) else np.int64(count)


def isscalar(num: Any) -> Any:
    """Whether `num` has no axes."""
    return ndim(num) == 0


def _is_fortran(order: str, row_major: str = "C") -> bool:
    if order not in ("F", *row_major):
        raise ValueError(f"`order` must be one of {', '.join(row_major)} and F, not {order!r}.")
    return order == "F"


def reshape(a: Any, newshape: Any, order: str = "C") -> Tensor:
    """The same elements in another shape. In order "F", the first axis changes fastest."""
    a, extents = asarray(a), as_shape(newshape)
    if _is_fortran(order):
        return transpose(ops.Reshape(transpose(a), extents[::-1]))
    return ops.Reshape(a, extents)


def ravel(a: Any) -> Tensor:
    """All elements, as a vector."""
    return ops.Reshape(asarray(a), [-1])


def flatten(a: Any, order: str = "C") -> Tensor:
    """All elements, as a vector. In order "F", the first axis changes fastest."""
    return ravel(transpose(a) if _is_fortran(order, "CAK") else a)


def expand_dims(a: Any, axis: Any) -> Tensor:
    """Inserts one or more axes of length 1."""
    x = asarray(a)
    if not isinstance(axis, list | tuple):
        return ops.ExpandDims(x, axis)
    for number in sorted(_axis_numbers(axis, static_rank(x) + len(axis))):
        x = ops.ExpandDims(x, number)
    return x


def squeeze(a: Any, axis: Any = None) -> Tensor:
    """Removes the given axes of length 1, or all of them."""
    return shaping.squeeze(asarray(a), axis)


def _one_or_list(arrays: list[Tensor]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


def atleast_1d(*arys: Any) -> Any:
    """Each argument with at least one axis."""
    return _one_or_list([with_min_rank(asarray(each), 1) for each in arys])


def atleast_2d(*arys: Any) -> Any:
    """Each argument with at least two axes; a vector becomes a row."""
    return _one_or_list([with_min_rank(asarray(each), 2) for each in arys])


def atleast_3d(*arys: Any) -> Any:
    """Each argument with at least three axes; the third is added last."""
    matrices = [atleast_2d(each) for each in arys]
    return _one_or_list([x[..., None] if rank_of(x) == 2 else x for x in matrices])


def broadcast_to(array: Any, shape: Any) -> Tensor:
    """Repeats `array` along new axes, and axes of length 1, to fill `shape`."""
    return ops.BroadcastTo(asarray(array), as_shape(shape))


def broadcast_arrays(*args: Any, **kwargs: Any) -> list[Tensor]:
    """The arguments, each broadcast to their common shape."""
    refuse(subok=kwargs.pop("subok", None) or None, **kwargs)
    arrays = [asarray(each) for each in args]
    static: shapes.Shape = ()
    extents = building.int_vector([])
    for each in arrays:
        static = shapes.broadcast(static, dims(each))
        extents = ops.BroadcastArgs(extents, building.shape_of(each))
    results = [ops.BroadcastTo(each, extents) for each in arrays]
    for each in results:
        each.set_shape(static)
    return results


def transpose(a: Any, axes: Any = None) -> Tensor:
    """Puts the axes in the given order; in reverse order by default."""
    if isinstance(axes, list | tuple):
        axes = _axis_numbers(axes, len(axes))
    return shaping.transpose(asarray(a), axes)


def swapaxes(a: Any, axis1: Any, axis2: Any) -> Tensor:
    """Exchanges two axes."""
    a = asarray(a)
    order = list(range(static_rank(a)))
    first, second = axis_number(axis1, a), axis_number(axis2, a)
    order[first], order[second] = second, first
    return transpose(a, order)


def moveaxis(a: Any, source: Any, destination: Any) -> Tensor:
    """Moves axes to new positions. The others keep their order."""
    a = asarray(a)
    rank = static_rank(a)
    sources, destinations = _axis_numbers(source, rank), _axis_numbers(destination, rank)
    if len(sources) != len(destinations):
        raise ValueError(f"`source` {source} and `destination` {destination} differ in length.")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(rank) if axis not in sources)
    return transpose(a, [moved[i] if i in moved else next(others) for i in range(rank)])


def flip(m: Any, axis: Any = None) -> Tensor:
    """Reverses the elements along some axes, or along all."""
    m = asarray(m)
    return ops.ReverseV2(m, ops.Range(0, building.rank(m), 1) if axis is None else as_shape(axis))


def fliplr(m: Any) -> Tensor:
    """Reverses the columns."""
    return flip(m, 1)


def flipud(m: Any) -> Tensor:
    """Reverses the rows."""
    return flip(m, 0)


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    """`k` quarter turns, each from the first of two axes toward the second."""
    m = asarray(m)
    first, second = _axis_numbers(axes, static_rank(m))
    turns = operator.index(k) % 4
    flipped = flip(m, [[], [second], [first, second], [first]][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


def roll(a: Any, shift: Any, axis: Any = None) -> Tensor:
    """Shifts elements round, along axes or through the flattened array."""
    a = asarray(a)
    if axis is None:
        return building.reshape_like(roll(ravel(a), shift, 0), a)
    return ops.Roll(a, *broadcast_arrays(shift, axis))
