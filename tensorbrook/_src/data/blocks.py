"""Elements, and the blocks in which they travel between stages.

An element is a list of values, one for each of its flat components. A block holds one or more
elements as a list of columns, one for each component. A column is either an array whose rows are
the values or, where nobody has stacked them or they cannot be stacked, a list of values.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array

Element = list[Any]
Column = Any
Block = list[Column]

# A stage that makes values ends its block near this size, so that blocks stay in the cache.
BLOCK_BYTES = 1 << 20

_ndarray = np.ndarray


def block_of(elements: Sequence[Element]) -> Block:
    return list(map(list, zip(*elements, strict=True)))


def element_at(block: Block, index: int) -> Element:
    return [c[index, ...] if type(c) is _ndarray else c[index] for c in block]


def elements_of(block: Block) -> list[Element]:
    return list(map(list, zip(*map(values_of, block), strict=True)))


def values_of(column: Column) -> list[Any]:
    if type(column) is not _ndarray:
        return column  # type: ignore[no-any-return]
    return list(column) if column.ndim > 1 else [column[i, ...] for i in range(len(column))]


def sliced(block: Block, start: int, stop: int | None, step: int = 1) -> Block:
    return [column[start:stop:step] for column in block]


def gathered(block: Block, indices: Array) -> Block:
    return [
        c.take(indices, 0) if type(c) is _ndarray else [c[i] for i in indices.tolist()]
        for c in block
    ]


def joined(blocks: Sequence[Block]) -> Block:
    return blocks[0] if len(blocks) == 1 else list(map(_joined, zip(*blocks, strict=True)))


def _joined(columns: Sequence[Column]) -> Column:
    if are_stacked_alike(columns):
        return np.concatenate(columns)
    return [value for column in columns for value in values_of(column)]


def are_stacked_alike(columns: Sequence[Column]) -> bool:
    return list not in map(type, columns) and len({column.shape[1:] for column in columns}) == 1


def stacked(column: Column) -> Array | None:
    """The column as one array; None if its values differ in shape, or are not arrays."""
    if type(column) is _ndarray:
        return column
    first = column[0]
    if type(first) is not _ndarray or len({value.shape for value in column}) > 1:
        return None
    if first.dtype.hasobject:
        items = np.array([value.tolist() for value in column], object)
        return items.reshape(len(column), *first.shape)
    return np.array(column, first.dtype)


def value_bytes(value: Any) -> int:
    """Roughly the memory that a value holds. Strings are taken to be as long as the first."""
    if type(value) is not _ndarray or not value.size:
        return 0
    return value.size * len(value.flat[0]) + value.nbytes if value.dtype.hasobject else value.nbytes


def element_bytes(element: Element) -> int:
    return sum(map(value_bytes, element))


def block_bytes(block: Block) -> int:
    """An estimate, from the first element."""
    return element_bytes(element_at(block, 0)) * len(block[0])


def elements_fitting(size: int) -> int:
    """How many elements of this many bytes make a block."""
    return BLOCK_BYTES // max(size, 8) or 1
