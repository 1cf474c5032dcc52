"""What ops cost, from their shapes: shared by the profiler and the cost engine."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core.op import Attrs

# These leave their data where it is.
FREE = frozenset(["Const", "Placeholder", "ReadVariableOp", "Reshape", "ExpandDims", "Squeeze"])
FREE |= {"Shape", "ShapeN", "Size"}
# These read only what they give.
GATHERS = frozenset(["Gather", "GatherV2", "GatherNd", "ResourceGather", "Slice", "StridedSlice"])

# From the shapes of the inputs and then of the output, to a number of multiply-adds.
Counter = Callable[[Sequence[Any], Attrs], int]


def _product(shapes: Sequence[Any], attrs: Attrs) -> int:
    is_transposed = attrs.get("transpose_a") or attrs.get("adj_x")
    return int(math.prod(shapes[-1]) * shapes[0][-2 if is_transposed else -1])


def _einsum(shapes: Sequence[Any], attrs: Attrs) -> int:
    terms, _, result = os.fsdecode(attrs["equation"]).partition("->")
    sizes: dict[str, int] = {}
    for term, shape in zip(terms.split(","), shapes[:-1], strict=True):
        before, _, after = term.partition("...")
        sizes |= dict(zip(before, shape, strict=False))
        sizes |= dict(zip(after[::-1], shape[::-1], strict=False))
    depth = math.prod(size for label, size in sizes.items() if label not in result)
    return int(math.prod(shapes[-1]) * depth) if len(shapes) > 2 else 0


def _convolution(result: int, weights: int, channel_axes: int = 1) -> Counter:
    """Takes the positions of the forward result and of the filter among the shapes."""
    return lambda shapes, _: math.prod([*shapes[result], *shapes[weights][:-channel_axes]])


_MULTIPLY_ADDS: dict[str, Counter] = {
    **dict.fromkeys(["MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"], _product),
    "Einsum": _einsum,
    **dict.fromkeys(["Conv", "Conv2D", "Conv3D"], _convolution(-1, 1)),
    **dict.fromkeys(["Conv2DBackpropInput", "Conv3DBackpropInputV2"], _convolution(2, 1)),
    **dict.fromkeys(["Conv2DBackpropFilter", "Conv3DBackpropFilterV2"], _convolution(2, -1)),
    "DepthwiseConv2dNative": _convolution(-1, 1, channel_axes=2),
    "DepthwiseConv2dNativeBackpropInput": _convolution(2, 1, channel_axes=2),
    "DepthwiseConv2dNativeBackpropFilter": _convolution(2, -1, channel_axes=2),
}


def product_flops(op_name: str, shapes: Sequence[Any], attrs: Attrs) -> int:
    """Of a product or convolution, given its inputs' and output's shapes; 0 for any other op."""
    count = _MULTIPLY_ADDS.get(op_name)
    return 2 * count(shapes, attrs) if count else 0
