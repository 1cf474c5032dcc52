"""Ops that every graph is made of: constants, identities, casts, shapes and fills."""

from __future__ import annotations

import math
from typing import Any, NoReturn

import numpy as np

from tensorbrook._src.core import dtypes, errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.arrays import zeros_like

define(
    "Const",
    "-> output: dtype",
    "value: tensor; dtype: type",
    shape=lambda *, value: Fact(value.shape, value=value),
    kernel=lambda *, value: value,
    gradient=no_gradient,
)


def _unfed_placeholder() -> NoReturn:
    raise errors.invalid_argument("A placeholder must be fed a value")


define(
    "Placeholder",
    "-> output: dtype",
    "dtype: type; shape: shape = None",
    shape=lambda *, shape: shape,
    kernel=_unfed_placeholder,
    gradient=no_gradient,
)

define("NoOp", "->", shape=rules.no_outputs, kernel=lambda: None, gradient=no_gradient)


def _identity(value: Any) -> Any:
    return value


def _refuse_gradient(call: Call, grad: Tensor) -> NoReturn:
    raise LookupError(f"Gradient explicitly disabled. Reason: {call.get_attr('message')}")


for _name, _attributes, _gradient in [
    ("Identity", "T: type", building.passthrough_gradient),
    ("Snapshot", "T: type", building.passthrough_gradient),
    ("GuaranteeConst", "T: type", building.passthrough_gradient),
    ("StopGradient", "T: type", no_gradient),
    ("PreventGradient", "T: type; message: string = ''", _refuse_gradient),
]:
    define(
        _name,
        "input: T -> output: T",
        _attributes,
        shape=_identity,
        kernel=_identity,
        expand=_identity,
        gradient=_gradient,
        sparse_gradients=True,
    )

define(
    "IdentityN",
    "input: T -> output: T",
    "T: list(type) >= 1",
    shape=_identity,
    kernel=_identity,
    expand=_identity,
    gradient=building.passthrough_gradient,
    sparse_gradients=True,
)


def _cast_shape(x: Fact, *, DstT: DType, Truncate: bool) -> Fact:
    if x.dtype is not DstT and any(d.is_opaque or d is dtypes.string for d in (x.dtype, DstT)):
        raise errors.unimplemented(f"Cast {x.dtype.name} to {DstT.name} is not supported")
    if Truncate and x.dtype is not DstT:
        raise errors.unimplemented("Cast with Truncate=True is not supported")
    keeps_integers = DstT.is_integer and DstT.size >= 4 and not DstT.is_unsigned
    return Fact(x.shape, partial=x.partial if keeps_integers else None)


def _cast(x: Array, *, DstT: DType) -> Array:
    if x.dtype.kind == "c" and not DstT.is_complex:
        x = x.real
    return x.astype(DstT.numpy, copy=False)


def _cast_gradient(call: Call, grad: Tensor) -> Tensor | None:
    source = call.inputs[0].dtype
    return building.cast(grad, source) if source.is_differentiable else None


define(
    "Cast",
    "x: SrcT -> y: DstT",
    "SrcT: type; DstT: type; Truncate: bool = False",
    shape=_cast_shape,
    kernel=_cast,
    gradient=_cast_gradient,
)


def _shape_kernel(x: Any, *, out_type: DType) -> Array:
    return np.array(x.shape, out_type.numpy)


define(
    "Shape",
    "input: T -> output: out_type",
    "T: type; out_type: int32 | int64 = int32",
    shape=lambda x: Fact((x.rank,), partial=x.shape),
    kernel=_shape_kernel,
    gradient=no_gradient,
)


def _reshape_shape(tensor: Fact, shape: Fact) -> Shape | Fact:
    if shape.rank not in (None, 0, 1):
        raise ValueError(f"`shape` must be a vector, but has shape {format_shape(shape.shape)}")
    wanted = shape.integers()
    if wanted is None:
        return None
    if wanted.count(-1) > 1 or any(extent is not None and extent < -1 for extent in wanted):
        raise ValueError(f"Shape {format_shape(wanted)} may hold one -1 and no other negative size")
    result = [None if extent == -1 else extent for extent in wanted]
    count = shapes.element_count(tensor.shape)
    if count is not None and result.count(None) <= 1:
        rest = math.prod(extent for extent in result if extent is not None)
        if None in result and rest:
            result[result.index(None)] = count // rest
        elif -1 in wanted:
            # With no elements, the zeros on both sides cancel.
            others = math.prod(filter(None, result))
            result[wanted.index(-1)] = math.prod(filter(None, tensor.shape or ())) // others
        if shapes.element_count(tuple(result)) not in (None, count):
            raise ValueError(
                f"Cannot reshape a tensor with {count} elements to shape {format_shape(wanted)}"
            )
    return Fact(tuple(result), partial=tensor.partial)


