"""Average and maximum pooling, with gradients of any order."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Op, Rule, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.gather import check_indices
from tensorbrook._src.ops.precision import SAFE_RUN, widen, widened
from tensorbrook._src.ops.windows import (
    EXPLICIT_PADDING,
    FORMATS,
    PADDING,
    Integers,
    Sliding,
    add_to_windows,
    best_taps,
    lowest,
    make_sliding,
    require_gradient_shape,
    scatter_add,
    sliding_kernel,
    sliding_rule,
    spread_over_taps,
    tap_axes,
    window_attrs,
)


def _window(rank: int) -> str:
    return f"ksize: list(int) >= {rank}; strides: list(int) >= {rank}"


def _pooled_shape(sliding: Sliding, x: Fact) -> Dims:
    batch, spatial, channels = sliding.split(x)
    return sliding.join(batch, sliding.positions(spatial, sliding.window), channels)


def _tap_counts(sliding: Sliding, shape: Integers, dtype: np.dtype[Any]) -> Array:
    """Padding does not count towards an average."""
    inside = sliding.inside(shape[1:-1], sliding.window)
    counts: Array = inside.sum(tap_axes(inside))
    return counts.astype(dtype)


def _average(sliding: Sliding, x: Array) -> Array:
    x = sliding.channels_last(x)
    windows = sliding.windows(x, sliding.window)
    wide = np.float64 if math.prod(sliding.window) > SAFE_RUN else x.dtype
    totals = windows.sum(tap_axes(windows), wide)
    return sliding.restore(totals / _tap_counts(sliding, x.shape, totals.dtype))


def _average_gradient_shape(sliding: Sliding, sizes: Fact, grad: Fact) -> Dims:
    x = Fact(rules.shape_from_tensor(sizes, "orig_input_shape"))
    require_gradient_shape(grad, _pooled_shape(sliding, x))
    return rules.with_rank(x, sliding.rank, "input")


def _average_gradient(sliding: Sliding, sizes: Array, grad: Array) -> Array:
    zero = np.zeros((), grad.dtype)
    shape = sliding.channels_last(np.broadcast_to(zero, sizes.tolist())).shape
    shares = sliding.channels_last(grad) / _tap_counts(sliding, shape, grad.dtype)
    result, windows = sliding.canvas(shape, sliding.window, zero)
    add_to_windows(windows, spread_over_taps(shares))
    return sliding.restore(result)


def _define_average(name: str, input_name: str, rank: int) -> None:
    attributes = f"{_window(rank)}; {PADDING}; {FORMATS[rank]}; T: floats"
    forward: Op = define(
        name,
        f"{input_name}: T -> output: T",
        attributes,
        shape=sliding_rule(_pooled_shape),
        kernel=sliding_kernel(_average),
        gradient=lambda call, grad: backward(
            building.shape_of(call.inputs[0]), grad, **window_attrs(call)
        ),
    )
    backward: Op = define(
        f"{name}Grad",
        "orig_input_shape: int32, grad: T -> output: T",
        attributes,
        shape=sliding_rule(_average_gradient_shape),
        constants=["orig_input_shape"],
        kernel=sliding_kernel(_average_gradient),
        gradient=lambda call, grad: [None, forward(grad, **window_attrs(call))],
    )


_define_average("AvgPool", "value", 4)
_define_average("AvgPool3D", "input", 5)


def _maximum(sliding: Sliding, x: Array) -> Array:
    windows = sliding.windows(sliding.channels_last(x), sliding.window, lowest(x.dtype))
    return sliding.restore(windows.max(tap_axes(windows)))


def _winners(sliding: Sliding, x: Array) -> Array:
    """For each window over `x`, which has its channels last, the flat index of its maximum."""
    windows = sliding.windows(x, sliding.window, lowest(x.dtype))
    taps = best_taps(windows, sliding.inside(x.shape[1:-1], sliding.window))
    return sliding.flat_indices(x.shape, sliding.window, taps)


def _to_winners_shape(sliding: Sliding, x: Fact, y: Fact, grad: Fact) -> Dims:
    for pooled in (y, grad):
        require_gradient_shape(pooled, _pooled_shape(sliding, x))
    return rules.with_rank(x, sliding.rank, "orig_input")


def _to_winners(sliding: Sliding, x: Array, y: Array, grad: Array) -> Array:
    x = sliding.channels_last(x)
    return sliding.restore(scatter_add(x.shape, _winners(sliding, x), sliding.channels_last(grad)))


def _from_winners_shape(sliding: Sliding, x: Fact, y: Fact, grad: Fact) -> Dims:
    pooled = _pooled_shape(sliding, Fact(rules.merged_shape(x, grad)))
    require_gradient_shape(y, pooled)
    return pooled


def _from_winners(sliding: Sliding, x: Array, y: Array, grad: Array) -> Array:
    winners = _winners(sliding, sliding.channels_last(x))
    return sliding.restore(sliding.channels_last(grad).take(winners))


def _take_from_winners(op: Op, x: Tensor, y: Tensor, grad: Tensor, *rest: Any, **attrs: Any) -> Any:
    """Applies a `GradGrad` op. They have no explicit padding, so their inputs are padded first."""
    amounts = attrs.pop("explicit_paddings", ())
    if amounts:
        pads = np.reshape(amounts, (-1, 2))
        x, grad = ops.PadV2(x, pads, lowest(x.dtype.numpy)), ops.Pad(grad, pads)
        attrs["padding"] = "VALID"
    return op(x, y, grad, *rest, **attrs)


def _zeros_if_needed(call: Call, position: int) -> Tensor | None:
    return ops.ZerosLike(call.inputs[position]) if call.needs[position] else None


def _fixed_window(shape: Rule, kernel: Rule) -> dict[str, Any]:
    return {"shape": sliding_rule(shape), "kernel": sliding_kernel(kernel)}


def _window_from_inputs(shape: Rule, kernel: Rule) -> dict[str, Any]:
    """The rules of an op whose last two inputs stand for the attributes `ksize` and `strides`."""

    def applied(rule: Rule, inputs: Any, ksize: Array, strides: Array, **attrs: str) -> Any:
        return rule(*inputs, ksize=tuple(ksize.tolist()), strides=tuple(strides.tolist()), **attrs)

    def shape_rule(*facts: Fact, padding: str, data_format: str) -> Any:
        *inputs, ksize, strides = facts
        rules.with_rank(ksize, 1, "ksize")
        rules.with_rank(strides, 1, "strides")
        if ksize.value is None or strides.value is None:
            return (rules.with_rank(inputs[0], 4, "input")[0], None, None, None)
        attrs = {"padding": padding, "data_format": data_format}
        return applied(sliding_rule(shape), inputs, ksize.value, strides.value, **attrs)

    def kernel_rule(*arrays: Array, padding: str, data_format: str) -> Any:
        attrs = {"padding": padding, "data_format": data_format}
        return applied(sliding_kernel(kernel), arrays[:-2], arrays[-2], arrays[-1], **attrs)

    return {"shape": shape_rule, "kernel": kernel_rule, "constants": ["ksize", "strides"]}


def _define_maximum(
    name: str, attributes: tuple[str, str, str], *, version: str = "", input_type: str = "T"
) -> None:
    """Defines a pooling, and the ops that scatter to its winners and gather from them."""
    bound = _window_from_inputs if version else _fixed_window
    extra = ", ksize: int32, strides: int32" if version else ""

    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        x, *window = call.inputs
        for_x = scatter(x, call.outputs[0], grad, *window, **window_attrs(call))
        return [for_x, *[None] * len(window)]

    def transposed(call: Call, grad: Tensor) -> list[Tensor | None]:
        x, y, _, *window = call.inputs
        if call.type == scatter.name:
            moved = _take_from_winners(gather, x, y, grad, *window, **window_attrs(call))
        else:
            moved = scatter(x, y, grad, *window, **window_attrs(call))
        return [_zeros_if_needed(call, 0), None, moved, *[None] * len(window)]

    define(
        name + version,
        f"input: T{extra} -> output: T",
        attributes[0],
        gradient=gradient,
        **bound(_pooled_shape, _maximum),
    )
    scatter = define(
        f"{name}Grad{version}",
        f"orig_input: {input_type}, orig_output: {input_type}, grad: T{extra} -> output: T",
        attributes[1],
        gradient=transposed,
        **bound(_to_winners_shape, _to_winners),
    )
    gather = define(
        f"{name}GradGrad{version}",
        f"orig_input: T, orig_output: T, grad: T{extra} -> output: T",
        attributes[2],
        gradient=transposed,
        **bound(_from_winners_shape, _from_winners),
    )


_POOLED_TYPES = "T: floats | signed | uint8 | uint16 = float32"
_POOLED_FORMATS = "data_format: 'NHWC' | 'NCHW' | 'NCHW_VECT_C' = 'NHWC'"
_VOLUME = f"{_window(5)}; {PADDING}; {FORMATS[5]}"
_VOLUME_TYPES = "float16 | bfloat16 | float32"

_define_maximum(
    "MaxPool",
    (
        f"{_POOLED_TYPES}; {_window(4)}; {EXPLICIT_PADDING}; {_POOLED_FORMATS}",
        f"{_window(4)}; {EXPLICIT_PADDING}; {FORMATS[4]}; T: reals = float32",
        f"{_window(4)}; {PADDING}; {FORMATS[4]}; T: reals",
    ),
)

_define_maximum(
    "MaxPool",
    (
        f"{_POOLED_TYPES}; {PADDING}; {_POOLED_FORMATS}",
        f"{PADDING}; {FORMATS[4]}; T: reals = float32",
        f"{PADDING}; {FORMATS[4]}; T: reals",
    ),
    version="V2",
)

_define_maximum(
    "MaxPool3D",
    (
        f"{_VOLUME}; T: {_VOLUME_TYPES}",
        f"{_VOLUME}; T: {_VOLUME_TYPES} = float32; TInput: {_VOLUME_TYPES} = float32",
        f"{_VOLUME}; T: reals",
    ),
    input_type="TInput",
)


def _example_offsets(shape: Integers) -> Array:
    return (np.arange(shape[0]) * math.prod(shape[1:])).reshape(-1, 1, 1, 1)


def _maximum_with_indices(
    x: Array,
    *,
    ksize: Integers,
    strides: Integers,
    padding: str,
    include_batch_in_index: bool,
    Targmax: DType,
) -> list[Array]:
    sliding = make_sliding(strides, padding, ksize=ksize)
    winners = sliding.restore(_winners(sliding, sliding.channels_last(widen(x))))
    indices = winners if include_batch_in_index else winners - _example_offsets(x.shape)
    return [x.take(winners), indices.astype(Targmax.numpy)]


def _checked_winners(x: Array, argmax: Array, include_batch_in_index: bool) -> Array:
    limit = x.size if include_batch_in_index else math.prod(x.shape[1:])
    check_indices(argmax, limit, "argmax")
    return argmax if include_batch_in_index else argmax + _example_offsets(x.shape)


def _to_indices(x: Array, grad: Array, argmax: Array, *, include_batch_in_index: bool) -> Array:
    return scatter_add(x.shape, _checked_winners(x, argmax, include_batch_in_index), grad)


def _from_indices(x: Array, grad: Array, argmax: Array, *, include_batch_in_index: bool) -> Array:
    return grad.take(_checked_winners(x, argmax, include_batch_in_index))


def _pair_of_pooled_shapes(sliding: Sliding, x: Fact) -> list[Shape]:
    return [_pooled_shape(sliding, x)] * 2


define(
    "MaxPoolWithArgmax",
    "input: T -> output: T, argmax: Targmax",
    f"{_window(4)}; Targmax: int32 | int64 = int64; {PADDING}; "
    "include_batch_in_index: bool = False; T: reals",
    shape=sliding_rule(_pair_of_pooled_shapes),
    kernel=_maximum_with_indices,
    gradient=lambda call, grad, _: ops.MaxPoolGradWithArgmax(
        call.inputs[0], grad, call.outputs[1], **window_attrs(call)
    ),
)


def _define_indexed(name: str, transpose: str, shape: Rule, kernel: Rule) -> None:
    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        x, _, argmax = call.inputs
        moved = getattr(ops, transpose)(x, grad, argmax, **window_attrs(call))
        return [_zeros_if_needed(call, 0), moved, None]

    define(
        name,
        "input: T, grad: T, argmax: Targmax -> output: T",
        f"{_window(4)}; {PADDING}; include_batch_in_index: bool = False; "
        "Targmax: int32 | int64; T: reals",
        shape=sliding_rule(lambda sliding, x, grad, argmax: shape(sliding, x, argmax, grad)),
        kernel=widened(kernel),
        gradient=gradient,
    )


_SCATTER, _GATHER = "MaxPoolGradWithArgmax", "MaxPoolGradGradWithArgmax"
_define_indexed(_SCATTER, _GATHER, _to_winners_shape, _to_indices)
_define_indexed(_GATHER, _SCATTER, _from_winners_shape, _from_indices)
