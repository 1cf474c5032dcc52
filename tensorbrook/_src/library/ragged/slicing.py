"""`ragged[...]`."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.ragged.row_partition import from_splits, ranges
from tensorbrook._src.library.ragged.rows import expand_dims, rows_between, take_rows
from tensorbrook._src.library.ragged.tensor import RaggedTensor, is_ragged, partitioned
from tensorbrook._src.library.vectors import arange, as_positions, extent, known_rank, require


def get_item(x: RaggedTensor, key: Any) -> Any:
    keys = list(key) if isinstance(key, tuple | list) else [key]
    named = sum(item is not None and item is not Ellipsis for item in keys)
    if x.shape.rank is not None and named > x.shape.rank:
        raise IndexError(f"Too many indices, {named}, for a RaggedTensor of shape {x.shape}.")
    ellipses = [position for position, item in enumerate(keys) if item is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("An index may hold only one ellipsis.")
    for position in ellipses:
        keys[position : position + 1] = [slice(None)] * (known_rank(x, "to use `...`") - named)
    return _index(x, keys)


def _is_everything(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _bounds(key: slice, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What `slice.indices` gives, for each of `lengths`."""
    step = as_positions(1 if key.step is None else key.step, lengths.dtype)
    is_backward = step < 0
    lowest = ops.Maximum(ops.Minimum(step, 0), -1)
    highest = lengths + lowest

    def resolve(bound: Any, if_backward: Tensor, if_forward: Tensor) -> Tensor:
        if bound is None:
            return ops.SelectV2(is_backward, if_backward, if_forward)
        position = as_positions(bound, lengths.dtype)
        position = ops.SelectV2(position < 0, position + lengths, position)
        return ops.Minimum(ops.Maximum(position, lowest), highest)

    return resolve(key.start, highest, lowest), resolve(key.stop, lowest, highest), step


def _position(key: Any, length: Tensor) -> Tensor:
    position = as_positions(key, length.dtype)
    if position.shape.rank not in (None, 0):
        raise TypeError(f"An index must be a scalar, but has shape {position.shape}.")
    is_inside = (position >= -length) & (position < length)
    if static_value(~is_inside):
        raise IndexError(f"Index {key} is out of range for a dimension of {static_value(length)}.")
    require(is_inside, "An index into a RaggedTensor is out of range")
    return ops.Reshape(position, []) % length


def _slice_rows(x: RaggedTensor, key: slice) -> Any:
    if _is_everything(key):
        return x
    if key.step is not None:
        return take_rows(x, arange(x.nrows())[key])
    start, stop, _ = _bounds(key, x.nrows())
    return rows_between(x, start, ops.Maximum(start, stop))


def _slice_each_row(x: RaggedTensor, key: slice) -> Any:
    if _is_everything(key):
        return x
    start, stop, step = _bounds(key, x.row_lengths())
    partition, positions = ranges(x.row_starts() + start, x.row_starts() + stop, step)
    if (length := x.uniform_row_length) is not None:
        partition = from_splits(
            partition.row_splits(), extent(arange(length)[key], 0, length.dtype)
        )
    return partitioned(take_rows(x.values, positions), partition)


def _index(x: Any, keys: list[Any]) -> Any:
    if not keys:
        return x
    if not is_ragged(x):
        return x[tuple(keys)]
    key, *rest = keys
    if key is None:
        return expand_dims(_index(x, rest), 0)
    if isinstance(key, slice):
        return _index_within_rows(_slice_rows(x, key), rest)
    row = _position(key, x.nrows())
    values = rows_between(x.values, x.row_splits[row], x.row_splits[row + 1])
    if not is_ragged(values):
        values.set_shape(x.shape[1:])
    return _index(values, rest)


def _index_within_rows(x: Any, keys: list[Any]) -> Any:
    """Applies keys from the second dimension on."""
    if not keys:
        return x
    if not is_ragged(x):
        return x[:, *keys]
    key, *rest = keys
    if key is None:
        return expand_dims(_index_within_rows(x, rest), 1)
    if isinstance(key, slice):
        x = _slice_each_row(x, key)
        return x.with_values(_index_within_rows(x.values, rest))
    if x.uniform_row_length is None:
        raise ValueError("Cannot index into an inner ragged dimension; use a slice.")
    positions = x.row_starts() + _position(key, x.uniform_row_length)
    return _index_within_rows(take_rows(x.values, positions), rest)
