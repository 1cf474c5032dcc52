"""Builds primitives. Lowerings speak to this, in terms of views."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.primitives import (
    Axes,
    Extents,
    Kind,
    Primitive,
    Program,
    Tiles,
    View,
)
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array

# Longer reductions are done in parts, which keeps float sums accurate and lets threads share them.
LONGEST_ROW = 16384
_ROW_PART = 8192
_LONGEST_COLUMN = 128
_COLUMN_PART = 64
_FEW_COLUMNS, _ROWS_TOGETHER, _MANY_ELEMENTS = 8, 16, 4096
_TINY_MATRIX = 4
_OFTEN_REUSED = 512
_FEWEST_PARTS, _MOST_PARTS, _SHORTEST_PART = 4, 16, 256

_COMPARISONS = frozenset({"lt", "le", "eq", "ne"})
Operand = View | int | float


class Builder:
    has_winograd = True

    def __init__(self, panel_bytes: int) -> None:
        self.origin = ""
        self._panel_bytes = panel_bytes
        self._padded: dict[Hashable, View] = {}
        self._primitives: list[Primitive] = []
        self._seen: dict[Hashable, Primitive] = {}

    def _add(
        self,
        kind: Kind,
        dtype: DType,
        shape: Extents,
        operands: Sequence[View] = (),
        op: str = "",
        param: Any = None,
        identity: Hashable = (),
    ) -> View:
        """Adds a primitive, or finds its equal. With an `identity` of None it has no equal."""
        key = kind, op, dtype.code, tuple(operands), identity
        if identity is None or key not in self._seen:
            size, index = math.prod(shape), len(self._primitives)
            primitive = Primitive(kind, op, dtype, size, operands, param, index, self.origin)
            self._primitives.append(primitive)
            if identity is None:
                return View.whole(primitive, shape)
            self._seen[key] = primitive
        return View.whole(self._seen[key], shape)

    def input(self, position: int, dtype: DType, shape: Extents, is_steady: bool) -> View:
        view = self._add(Kind.INPUT, dtype, shape, param=position, identity=position)
        view.source.is_steady = is_steady
        return view

    def constant(self, value: Array, dtype: DType) -> View:
        # An array that is one value repeated, as the gradient of a sum is, is kept as that value.
        if 1 < value.size <= 4096 and value.tobytes() == value.flat[0].tobytes() * value.size:
            return self.constant(np.asarray(value.flat[0]), dtype).broadcast(value.shape)
        identity = value.tobytes() if value.size == 1 else None
        return self._add(Kind.CONSTANT, dtype, value.shape, param=value, identity=identity)

    def scalar(self, number: float, dtype: DType) -> View:
        return self.constant(np.array(number).astype(dtype.numpy), dtype)

    def iota(self, shape: Extents, axis: int, dtype: DType = dtypes.int64) -> View:
        """Each element's index along `axis`."""
        strides = tuple(int(each == axis and shape[axis] != 1) for each in range(len(shape)))
        return View(self._add(Kind.IOTA, dtype, ()).source, shape, strides)

    def copy(self, x: View, private: bool = False) -> View:
        """`x` in row-major memory; with `private`, memory that a `put` may change."""
        return self._add(Kind.MAP, x.dtype, x.shape, [x], "copy", identity=None if private else ())

    def reshape(self, x: View, shape: Extents) -> View:
        return x.reshaped(shape) or View.whole(self.copy(x).source, shape)

    def in_memory(self, x: View) -> View:
        return self.copy(x) if x.source.kind is Kind.IOTA else x

    def map(self, op: str, *operands: Operand, dtype: DType | None = None) -> View:
        """A scalar op, with broadcasting. Python numbers take the dtype of the last view."""
        given = [operand for operand in operands if isinstance(operand, View)]
        common = given[-1].dtype
        shape = np.broadcast_shapes(*(view.shape for view in given))
        views = [
            (each if isinstance(each, View) else self.scalar(each, common)).broadcast(shape)
            for each in operands
        ]
        # Along an axis on which nothing varies, one element is computed and then repeated.
        varies = [any(view.strides[axis] for view in views) for axis in range(len(shape))]
        small = tuple(extent if flag else 1 for extent, flag in zip(shape, varies, strict=True))
        views = [view._replace(shape=small) for view in views]
        order = _memory_order(views) if op != "take" else list(range(len(shape)))
        views = [view.permuted(order) for view in views]
        dtype = dtype or (dtypes.bool if op in _COMPARISONS else common)
        result = self._add(Kind.MAP, dtype, views[0].shape, views, op)
        return result.permuted(np.argsort(order).tolist())._replace(shape=shape)

    def cast(self, x: View, dtype: DType) -> View:
        return x if x.dtype is dtype else self.map("cast", x, dtype=dtype)

    def take(self, table: View, offsets: View) -> View:
        """Reads `table` further on by `offsets` elements, which must stay inside its source."""
        return self.map("take", table, offsets, dtype=table.dtype)

    def check(self, failed: View) -> None:
        self._add(Kind.CHECK, dtypes.bool, (), [failed])

    def reduce(self, op: str, x: View, axes: Collection[int]) -> View:
        """Combines along `axes`, which stay, with extent 1."""
        groups = itertools.groupby(range(len(x.shape)), lambda a: a in axes or x.shape[a] == 1)
        for span in reversed([list(span) for is_reduced, span in groups if is_reduced]):
            before, after = x.shape[: span[0]], x.shape[span[-1] + 1 :]
            outer, inner = math.prod(before), math.prod(after)
            while (length := x.size // (outer * inner)) > 1:
                x = self._reduce_once(op, x, outer, length, inner)
            x = self.reshape(x, (*before, *[1] * len(span), *after))
        return x

    def _reduce_once(self, op: str, x: View, outer: int, length: int, inner: int) -> View:
        shape: Extents
        # Short rows are taken several at a time, which fills the vectors.
        if 1 < inner < _FEW_COLUMNS and length > _LONGEST_COLUMN and x.size >= _MANY_ELEMENTS:
            together = math.gcd(length, _ROWS_TOGETHER)
            if together > 2 and x.is_whole():
                return self._reduce_once(op, x, outer, length // together, inner * together)
        if inner == 1:
            kind, shape = Kind.REDUCE_ROWS, (outer, length)
            part = length if length <= LONGEST_ROW else _ROW_PART
        else:
            kind, shape = Kind.REDUCE_COLUMNS, (outer, length, inner)
            part = _LONGEST_COLUMN if length <= _LONGEST_COLUMN else _COLUMN_PART
        result = outer, -(-length // part), inner
        return self._add(kind, x.dtype, result, [self.reshape(x, shape)], op, part)

    def matmul(self, a: View, b: View) -> View:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        (m, k), n = a.shape[-2:], b.shape[-1]
        a, b = a.broadcast((*batch, m, k)), b.broadcast((*batch, k, n))
        shape = (*batch, m, n)
        if batch and not any(b.strides[:-2]):  # One right-hand matrix: the batch is just more rows.
            single = b.axes(-2)
            return self.reshape(self.matmul(self.reshape(a, (a.size // k, k)), single), shape)
        if max(k, n) <= _TINY_MATRIX and a.size >= _MANY_ELEMENTS:
            # A tile would be nearly empty, so the few terms are written out.
            sides = len(batch) + 1, len(batch)
            terms = (
                self.map("mul", a.sliced(sides[0], term, 1), b.sliced(sides[1], term, 1))
                for term in range(k)
            )
            return functools.reduce(functools.partial(self.map, "add"), terms)
        if 1 in (m, n, k) or not a.dtype.is_floating:
            # Nothing is reused enough to repay packing: it is a sum of products.
            left, right = self.reshape(a, (*batch, m, k, 1)), self.reshape(b, (*batch, 1, k, n))
            return self.reshape(
                self.reduce("add", self.map("mul", left, right), [len(batch) + 1]), shape
            )
        if not batch and (parts := _parts_of_depth(m, k, n)) > 1:
            left = self.reshape(a, (m, parts, k // parts)).permuted([1, 0, 2])
            sums = self.product(left, self.reshape(b, (parts, k // parts, n)), 1, 1)
            return self.reshape(self.reduce("add", sums, [0]), shape)
        return self.product(a, b, len(batch), 1)

    def product(self, a: View, b: View, batch: int, rows: int) -> View:
        """A product of floats. `a` has so many axes for the batch and the rows, and then depth."""
        shape = (*a.shape[: batch + rows], b.shape[-1])
        axes = Axes(batch, rows, b.shape[-1])
        height, (depth, columns) = math.prod(shape[batch:-1]), b.shape[-2:]
        # Tasks pack their own blocks, unless so many would pack each that once for all is better.
        is_reused = (
            height >= max(_OFTEN_REUSED, columns)
            and max(depth, columns * bool(batch)) >= _OFTEN_REUSED
        )
        is_steady = b.source.is_steady and not a.source.is_steady
        b = self.packed(b) if is_steady or is_reused else self.in_memory(b)
        return self._add(Kind.MATMUL, a.dtype, shape, [self.in_memory(a), b], "", axes, axes)

    def packed(self, b: View) -> View:
        *batch, depth, columns = b.shape
        width = self._panel_bytes // b.dtype.size
        inner = -(-columns // width), depth, width
        distinct = tuple(extent if b.strides[axis] else 1 for axis, extent in enumerate(batch))
        b = self.in_memory(b._replace(shape=(*distinct, depth, columns)))
        result = self._add(Kind.PACK, b.dtype, (*distinct, *inner), [b])
        return result._replace(shape=(*batch, *inner))

    def with_adjacent_columns(self, x: View) -> View:
        return self.in_memory(x) if x.shape[-1] == 1 or x.strides[-1] == 1 else self.copy(x)

    def window(self, op: str, x: View, batch: int, rows: int, *weights: View) -> View:
        axes = Axes(batch, rows, x.shape[-1])
        shape = (*x.shape[: batch + rows], axes.columns)
        return self._add(Kind.WINDOW, x.dtype, shape, [x, *weights], op, axes, axes)

    def winograd(self, kind: Kind, x: View, other: View, tiles: Tiles, shape: Extents) -> View:
        return self._add(kind, x.dtype, shape, [x, other], "", tiles, tiles)

    def empty(self, dtype: DType, shape: Extents) -> View:
        return self._add(Kind.EMPTY, dtype, shape, identity=None)

    def put(
        self, target: View, place: View, value: View, offsets: View | None = None, op: str = ""
    ) -> View:
        """`target` after writing `value` to `place`, a view of it. `op` may be "add".

        `target` comes from `empty`, a private `copy` or a `put`, and is not used again.
        """
        operands = [place._replace(source=target.source), value.broadcast(place.shape)]
        if offsets is not None:
            operands.append(offsets.broadcast(place.shape))
        return self._add(Kind.PUT, target.dtype, target.shape, operands, op, identity=None)

    def pad(self, x: View, paddings: Sequence[Sequence[int]], fill: View | None = None) -> View:
        """Negative amounts crop. Whatever computes `x` then writes straight into the result."""
        fill = fill or self.scalar(0, x.dtype)
        for axis, amounts in enumerate(paddings):
            before, after = (max(-amount, 0) for amount in amounts)
            x = x.sliced(axis, before, x.shape[axis] - before - after)
        pairs = tuple((max(before, 0), max(after, 0)) for before, after in paddings)
        if not any(map(any, pairs)):
            return x
        if (x, pairs, fill) not in self._padded:
            self._padded[x, pairs, fill] = self._surrounded(x, pairs, fill)
        return self._padded[x, pairs, fill]

    def _surrounded(self, x: View, pairs: Sequence[tuple[int, int]], fill: View) -> View:
        shape = tuple(extent + sum(pair) for extent, pair in zip(x.shape, pairs, strict=True))
        result = inside = self.empty(x.dtype, shape)
        for axis, (before, after) in enumerate(pairs):
            end = before + x.shape[axis]
            borders = [inside.sliced(axis, 0, before), inside.sliced(axis, end, after)]
            if before == after:  # Both in one kernel.
                borders = [inside.windows(axis, (2,), (end,), (before,), (1,))]
            for border in borders:
                result = self.put(result, border, fill) if border.size else result
            inside = inside.sliced(axis, before, x.shape[axis])
        return self.put(result, inside, x)

    def finish(self, results: Sequence[View]) -> Program:
        whole = [view if view.is_whole() else self.copy(view) for view in results]
        live = {view.source for view in whole}
        for primitive in reversed(self._primitives):
            if primitive in live or primitive.kind is Kind.CHECK:
                live.add(primitive)
                live.update(view.source for view in primitive.operands)
        return Program([primitive for primitive in self._primitives if primitive in live], whole)


def _parts_of_depth(rows: int, depth: int, columns: int) -> int:
    """A long sum with a small result, as a weight's gradient is, is shared out by its terms."""
    most = min(depth // max(2 * rows, 2 * columns, _SHORTEST_PART), _MOST_PARTS)
    counts = (count for count in range(most, _FEWEST_PARTS - 1, -1) if depth % count == 0)
    return next(counts, 1)


def _memory_order(views: Sequence[View]) -> list[int]:
    """The order of axes in which the full-size operands lie in memory, if they agree on one."""
    shape = views[0].shape
    axes = [axis for axis, extent in enumerate(shape) if extent != 1]
    orders = {
        tuple(sorted(axes, key=lambda axis: -abs(view.strides[axis])))
        for view in views
        if all(view.strides[axis] for axis in axes) and view.source.kind is not Kind.IOTA
    }
    if len(orders) != 1:
        return list(range(len(shape)))
    moved = iter(orders.pop())
    return [axis if extent == 1 else next(moved) for axis, extent in enumerate(shape)]
