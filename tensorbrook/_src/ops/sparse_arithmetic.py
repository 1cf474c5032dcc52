"""Ops that combine a sparse tensor with a dense one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.sparse_indices import entries_and_rank


def _cwise_shape(indices: Fact, values: Fact, sparse_shape: Fact, dense: Fact) -> Shape:
    count, _ = entries_and_rank(indices, values, sparse_shape)
    target = rules.shape_from_tensor(sparse_shape, "sp_shape")
    if not shapes.compatible(shapes.broadcast(target, dense.shape), target):
        raise ValueError(
            f"The dense operand, of shape {format_shape(dense.shape)}, must broadcast to the "
            f"sparse one's shape, {format_shape(target)}"
        )
    return (count,)


def _broadcast_at(dense: Tensor, indices: Tensor, sparse_shape: Tensor) -> Tensor:
    """The elements that `dense` would have at `indices` if it were broadcast."""
    shape = ops.BroadcastArgs(ops.OnesLike(sparse_shape), building.shape_of(dense, dtypes.int64))
    return ops.GatherNd(ops.Reshape(dense, shape), indices * building.cast(shape > 1, dtypes.int64))


def _cwise(op_name: str) -> Callable[..., Any]:
    return lambda indices, values, shape, dense: getattr(ops, op_name)(
        values, _broadcast_at(dense, indices, shape)
    )


for _name, _dense_op in [("Add", "AddV2"), ("Mul", "Mul"), ("Div", "Div")]:
    define(
        f"SparseDenseCwise{_name}",
        "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T -> output: T",
        "T: numbers",
        shape=_cwise_shape,
        constants=["sp_shape"],
        expand=_cwise(_dense_op),
    )


def _matmul_shape(
    indices: Fact, values: Fact, a_shape: Fact, b: Fact, *, adjoint_a: bool, adjoint_b: bool
) -> Shape:
    entries_and_rank(indices, values, a_shape)
    left = rules.with_rank(Fact(rules.shape_from_tensor(a_shape, "a_shape")), 2, "a")
    right = rules.with_rank(b, 2, "b")
    rows, inner = left[::-1] if adjoint_a else left
    other_inner, columns = right[::-1] if adjoint_b else right
    if not shapes.compatible((inner,), (other_inner,)):
        raise ValueError(
            f"Cannot multiply matrices of shapes {format_shape(left)} and {format_shape(right)}: "
            f"the inner dimensions are {inner} and {other_inner}"
        )
    return rows, columns


def _adjoint(matrix: Tensor) -> Tensor:
    return building.conj(ops.Transpose(matrix, [1, 0]))


def _expand_matmul(
    indices: Tensor, values: Tensor, a_shape: Tensor, b: Tensor, *, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    outer = int(adjoint_a)
    b = _adjoint(b) if adjoint_b else b
    values = building.conj(values) if adjoint_a else values
    terms = values[:, None] * ops.GatherV2(b, indices[:, 1 - outer], 0)
    shape = ops.Pack([a_shape[outer], building.shape_of(b, dtypes.int64)[1]])
    return ops.ScatterNd(building.cast(indices[:, outer, None], dtypes.int64), terms, shape)


def _matmul_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    indices, values, a_shape, b = call.inputs
    adjoint_a, adjoint_b = call.attrs["adjoint_a"], call.attrs["adjoint_b"]
    of_values = of_b = None
    if call.needs[1]:
        outer = int(adjoint_a)
        rows = ops.GatherV2(_adjoint(b) if adjoint_b else b, indices[:, 1 - outer], 0)
        total = ops.Sum(ops.GatherV2(grad, indices[:, outer], 0) * building.conj(rows), 1)
        of_values = building.conj(total) if adjoint_a else total
    if call.needs[3]:
        product = ops.SparseTensorDenseMatMul(
            indices, values, a_shape, grad, adjoint_a=not adjoint_a
        )
        of_b = _adjoint(product) if adjoint_b else product
    return [None, of_values, None, of_b]


define(
    "SparseTensorDenseMatMul",
    "a_indices: Tindices, a_values: T, a_shape: int64, b: T -> product: T",
    "T: type; Tindices: int32 | int64 = int64; adjoint_a: bool = False; adjoint_b: bool = False",
    shape=_matmul_shape,
    constants=["a_shape"],
    expand=_expand_matmul,
    gradient=_matmul_gradient,
)
