"""How each kind of leaf is stacked into a batch, and taken apart again: its spec and its values."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import errors, nest
from tensorbrook._src.core.composite import NoneTensorSpec, TensorSpec
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.sparse_tensor import SparseTensorSpec
from tensorbrook._src.data import blocks, elements
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.library.ragged.tensor import RaggedTensorSpec


def _mismatch(values: Sequence[Array], what: str) -> errors.OpError:
    first = values[0].shape
    index = next((i for i, value in enumerate(values) if value.shape != first), 0)
    return errors.invalid_argument(
        f"Cannot batch {what} with different shapes: the first element has shape {list(first)}, "
        f"and element {index} has shape {list(values[index].shape)}. "
        "Use padded_batch or ragged_batch."
    )


def _concatenated(values: Sequence[Array], what: str) -> Array:
    try:
        return np.concatenate(values)
    except ValueError:
        raise _mismatch(values, what) from None


def _splits(lengths: Sequence[int], dtype: Any) -> Array:
    return np.fromiter(itertools.accumulate(lengths, initial=0), dtype)


class Layout:
    """For a dense leaf. The other kinds override what differs."""

    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.width = len(elements.component_specs(spec))

    def batched_spec(self, size: int | None) -> Any:
        return self.spec._batch(size)

    def unbatched_spec(self) -> Any:
        return self.spec._unbatch()

    def batch(self, block: Block) -> Element:
        """The components of the batch, from this leaf's columns."""
        array = blocks.stacked(block[0])
        if array is None:
            raise _mismatch(block[0], "tensors")
        return [array]

    def unbatch(self, components: Element) -> Block:
        if not components[0].shape:
            raise errors.invalid_argument("A scalar cannot be sliced into elements.")
        return components


class _Nothing(Layout):
    def batched_spec(self, size: int | None) -> Any:
        return self.spec

    def unbatched_spec(self) -> Any:
        return self.spec

    def batch(self, block: Block) -> Element:
        return []

    def unbatch(self, components: Element) -> Block:
        return []


class _Sparse(Layout):
    def batch(self, block: Block) -> Element:
        indices, values, extents = map(blocks.values_of, block)
        rows = np.repeat(np.arange(len(values)), list(map(len, values)))
        return [
            np.column_stack([rows, _concatenated(indices, "sparse tensors")]),
            np.concatenate(values),
            np.concatenate([[len(values)], np.max(extents, axis=0)]).astype(np.int64),
        ]

    def unbatch(self, components: Element) -> Block:
        indices, values, extents = components
        if not len(extents):
            raise errors.invalid_argument("A scalar cannot be sliced into elements.")
        order = np.argsort(indices[:, 0], kind="stable")
        indices, values = indices[order], values[order]
        bounds = np.searchsorted(indices[:, 0], np.arange(extents[0] + 1)).tolist()
        rows = list(itertools.starmap(slice, itertools.pairwise(bounds)))
        indices = np.ascontiguousarray(indices[:, 1:])
        return [[indices[r] for r in rows], [values[r] for r in rows], [extents[1:]] * len(rows)]


class _Ragged(Layout):
    """The components are the flat values, and then the splits from the outermost inwards."""

    def batch(self, block: Block) -> Element:
        values, *levels = map(blocks.values_of, block)
        dtype = self.spec.row_splits_dtype.numpy
        flat = _concatenated(values, "ragged tensors")
        rows = [len(splits) - 1 for splits in levels[0]] if levels else list(map(len, values))
        inner = [np.concatenate(list(map(np.diff, level))).tolist() for level in levels]
        return [flat, *(_splits(lengths, dtype) for lengths in [rows, *inner])]

    def unbatch(self, components: Element) -> Block:
        values, *levels = components
        if not levels:
            return super().unbatch(components)
        bounds, columns = levels[0], []
        for splits in levels[1:]:
            pairs = itertools.pairwise(bounds.tolist())
            columns.append([splits[start : stop + 1] - splits[start] for start, stop in pairs])
            bounds = splits[bounds]
        return [[values[a:b] for a, b in itertools.pairwise(bounds.tolist())], *columns]


