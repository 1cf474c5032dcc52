"""Joining, splitting, repeating and padding arrays."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.arrays import joining
from tensorbrook._src.library.numpy.creation import as_shape, with_min_rank
from tensorbrook._src.library.numpy.promotion import asarray, promoted, refuse
from tensorbrook._src.library.numpy.shaping import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    axis_number,
    ravel,
)
from tensorbrook._src.library.vectors import known_integer
from tensorbrook._src.ops import building


def _parts(arrays: Any) -> list[Tensor]:
    parts = promoted(*arrays)
    if not parts:
        raise ValueError("There must be at least one array to join.")
    return parts


def concatenate(arys: Any, axis: Any = 0) -> Tensor:
    """Joins arrays along an axis that they have, or flattened if it is None."""
    parts = _parts(arys)
    return joining.concat([ravel(x) for x in parts] if axis is None else parts, axis or 0)


def append(arr: Any, values: Any, axis: Any = None) -> Tensor:
    """`arr` and then `values`, along an axis or flattened."""
    return concatenate([arr, values], axis)


def stack(arrays: Any, axis: int = 0) -> Tensor:
    """Joins arrays of one shape along a new axis."""
    return joining.stack(_parts(arrays), axis)


def hstack(tup: Any) -> Tensor:
    """Joins arrays along their second axis, or vectors end to end."""
    parts = [atleast_1d(x) for x in _parts(tup)]
    return concatenate(parts, 0 if rank_of(parts[0]) == 1 else 1)


def vstack(tup: Any) -> Tensor:
    """Joins arrays along their first axis. Vectors become rows."""
    return concatenate([atleast_2d(x) for x in _parts(tup)], 0)


def dstack(tup: Any) -> Tensor:
    """Joins arrays along their third axis, which they get if they lack it."""
    return concatenate([atleast_3d(x) for x in _parts(tup)], 2)


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    """Cuts an array into a number of equal pieces, or before the given positions."""
    x = asarray(ary)
    cuts = indices_or_sections
    if not isinstance(cuts, list | tuple) and rank_of(asarray(cuts)) == 0:
        return joining.split(x, known_integer(cuts, "indices_or_sections"), axis)
    before = (slice(None),) * axis_number(axis, x)
    bounds = [None, *map(building.index_value, cuts), None]
    return [x[(*before, slice(start, stop))] for start, stop in itertools.pairwise(bounds)]


def vsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the first axis."""
    return split(ary, indices_or_sections, 0)


def hsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the second axis, or the only one."""
    return split(ary, indices_or_sections, 0 if rank_of(asarray(ary)) == 1 else 1)


def dsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    """`split` along the third axis."""
    return split(ary, indices_or_sections, 2)


def tile(a: Any, reps: Any) -> Tensor:
    """Repeats all of `a` a number of times along each of its last axes."""
    counts = as_shape(reps)
    x = with_min_rank(asarray(a), len(counts))
    return ops.Tile(x, building.joined([1] * (len(x.shape) - len(counts)), counts))


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeats each slice along an axis, or each element if there is none."""
    return joining.repeat(asarray(a), repeats, axis)


def pad(array: Any, pad_width: Any, mode: str, **kwargs: Any) -> Tensor:
    """Adds margins in the mode "constant" (of `constant_values`), "reflect" or "symmetric"."""
    x = asarray(array)
    filler = asarray(kwargs.pop("constant_values", np.zeros((), int)), x.dtype)
    refuse(**kwargs)
    widths = ops.BroadcastTo(asarray(pad_width, dtypes.int32), [building.rank(x), 2])
    return joining.pad(x, widths, mode, filler)
