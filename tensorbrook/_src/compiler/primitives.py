"""The compiler's IR: a few kinds of primitive, joined by strided views.

A primitive's result is a flat, row-major run of elements. Reshapes, transposes, slices and
broadcasts are no primitives: they are the `View` through which a consumer reads that run.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core.dtypes import DType

Extents = tuple[int, ...]


class Kind(enum.Enum):
    INPUT = enum.auto()  # param: its position.
    CONSTANT = enum.auto()  # param: the array.
    IOTA = enum.auto()  # No memory: the element at each address is that address.
    EMPTY = enum.auto()  # Memory for PUTs to fill.
    # A scalar op over operands of one shape. The op "take" reads its first operand at the extra
    # element offset that its second gives.
    MAP = enum.auto()
    # [rows, columns] to [rows, parts]: each part covers `param` columns.
    REDUCE_ROWS = enum.auto()
    # [outer, rows, columns] to [outer, parts, columns]: each part covers `param` rows.
    REDUCE_COLUMNS = enum.auto()
    # [*batch, *rows, *depth] and [*batch, depth, columns], or the PACK of that. param: `Axes`.
    MATMUL = enum.auto()
    # [*batch, depth, columns] to [*batch, panels, depth, width], for a product to read.
    PACK = enum.auto()
    # Combines [*batch, *rows, *taps, columns] along the taps, by "add", "max" or "argmax"; or by
    # "dot", with weights of [*batch, *taps, columns]. Columns are adjacent. param: `Axes`.
    WINDOW = enum.auto()
    # A 3x3 convolution of images, with the PACK of the transformed filter. param: `Tiles`.
    WINOGRAD = enum.auto()
    # Images and the gradient of that, to [parts, places, channels, filters]. param: `Tiles`.
    WINOGRAD_FILTER = enum.auto()
    # Writes, or adds, its second operand into the memory of its first, which nothing else reads,
    # through the first operand's view; at extra element offsets if there is a third.
    PUT = enum.auto()
    CHECK = enum.auto()  # Fails the run if its operand is true anywhere.


SOURCES = (Kind.INPUT, Kind.CONSTANT, Kind.IOTA, Kind.EMPTY)
# Each of these has a kernel of its own. The first kinds can hand their rows to a fused loop.
FOLLOWED = (Kind.MATMUL, Kind.WINDOW, Kind.WINOGRAD)
ANCHORS = (*FOLLOWED, Kind.PACK, Kind.WINOGRAD_FILTER)


class Axes(NamedTuple):
    """How many axes of the first operand are the batch's, and how many after those the rows'."""

    batch: int
    rows: int
    columns: int  # Not a number of axes: the extent of the result's last.


class Tiles(NamedTuple):
    side: int
    top: int  # Of padding, as is the next.
    left: int
    height: int  # Of the output, as are the next two.
    width: int
    columns: int
    part: int = 0  # How many tiles each sum covers, for a filter's gradient.


class Primitive:
    __slots__ = ("dtype", "index", "is_steady", "kind", "op", "operands", "origin", "param", "size")

    def __init__(
        self,
        kind: Kind,
        op: str,
        dtype: DType,
        size: int,
        operands: Sequence[View],
        param: Any,
        index: int,
        origin: str,
    ) -> None:
        self.kind = kind
        self.op = op
        self.dtype = dtype
        self.size = size
        self.operands = tuple(operands)
        self.param = param
        self.index = index  # In program order.
        self.origin = origin  # The TensorFlow op that it came from.
        # Whether it follows from constants, and from inputs that seldom change.
        self.is_steady: bool = all(view.source.is_steady for view in self.operands)

    def __repr__(self) -> str:
        operands = ", ".join(map(repr, self.operands))
        name = f"{self.kind.name.lower()} {self.op}".strip()
        return f"p{self.index}: {self.dtype.name}[{self.size}] = {name}({operands})"


def row_major(shape: Extents) -> Extents:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step if extent != 1 else 0)
        step *= extent
    return tuple(reversed(strides))


class View(NamedTuple):
    """Element `i` is element `offset + sum(i * strides)` of `source`. Unit axes have stride 0."""

    source: Primitive
    shape: Extents
    strides: Extents
    offset: int = 0

    @classmethod
    def whole(cls, source: Primitive, shape: Extents) -> View:
        return cls(source, shape, row_major(shape))

    @property
    def dtype(self) -> DType:
        return self.source.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def axes(self, first: int, end: int | None = None) -> View:
        """Those axes alone, with the others at their first element."""
        return self._replace(shape=self.shape[first:end], strides=self.strides[first:end])

    def runs(self) -> list[tuple[int, int]]:
        """The fewest (extent, stride) axes that visit the same elements in the same order."""
        merged: list[tuple[int, int]] = []
        for extent, stride in zip(self.shape, self.strides, strict=True):
            if merged and merged[-1][1] == extent * stride and extent != 1:
                merged[-1] = merged[-1][0] * extent, stride
            elif extent != 1:
                merged.append((extent, stride))
        return merged

    def is_whole(self) -> bool:
        """Whether it visits all of its source, once and in order."""
        if self.offset or self.size != self.source.size:
            return False
        return self.strides == row_major(self.shape) and self.source.kind is not Kind.IOTA

    def reshaped(self, shape: Extents) -> View | None:
        """The same elements under another shape, if strides can say that."""
        runs = self.runs()
        strides = []
        for extent in reversed(shape):
            if extent == 1:
                strides.append(0)
                continue
            length, stride = runs.pop()
            if length % extent:
                return None
            strides.append(stride)
            if length > extent:
                runs.append((length // extent, stride * extent))
        return View(self.source, shape, tuple(reversed(strides)), self.offset)

    def permuted(self, order: Sequence[int]) -> View:
        shape, strides = (
            tuple(each[axis] for axis in order) for each in (self.shape, self.strides)
        )
        return View(self.source, shape, strides, self.offset)

    def broadcast(self, shape: Extents) -> View:
        strides = (0,) * (len(shape) - len(self.shape)) + self.strides
        return View(self.source, shape, strides, self.offset)

    def windows(
        self, axis: int, counts: Extents, steps: Extents, sizes: Extents, dilations: Extents
    ) -> View:
        """With the axes from `axis` on as the positions of a sliding window, and then its taps."""
        end = axis + len(counts)
        moves = zip(self.strides[axis:end] * 2, steps + dilations, counts + sizes, strict=True)
        strides = (stride * step * (extent != 1) for stride, step, extent in moves)
        return self._replace(
            shape=(*self.shape[:axis], *counts, *sizes, *self.shape[end:]),
            strides=(*self.strides[:axis], *strides, *self.strides[end:]),
        )

    def sliced(self, axis: int, start: int, length: int, step: int = 1) -> View:
        stride = self.strides[axis]
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        strides = (*self.strides[:axis], stride * step * (length != 1), *self.strides[axis + 1 :])
        return View(self.source, shape, strides, self.offset + start * stride)

    def __repr__(self) -> str:
        return f"p{self.source.index}{list(self.shape)}@{list(self.strides)}+{self.offset}"


class Program(NamedTuple):
    primitives: list[Primitive]  # Those that a result or a check needs, in program order.
    results: list[View]  # Each is the whole of its source.

    def __str__(self) -> str:
        return "\n".join([*map(repr, self.primitives), f"return {self.results}"])
