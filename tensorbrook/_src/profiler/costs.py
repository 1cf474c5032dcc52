"""The arithmetic and the memory traffic of an op that ran on its reference kernel."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.profiling import Kind, Work
from tensorbrook._src.core.shapes import format_shape

_SHAPES_SHOWN = 3
# These read no more than they give, however large their inputs are.
_SELECTIONS = {"Gather", "GatherV2", "GatherNd", "Shape", "ShapeN", "Size", "Rank", "ZerosLike"}

Counter = Callable[[Sequence[Array], Array, Attrs], int]


def _product(inputs: Sequence[Array], output: Array, attrs: Attrs) -> int:
    is_transposed = attrs.get("transpose_a") or attrs.get("adj_x")
    return int(output.size * inputs[0].shape[-2 if is_transposed else -1])


def _einsum(inputs: Sequence[Array], output: Array, attrs: Attrs) -> int:
    terms, _, result = os.fsdecode(attrs["equation"]).partition("->")
    summed = {}
    for term, array in zip(terms.split(","), inputs, strict=True):
        before, _, after = term.partition("...")
        summed |= dict(zip(before, array.shape, strict=False))
        summed |= dict(zip(after[::-1], array.shape[::-1], strict=False))
    depth = math.prod(size for label, size in summed.items() if label not in result)
    return int(output.size * depth)


def _convolution(activations: int, weights: int, channel_axes: int) -> Counter:
    """The positions, among the inputs and then the output, of the forward result and the filter."""

    def count(inputs: Sequence[Array], output: Array, attrs: Attrs) -> int:
        arrays = *inputs, output
        return int(arrays[activations].size * math.prod(arrays[weights].shape[:-channel_axes]))

    return count


# Each gives a number of multiplications, which come with as many additions.
_MULTIPLICATIONS: dict[str, Counter] = {
    **dict.fromkeys(["MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"], _product),
    "Einsum": _einsum,
    **dict.fromkeys(["Conv", "Conv2D", "Conv3D"], _convolution(-1, 1, 1)),
    **dict.fromkeys(["Conv2DBackpropInput", "Conv3DBackpropInputV2"], _convolution(2, 1, 1)),
    **dict.fromkeys(["Conv2DBackpropFilter", "Conv3DBackpropFilterV2"], _convolution(2, -1, 1)),
    "DepthwiseConv2dNative": _convolution(-1, 1, 2),
    "DepthwiseConv2dNativeBackpropInput": _convolution(2, 1, 2),
    "DepthwiseConv2dNativeBackpropFilter": _convolution(2, -1, 2),
}


def _arrays(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, np.ndarray | np.generic)]


def _bytes_moved(op: Op, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
    passed_on = set(map(id, inputs))
    largest = max(inputs, key=np.size, default=None)
    written = sum(
        output.nbytes
        for output in outputs
        if id(output) not in passed_on and not np.may_share_memory(output, largest)
    )
    if op.name in _SELECTIONS:
        return 2 * written
    # A view moves nothing, and neither does the read of a variable.
    is_view = not written or (not inputs and bool(op.signature.inputs))
    return 0 if is_view else written + sum(given.nbytes for given in inputs)


def work_of(op: Op, attrs: Attrs, kind: Kind, values: Sequence[Any], result: Any) -> Work:
    inputs = _arrays(values)
    outputs = _arrays(result if isinstance(result, list | tuple) else [result])
    flops = 0
    if outputs and op.name in _MULTIPLICATIONS:
        flops = 2 * _MULTIPLICATIONS[op.name](inputs, outputs[0], attrs)
    shown = [format_shape(array.shape) for array in inputs[:_SHAPES_SHOWN]]
    name = " ".join([op.name, *shown, *["..."] * (len(inputs) > _SHAPES_SHOWN)])
    return Work(kind, name, (op.name,), flops, _bytes_moved(op, inputs, outputs))
