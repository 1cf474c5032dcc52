"""Reductions, matrix products and what is built on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.compiler.lowering.indexing import is_hot, out_of_range
from tensorbrook._src.compiler.lowering.table import NodeBuilder, lowers
from tensorbrook._src.compiler.primitives import View
from tensorbrook._src.core import dtypes
from tensorbrook._src.graph.graph import Node

_AXES = ("reduction_indices",)


def _reduce(b: NodeBuilder, op: str, x: View, axes: Any) -> View:
    chosen = {axis % len(x.shape) for axis in np.ravel(axes).tolist()}
    return b.reshape(b.reduce(op, x, chosen), b.shape)


def _reduction(op: str) -> Callable[..., View]:
    return lambda b, x, axes: _reduce(b, op, x, axes)


for _op, _name in {
    "Sum": "add",
    "Prod": "mul",
    "Max": "max",
    "Min": "min",
    "All": "and",
    "Any": "or",
}.items():
    lowers(_op, constants=_AXES)(_reduction(_name))


@lowers("Mean", constants=_AXES)
def _mean(b: NodeBuilder, x: View, axes: Any) -> View:
    wide = dtypes.uint64 if x.dtype.is_unsigned else dtypes.int64
    total = _reduce(b, "add", b.cast(x, wide) if x.dtype.is_integer else x, axes)
    return b.cast(b.map("div", total, x.size // total.size), x.dtype)


def _arg_extreme(op: str) -> Callable[..., View]:
    def lower(b: NodeBuilder, x: View, dimension: Any) -> View:
        axis = int(np.ravel(dimension)[0]) % len(x.shape)
        extent = x.shape[axis]
        if x.dtype.is_floating:  # A NaN never wins.
            x = b.map("select", b.map("ne", x, x), -np.inf if op == "max" else np.inf, x)
        elif x.dtype.is_bool:
            x = b.cast(x, dtypes.int32)
        positions = b.iota(x.shape, axis, dtypes.int32 if extent < 2**31 else dtypes.int64)
        wins = b.map("eq", x, b.reduce(op, x, [axis]))
        first = b.reduce("min", b.map("select", wins, positions, extent), [axis])
        return b.cast(b.reshape(first, b.shape), b.dtype)

    return lower


lowers("ArgMax", constants=("dimension",))(_arg_extreme("max"))
lowers("ArgMin", constants=("dimension",))(_arg_extreme("min"))


def _flipped(x: View, flip: bool) -> View:
    rank = len(x.shape)
    return x.permuted([*range(rank - 2), rank - 1, rank - 2]) if flip else x


@lowers("MatMul")
def _matmul(b: NodeBuilder, x: View, y: View, *, transpose_a: bool, transpose_b: bool) -> View:
    return b.matmul(_flipped(x, transpose_a), _flipped(y, transpose_b))


def _mixes_dtypes(node: Node) -> str | None:
    found = {tensor.dtype for tensor in (*node.inputs, *node.outputs)}
    return "it mixes dtypes" if len(found) > 1 else None


@lowers("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", refuses=_mixes_dtypes)
def _batch_matmul(b: NodeBuilder, x: View, y: View, *, adj_x: bool, adj_y: bool) -> View:
    return b.matmul(_flipped(x, adj_x), _flipped(y, adj_y))


@lowers("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(b: NodeBuilder, logits: View, labels: View) -> list[View]:
    b.check(out_of_range(b, labels, logits.shape[1]))
    narrow = b.cast(labels, dtypes.int32) if logits.shape[1] < 2**31 else labels
    hot = is_hot(b, narrow, logits.shape, 1)
    shifted = b.map("sub", logits, b.reduce("max", logits, [1]))
    weights = b.map("exp", shifted)
    total = b.reduce("add", weights, [1])
    chosen = b.reduce("add", b.map("select", hot, shifted, 0), [1])
    loss = b.map("sub", b.map("log", total), chosen)
    backprop = b.map("sub", b.map("div", weights, total), b.cast(hot, logits.dtype))
    return [b.reshape(loss, b.shape), backprop]
