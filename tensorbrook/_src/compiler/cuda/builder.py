"""Primitives for a GPU: its only anchor is a product that cuBLAS can take."""

from __future__ import annotations

import math
from typing import NamedTuple

from tensorbrook._src.compiler.lowering.table import NodeBuilder
from tensorbrook._src.compiler.primitives import Axes, Kind, View
from tensorbrook._src.core import dtypes


class Matrices(NamedTuple):
    """A batch of matrices, as BLAS describes one that is stored by rows."""

    is_transposed: bool
    leading_stride: int
    batch_stride: int

    @classmethod
    def of(cls, view: View) -> Matrices | None:
        (_, rows, columns), (batch_stride, row_stride, column_stride) = view.shape, view.strides
        layouts = (
            (rows, row_stride, columns, column_stride),
            (columns, column_stride, rows, row_stride),
        )
        for is_transposed, (lines, stride, length, step) in enumerate(layouts):
            if (
                (step == 1 or length == 1)
                and (stride >= length or lines == 1)
                and batch_stride >= 0
            ):
                return cls(bool(is_transposed), stride if lines > 1 else length, batch_stride)
        return None


class CudaBuilder(NodeBuilder):
    """A convolution's windows are copied out for cuBLAS, and other windows are reductions."""

    has_winograd = False

    def __init__(self) -> None:
        super().__init__(panel_bytes=0)

    def _matrices(self, x: View, shape: tuple[int, int, int]) -> View:
        view = self.in_memory(x).reshaped(shape)
        return view if view and Matrices.of(view) else View.whole(self.copy(x).source, shape)

    def product(self, a: View, b: View, batch: int, rows: int) -> View:
        count, height = math.prod(a.shape[:batch]), math.prod(a.shape[batch : batch + rows])
        depth, columns = b.shape[-2:]
        operands = [
            self._matrices(a, (count, height, depth)),
            self._matrices(b, (count, depth, columns)),
        ]
        shape, axes = (*a.shape[: batch + rows], columns), Axes(1, 1, columns)
        return self._add(Kind.MATMUL, a.dtype, shape, operands, "", axes, axes)

    def window(self, op: str, x: View, batch: int, rows: int, *weights: View) -> View:
        shape = (*x.shape[: batch + rows], x.shape[-1])
        for factors in weights:
            spaced = (*factors.shape[:batch], *[1] * rows, *factors.shape[batch:])
            x = self.map("mul", x, self.reshape(factors, spaced))
        taps = x.size // math.prod(shape)
        x = self.reshape(x, (math.prod(shape[:-1]), taps, shape[-1]))
        result = self.reduce("max" if "max" in op else "add", x, [1])
        if op == "argmax":  # The first largest wins, and a NaN counts as the largest.
            wins = self.map("or", self.map("eq", x, result), self.map("ne", x, x))
            numbers = self.cast(self.iota(x.shape, 1, dtypes.int32), x.dtype)
            result = self.reduce("min", self.map("select", wins, numbers, taps), [1])
        return self.reshape(result, shape)