class _Fields(Layout):
    """An extension type, whose tensors are batched each in its own way."""

    def batch(self, block: Block) -> Element:
        return batch(layouts_of(self.spec._component_specs), block)

    def unbatch(self, components: Element) -> Block:
        return unbatch(layouts_of(self.spec._component_specs), components)


class Padded(Layout):
    """Pads to `extents`, or where one is negative to the longest in the batch."""

    def __init__(self, spec: Any, extents: Array, padding: Array) -> None:
        super().__init__(spec)
        self._extents, self._padding = extents.tolist(), padding

    def batch(self, block: Block) -> Element:
        values = blocks.values_of(block[0])
        found = {value.shape for value in values}
        for shape in found:
            if len(shape) != len(self._extents):
                raise errors.invalid_argument(
                    f"An element has shape {list(shape)}, but is padded to {self._extents}."
                )
        longest = list(map(max, zip(*found, strict=True)))
        extents = [a if b < 0 else b for a, b in zip(longest, self._extents, strict=True)]
        if any(a > b for a, b in zip(longest, extents, strict=True)):
            raise errors.DataLossError(
                None, None, f"Elements reach {longest}, and cannot be padded to {self._extents}."
            )
        if found == {tuple(extents)}:
            return super().batch(block)
        result = np.full((len(values), *extents), self._padding)
        for row, value in zip(result, values, strict=True):
            row[tuple(map(slice, value.shape))] = value
        return [result]


class Sparsified(Layout):
    """Batches dense values as one sparse tensor, whose rows have `extents`."""

    def __init__(self, spec: Any, extents: Array) -> None:
        super().__init__(spec)
        self._extents = extents

    def batch(self, block: Block) -> Element:
        values, extents = blocks.values_of(block[0]), self._extents
        for value in values:
            if value.ndim != len(extents) or ((extents >= 0) & (extents < value.shape)).any():
                raise errors.invalid_argument(
                    f"An element of shape {list(value.shape)} does not fit the `row_shape` "
                    f"{extents.tolist()}."
                )
        indices = [np.argwhere(np.ones(value.shape, bool)) for value in values]
        shapes = [np.where(extents < 0, value.shape, extents) for value in values]
        return _Sparse(self.spec).batch([indices, [value.ravel() for value in values], shapes])


_BY_SPEC: dict[type, type[Layout]] = {
    TensorSpec: Layout,
    NoneTensorSpec: _Nothing,
    SparseTensorSpec: _Sparse,
    RaggedTensorSpec: _Ragged,
}


def _layout_of(leaf: Any) -> Layout:
    dtype: DType | None = getattr(leaf, "dtype", None)
    kind = _BY_SPEC.get(type(leaf), _Fields if hasattr(leaf, "_batch") else None)
    if kind is None or (dtype is not None and dtype.is_opaque):
        raise TypeError(f"Elements that hold a {leaf!r} cannot be batched or sliced.")
    return kind(leaf)


def layouts_of(spec: Any) -> list[Layout]:
    return list(map(_layout_of, nest.flatten(spec)))


def batched_spec(spec: Any, size: int | None) -> Any:
    return nest.fill(spec, (layout.batched_spec(size) for layout in layouts_of(spec)))


def unbatched_spec(spec: Any) -> Any:
    return nest.fill(spec, (layout.unbatched_spec() for layout in layouts_of(spec)))


def batch(layouts: Sequence[Layout], block: Block) -> Element:
    columns = iter(block)
    return [v for each in layouts for v in each.batch([*itertools.islice(columns, each.width)])]


def unbatch(layouts: Sequence[Layout], element: Element) -> Block:
    """The block of an element's rows, which may be empty."""
    values = iter(element)
    block = [c for each in layouts for c in each.unbatch([*itertools.islice(values, each.width)])]
    if len(lengths := set(map(len, block))) > 1:
        raise errors.invalid_argument(
            f"All components must have the same first dimension, but have {sorted(lengths)}."
        )
    return block