def _reshape(tensor: Array, shape: Array) -> Array:
    if not tensor.size:
        fact: Any = _reshape_shape(Fact(tensor.shape), Fact(shape.shape, value=shape))
        return tensor.reshape(fact.shape)
    return tensor.reshape(shape.tolist())


define(
    "Reshape",
    "tensor: T, shape: Tshape -> output: T",
    "T: type; Tshape: int32 | int64 = int32",
    shape=_reshape_shape,
    constants=["shape"],
    kernel=_reshape,
    gradient=lambda call, grad: [building.reshape_like(grad, call.inputs[0]), None],
)


def _fill_shape(dims: Fact, value: Fact) -> Shape:
    if value.shape != (1,):
        rules.with_rank(value, 0, "value")
    return rules.shape_from_tensor(dims, "dims")


define(
    "Fill",
    "dims: index_type, value: T -> output: T",
    "T: type; index_type: int32 | int64 = int32",
    shape=_fill_shape,
    constants=["dims"],
    kernel=lambda dims, value: np.full(dims.tolist(), value.reshape(()), value.dtype),
    gradient=lambda call, grad: [None, building.unbroadcast(grad, call.inputs[1])],
)


def _filled_like(number: int) -> Any:
    def expand(x: Tensor) -> Any:
        if x.dtype.is_opaque or x.dtype is dtypes.string:
            return NotImplemented
        return ops.Fill(building.shape_of(x), np.array(number, x.dtype.numpy))

    return expand


define(
    "ZerosLike",
    "x: T -> y: T",
    "T: type",
    shape=lambda x: Fact(x.shape, handle=x.handle),
    kernel=zeros_like,
    expand=_filled_like(0),
    gradient=no_gradient,
)

define(
    "OnesLike",
    "x: T -> y: T",
    "T: numbers | bool",
    shape=rules.same_shape,
    kernel=lambda x: np.ones(x.shape, x.dtype),
    expand=_filled_like(1),
    gradient=no_gradient,
)


def _broadcast_to_shape(x: Fact, shape: Fact) -> Shape:
    target = rules.shape_from_tensor(shape)
    if target is None or x.shape is None:
        return target
    pairs = zip(reversed(x.shape), reversed(target), strict=False)
    if len(x.shape) > len(target) or any(a not in (1, None, b) and b is not None for a, b in pairs):
        raise ValueError(f"Cannot broadcast {format_shape(x.shape)} to {format_shape(target)}")
    return target


define(
    "BroadcastTo",
    "input: T, shape: Tidx -> output: T",
    "T: type; Tidx: int32 | int64 = int32",
    shape=_broadcast_to_shape,
    constants=["shape"],
    kernel=lambda x, shape: np.broadcast_to(x, shape.tolist()),
    gradient=lambda call, grad: [building.unbroadcast(grad, call.inputs[0]), None],
)


def _broadcast_axes(s0: Array, s1: Array) -> list[Array]:
    """For each shape, the axes of the broadcast result that its gradient is summed over."""
    first, second = tuple(s0.tolist()), tuple(s1.tolist())
    rank = len(shapes.broadcast(first, second) or ())
    if first == second:
        return [np.zeros(0, s0.dtype)] * 2
    padded = ((1,) * (rank - len(shape)) + shape for shape in (first, second))
    return [np.flatnonzero(np.equal(shape, 1)).astype(s0.dtype) for shape in padded]


def _broadcast_axes_shape(s0: Fact, s1: Fact) -> list[Any]:
    rules.with_rank(s0, 1, "s0")
    rules.with_rank(s1, 1, "s1")
    if s0.value is None or s1.value is None:
        return [(None,), (None,)]
    return [axes.shape for axes in _broadcast_axes(s0.value, s1.value)]


define(
    "BroadcastGradientArgs",
    "s0: T, s1: T -> r0: T, r1: T",
    "T: int32 | int64 = int32",
    shape=_broadcast_axes_shape,
    constants=["s0", "s1"],
    kernel=_broadcast_axes,
    gradient=no_gradient,
)
