"""Choosing elements: by condition, by position, and by NumPy's subscripts."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, slicing
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.numpy.creation import with_min_rank
from tensorbrook._src.library.numpy.elementwise import truth
from tensorbrook._src.library.numpy.promotion import asarray, promoted, refuse
from tensorbrook._src.library.numpy.shaping import (
    along,
    axis_number,
    broadcast_arrays,
    moveaxis,
    ravel,
    static_rank,
)
from tensorbrook._src.library.vectors import as_positions, extent, require_equal
from tensorbrook._src.ops import building


def nonzero(a: Any) -> list[Tensor]:
    """For each axis, the positions of the elements that are not zero."""
    mask = with_min_rank(truth(a), 1)
    return ops.Unpack.many(ops.Where(mask), num=static_rank(mask), axis=1)


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where `condition` holds and `y` elsewhere; without them, `nonzero(condition)`."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ValueError("`x` and `y` must both be given, or both be None.")
    return ops.SelectV2(truth(condition), *promoted(x, y))


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    """For each element, the choice of the first condition that holds, or else `default`."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(
            f"There must be as many conditions as choices, and at least one, but there are "
            f"{len(condlist)} and {len(choicelist)}."
        )
    result, *choices = promoted(default, *choicelist)
    for condition, choice in reversed([*zip(condlist, choices, strict=True)]):
        result = where(condition, choice, result)
    return result


def compress(condition: Any, a: Any, axis: int | None = None) -> Tensor:
    """The slices along an axis, or the elements, for which a vector of conditions holds."""
    mask, x = truth(condition), with_min_rank(asarray(a), 1)
    mask.shape.assert_has_rank(1)
    return ops.GatherV2(ravel(x) if axis is None else x, nonzero(mask)[0], axis or 0)


def _from_front(indices: Any, length: Tensor) -> Tensor:
    """Positions as int64, with negative ones counted from the end."""
    positions = as_positions(indices)
    return ops.SelectV2(positions < 0, positions + length, positions)


def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "clip"
) -> Tensor:
    """The slices at `indices`. Those out of range are clipped, wrapped or refused ("raise")."""
    refuse(out=out)
    x, axis = (ravel(a), 0) if axis is None else (asarray(a), axis)
    positions, length = as_positions(indices), extent(x, axis_number(axis, x))
    if mode == "clip":
        positions = ops.Minimum(ops.Maximum(positions, 0), length - 1)
    elif mode == "wrap":
        positions %= length
    elif mode == "raise":
        positions = _from_front(positions, length)
    else:
        raise ValueError(f"`mode` must be 'clip', 'wrap' or 'raise', not {mode!r}.")
    return ops.GatherV2(x, positions, axis)


def _gather(x: Tensor, indices: list[Any]) -> Tensor:
    """`x[indices[0], indices[1], ...]`, for arrays of positions that broadcast together."""
    positions = [_from_front(each, extent(x, axis)) for axis, each in enumerate(indices)]
    if len(positions) == 1:
        return ops.GatherV2(x, positions[0], 0)
    return ops.GatherNd(x, ops.Pack(broadcast_arrays(*positions), axis=-1))


def take_along_axis(arr: Any, indices: Any, axis: int | None) -> Tensor:
    """From each line along an axis, the elements that the matching line of `indices` names."""
    x, axis = (ravel(arr), 0) if axis is None else (asarray(arr), axis)
    positions = as_positions(indices)
    if static_rank(positions) != static_rank(x):
        raise ValueError(f"Shapes {x.shape} and {positions.shape} must have the same rank.")
    grid = [along(ops.Range(0, extent(x, i), 1), i, x) for i in range(static_rank(x))]
    grid[axis_number(axis, x)] = positions
    return _gather(x, grid)


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice)


def _as_index(item: Any) -> Tensor:
    index = asarray(item, dtypes.int64 if isinstance(item, list | tuple) and not item else None)
    if not (index.dtype.is_integer or index.dtype.is_bool):
        raise IndexError(f"An index must hold integers or bools, not {index.dtype.name}.")
    return index


def _axes_taken(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype.is_bool:
        return static_rank(item)
    return 0 if item is None or item is Ellipsis else 1


def _items(key: Any) -> tuple[Any, ...]:
    is_several = isinstance(key, tuple) or (isinstance(key, list) and any(map(_is_basic, key)))
    return tuple(key) if is_several else (key,)


def is_plain(key: Any) -> bool:
    """Whether a subscript is one that tensors always take: it holds no array, and no mask."""

    def is_position(item: Any) -> bool:
        return type(item) is int or (asarray(item).dtype.is_integer and not rank_of(asarray(item)))

    return all(_is_basic(item) or is_position(item) for item in _items(key))


def subscript(value: Any, key: Any) -> Tensor:
    """`value[key]` as in NumPy, where integer arrays and masks may be indices too."""
    x = asarray(value)
    if is_plain(key):
        return slicing.get_item(x, key)
    items = [item if _is_basic(item) else _as_index(item) for item in _items(key)]
    arrays = [place for place, item in enumerate(items) if isinstance(item, Tensor)]
    spare = static_rank(x) - sum(map(_axes_taken, items))
    if spare < 0:
        raise IndexError(f"There are too many indices for a tensor of shape {x.shape}.")
    # Slices come first, and leave whole the axes that arrays then pick from.
    basic: list[Any] = []
    picked: dict[int, Tensor] = {}
    masks: dict[int, Tensor] = {}
    for item in items:
        if item is Ellipsis:
            basic += [slice(None)] * spare
        elif not isinstance(item, Tensor):
            basic.append(item)
        elif item.dtype.is_bool:
            masks[len(basic)] = with_min_rank(item, 1)
            picked |= enumerate(nonzero(item), len(basic))
            basic += [slice(None)] * static_rank(item) or [None]
        else:
            picked[len(basic)] = item
            basic.append(slice(None))
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("A subscript can have only one ellipsis.")
    x = slicing.get_item(x, basic)
    for axis, mask in masks.items():
        covered = building.shape_of(x)[axis : axis + static_rank(mask)]
        require_equal(building.shape_of(mask), covered, "A mask must fit the axes that it covers")
    result = _gather(moveaxis(x, list(picked), range(len(picked))), list(picked.values()))
    if max(arrays) - min(arrays) >= len(arrays):
        return result
    # Arrays that stand side by side put their axes where they stand.
    count = static_rank(result) - static_rank(x) + len(picked)
    return moveaxis(result, range(count), range(min(picked), min(picked) + count))
