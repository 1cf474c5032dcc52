"""How an op on one example becomes an op on a batch, whose examples lie along a new first axis."""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import dispatch, dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of, static_value
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops import building


class NoRule(Exception):
    """A rule does not cover these inputs."""


class Value(NamedTuple):
    """A tensor for each example or, if not `is_batched`, one that they all share."""

    tensor: Tensor
    is_batched: bool

    def stacked(self, size: Any) -> Tensor:
        if self.is_batched:
            return self.tensor
        return ops.BroadcastTo(self.tensor, building.joined([size], building.extents(self.tensor)))


class Batch:
    """A node, with its inputs for all examples."""

    def __init__(self, node: Node, values: Sequence[Value], size: Any) -> None:
        self.node, self.values, self.size = node, values, size
        self.attrs = node.attrs

    def stacked(self, position: int) -> Tensor:
        return self.values[position].stacked(self.size)

    def shared(self, position: int) -> Tensor:
        if self.values[position].is_batched:
            raise NoRule
        return self.values[position].tensor

    def all_shared(self, start: int = 1, stop: int | None = None) -> list[Tensor]:
        return [self.shared(i) for i in range(len(self.values))[start:stop]]

    def rank(self, position: int) -> int:
        """The rank of one example's input."""
        rank = rank_of(self.node.inputs[position])
        if rank is None:
            raise NoRule
        return rank

    def axes(self, position: int) -> Tensor:
        """An input that holds axes, for the batch. Those counted from the end stay the same."""
        axes = self.shared(position)
        return axes + building.cast(axes >= 0, axes.dtype)

    def aligned(self, position: int, rank: int) -> Tensor:
        """An input that broadcasts against batches of examples of `rank`."""
        tensor, is_batched = self.values[position]
        for _ in range(rank - self.rank(position) if is_batched else 0):
            tensor = ops.ExpandDims(tensor, 1)
        return tensor

    def prefixed(self, position: int, first: Any) -> Tensor:
        """An input that holds a number for each axis, with one more for the batch."""
        vector = ops.Reshape(self.shared(position), [-1])
        head = building.cast(ops.Reshape(convert(first), [1]), vector.dtype)
        return ops.ConcatV2([head, vector], 0)

    def apply(self, *inputs: Tensor, **changes: Any) -> list[Tensor]:
        attrs = {name: value for name, value in self.attrs.items() if name != "_gradient"}
        return dispatch.apply(self.node.definition, inputs, attrs | changes)

    def merged(self, position: int) -> Tensor:
        """An input whose own first axis holds the examples' rows, one example after another."""
        tensor = self.stacked(position)
        rows = self.size * building.extent(tensor, 1)
        return ops.Reshape(tensor, building.joined([rows], building.extents(tensor, 2)))

    def unmerged(self, results: Sequence[Tensor], like: int) -> list[Tensor]:
        tensor, is_batched = self.values[like]
        leading = [self.size, building.extent(tensor, int(is_batched))]
        return [ops.Reshape(r, building.joined(leading, building.extents(r, 1))) for r in results]


# A rule returns batched tensors, or Values.
Rule = Callable[[Batch], Sequence[Any]]
RULES: dict[str, Rule] = {}


def _rule(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def _shifted(axis: int) -> int:
    return axis + (axis >= 0)


@_rule("SelectV2 Complex BatchMatMulV2 BatchMatMulV3")
def broadcasting(batch: Batch) -> list[Tensor]:
    if len(batch.values) == 1:
        return batch.apply(batch.stacked(0))
    positions = range(len(batch.values))
    rank = max(map(batch.rank, positions))
    if (
        not batch.attrs.get("incompatible_shape_error", True)
        and rank_of(batch.node.outputs[0]) == 0
    ):
        if rank:
            raise NoRule
        return batch.apply(*(value.tensor for value in batch.values), incompatible_shape_error=True)
    return batch.apply(*(batch.aligned(position, rank) for position in positions))


@_rule(
    "Identity IdentityN Snapshot StopGradient PreventGradient Cast Bitcast ZerosLike OnesLike AddN "
    "Real Imag Angle ComplexAbs CheckNumerics AsString Bucketize Betainc Softmax LogSoftmax "
    "InvGrad ReciprocalGrad SqrtGrad RsqrtGrad TanhGrad SigmoidGrad ReluGrad Relu6Grad "
    "LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad BatchMatMul Cross Cholesky "
    "MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixSolve MatrixTriangularSolve Qr Svd "
    "SelfAdjointEigV2 FFT IFFT FFT2D IFFT2D FFT3D IFFT3D StringJoin RGBToHSV HSVToRGB"
)
def _any_leading_axes(batch: Batch) -> list[Tensor]:
    if (
        len({rank_of(tensor) for tensor in batch.node.inputs}) > 1
        and batch.node.type != "IdentityN"
    ):
        raise NoRule
    return batch.apply(*map(batch.stacked, range(len(batch.values))))


@_rule("MatrixBandPart MatrixDiagV3 MatrixDiagPartV3 TopKV2 RFFT IRFFT RFFT2D IRFFT2D")
def _trailing_axes_of_first_input(batch: Batch) -> list[Tensor]:
    return batch.apply(batch.stacked(0), *batch.all_shared())


@_rule(
    "DecodeRaw DecodePaddedRaw DecodeCSV StringToNumber StringToHashBucket StringToHashBucketFast "
    "StringToHashBucketStrong StringLength StringStrip StringLower StringUpper RegexReplace "
    "StaticRegexReplace RegexFullMatch StaticRegexFullMatch"
)
def _each_string(batch: Batch) -> Sequence[Tensor]:
    return _trailing_axes_of_first_input(batch)


@_rule("LookupTableFindV2")
def _find(batch: Batch) -> list[Tensor]:
    if batch.rank(2):
        raise NoRule
    return batch.apply(batch.shared(0), batch.stacked(1), batch.shared(2))


@_rule("Assert")
def _assert(batch: Batch) -> list[Tensor]:
    condition, *data = (value.tensor for value in batch.values)
    return batch.apply(ops.All(ops.Reshape(condition, [-1]), 0), *data)


@_rule("ParseExampleV2")
def _parse_example(batch: Batch) -> Sequence[Tensor]:
    """Only features of fixed length are the same whatever is parsed beside them."""
    attrs = batch.attrs
    is_fixed = all(shape is not None and None not in shape for shape in attrs["dense_shapes"])
    is_named = batch.node.inputs[1]._dims != (0,)
    if attrs["num_sparse"] or attrs["ragged_value_types"] or is_named or not is_fixed:
        raise NoRule
    return (_over_rows(0) if batch.rank(0) else _trailing_axes_of_first_input)(batch)


@_rule("Sum Mean Prod Max Min All Any EuclideanNorm ArgMax ArgMin Cumsum Cumprod ReverseV2")
@_rule("CumulativeLogsumexp ExpandDims")
def _along_axes(batch: Batch) -> list[Tensor]:
    return batch.apply(batch.stacked(0), batch.axes(1))


@_rule("Shape")
def _shape(batch: Batch) -> list[Value]:
    return [Value(batch.apply(batch.stacked(0))[0][1:], False)]


@_rule("ShapeN")
def _shapes(batch: Batch) -> list[Value]:
    results = batch.apply(*map(batch.stacked, range(len(batch.values))))
    return [Value(shape[1:], False) for shape in results]


@_rule("Size")
def _size(batch: Batch) -> list[Value]:
    shape = ops.Shape(batch.stacked(0), out_type=batch.attrs["out_type"])
    return [Value(ops.Prod(shape[1:], 0), False)]


@_rule("Rank")
def _rank(batch: Batch) -> list[Value]:
    return [Value(ops.Rank(batch.stacked(0)) - 1, False)]


@_rule("EnsureShape")
def _ensure_shape(batch: Batch) -> list[Tensor]:
    shape = batch.attrs["shape"]
    return batch.apply(batch.stacked(0), shape=None if shape is None else (None, *shape))


@_rule("Reshape")
def _reshape(batch: Batch) -> list[Tensor]:
    return batch.apply(batch.stacked(0), batch.prefixed(1, batch.size))


def _broadcast(batch: Batch, value: int, shape: int) -> list[Tensor]:
    rank = rank_of(batch.node.outputs[0])
    if rank is None:
        raise NoRule
    return [ops.BroadcastTo(batch.aligned(value, rank), batch.prefixed(shape, batch.size))]


RULES["BroadcastTo"] = lambda batch: _broadcast(batch, value=0, shape=1)
RULES["Fill"] = lambda batch: _broadcast(batch, value=1, shape=0)


@_rule("Squeeze")
def _squeeze(batch: Batch) -> list[Tensor]:
    axes, shape = batch.attrs["squeeze_dims"], batch.node.inputs[0]._dims
    if not axes:
        if shape is None or None in shape:
            raise NoRule
        axes = [axis for axis, extent in enumerate(shape) if extent == 1]
    tensor = batch.stacked(0)
    return batch.apply(tensor, squeeze_dims=tuple(map(_shifted, axes))) if axes else [tensor]


@_rule("Transpose ConjugateTranspose")
def _transpose(batch: Batch) -> list[Tensor]:
    axes = batch.axes(1)
    return batch.apply(batch.stacked(0), ops.Pad(axes, [[1, 0]]))


@_rule("Tile")
def _tile(batch: Batch) -> list[Tensor]:
    return batch.apply(batch.stacked(0), batch.prefixed(1, 1))


@_rule("Pad PadV2 MirrorPad MirrorPadGrad")
def _pad(batch: Batch) -> list[Tensor]:
    paddings, *rest = batch.all_shared()
    return batch.apply(batch.stacked(0), ops.Pad(paddings, [[1, 0], [0, 0]]), *rest)


@_rule("Slice")
def _slice(batch: Batch) -> list[Tensor]:
    return batch.apply(batch.stacked(0), batch.prefixed(1, 0), batch.prefixed(2, -1))


def _whole_first_axis(batch: Batch) -> tuple[list[Tensor], dict[str, int]]:
    """The bounds and masks of a strided slice, with `:` in front."""
    bounds = [batch.prefixed(position, first) for position, first in [(1, 0), (2, 0), (3, 1)]]
    masks = {name: value << 1 for name, value in batch.attrs.items() if name.endswith("_mask")}
    masks["begin_mask"] |= 1
    masks["end_mask"] |= 1
    return bounds, masks


@_rule("StridedSlice")
def _strided_slice(batch: Batch) -> list[Tensor]:
    is_one_index = batch.node.inputs[1]._dims == (1,) and batch.attrs["shrink_axis_mask"] == 1
    if is_one_index and batch.values[1].is_batched:
        source, is_batched = batch.values[0]
        index = batch.stacked(1)[:, 0]
        length = building.cast(convert(building.extent(source, int(is_batched))), index.dtype)
        index = ops.SelectV2(index < 0, index + length, index)
        return [ops.GatherV2(source, index, int(is_batched), batch_dims=int(is_batched))]
    bounds, masks = _whole_first_axis(batch)
    return batch.apply(batch.stacked(0), *bounds, **masks)


@_rule("StridedSliceGrad")
def _strided_slice_gradient(batch: Batch) -> list[Tensor]:
    bounds, masks = _whole_first_axis(batch)
    return batch.apply(batch.prefixed(0, batch.size), *bounds, batch.stacked(4), **masks)


@_rule("ConcatV2")
def _concat(batch: Batch) -> list[Tensor]:
    return batch.apply(*map(batch.stacked, range(len(batch.values) - 1)), batch.axes(-1))


@_rule("Pack Unpack")
def _pack(batch: Batch) -> list[Tensor]:
    inputs = map(batch.stacked, range(len(batch.values)))
    return batch.apply(*inputs, axis=_shifted(batch.attrs["axis"]))


RULES["Split"] = lambda batch: batch.apply(batch.axes(0), batch.stacked(1))
RULES["SplitV"] = lambda batch: batch.apply(batch.stacked(0), batch.shared(1), batch.axes(2))
RULES["Roll"] = lambda batch: batch.apply(batch.stacked(0), batch.shared(1), batch.axes(2))
RULES["OneHot"] = lambda batch: batch.apply(
    batch.stacked(0), *batch.all_shared(), axis=_shifted(batch.attrs["axis"])
)


@_rule("Select")
def _select(batch: Batch) -> list[Tensor]:
    condition = batch.stacked(0)
    for _ in range(batch.rank(1) - batch.rank(0)):
        condition = ops.ExpandDims(condition, -1)
    return [ops.SelectV2(condition, batch.stacked(1), batch.stacked(2))]


@_rule("GatherV2")
def _gather(batch: Batch) -> list[Tensor]:
    params, indices, _ = batch.values
    batch_dims = batch.attrs["batch_dims"]
    if not batch_dims and not indices.is_batched:
        return batch.apply(params.tensor, indices.tensor, batch.axes(2))
    if not batch_dims and not params.is_batched and static_value(batch.shared(2)) == 0:
        return batch.apply(params.tensor, indices.tensor, batch.shared(2))
    stacked = batch.stacked(0), batch.stacked(1)
    return batch.apply(*stacked, batch.axes(2), batch_dims=_shifted(batch_dims))


@_rule("GatherNd ResourceGather ResourceGatherNd")
def _gather_from_shared(batch: Batch) -> list[Tensor]:
    if batch.attrs.get("batch_dims"):
        raise NoRule
    return batch.apply(batch.shared(0), batch.stacked(1))


@_rule("UnsortedSegmentSum")
def _segment_sum(batch: Batch) -> list[Tensor]:
    ids = building.cast(batch.stacked(1), dtypes.int64)
    count = building.cast(batch.shared(2), dtypes.int64)
    size = building.cast(convert(batch.size), dtypes.int64)
    starts = ops.Reshape(ops.Range(0, size, 1) * count, [-1] + [1] * batch.rank(1))
    # Negative ids are dropped. Those too large must stay so, or they would reach the next example.
    outside = ops.SelectV2(ids < 0, ids, size * count)
    ids = ops.SelectV2((ids >= 0) & (ids < count), ids + starts, outside)
    sums = ops.UnsortedSegmentSum(batch.stacked(0), ids, size * count)
    leading = [batch.size, building.index_value(count)]
    return [ops.Reshape(sums, building.joined(leading, building.extents(sums, 1)))]


@_rule("MatMul")
def _matmul(batch: Batch) -> list[Tensor]:
    a, b = batch.values
    if not b.is_batched and not batch.attrs["transpose_a"]:
        return batch.unmerged(batch.apply(batch.merged(0), b.tensor), like=0)
    adj_x, adj_y = batch.attrs["transpose_a"], batch.attrs["transpose_b"]
    x = building.conj(a.tensor) if adj_x else a.tensor
    y = building.conj(b.tensor) if adj_y else b.tensor
    return [ops.BatchMatMulV2(x, y, adj_x=adj_x, adj_y=adj_y)]


@_rule("Einsum")
def _einsum(batch: Batch) -> list[Tensor]:
    equation = batch.attrs["equation"]
    label = next(letter for letter in string.ascii_letters if letter not in equation)
    operands, result = equation.split("->")
    pairs = zip(operands.split(","), batch.values, strict=True)
    operands = ",".join(label * value.is_batched + labels for labels, value in pairs)
    return batch.apply(*(v.tensor for v in batch.values), equation=f"{operands}->{label}{result}")


@_rule("BiasAdd")
def _bias_add(batch: Batch) -> list[Tensor]:
    if batch.attrs["data_format"] != "NHWC":
        raise NoRule
    return [batch.values[0].tensor + batch.aligned(1, batch.rank(0))]


def _over_rows(*positions: int) -> Rule:
    """The rule of an op that treats each row of these inputs by itself."""

    def rule(batch: Batch) -> list[Tensor]:
        everything = range(len(batch.values))
        inputs = [batch.merged(i) if i in positions else batch.shared(i) for i in everything]
        return batch.unmerged(batch.apply(*inputs), like=positions[0])

    return rule


_rule("Conv2D Conv3D DepthwiseConv2dNative MaxPool MaxPool3D AvgPool AvgPool3D LRN")(_over_rows(0))
_rule("ResizeBilinear ResizeNearestNeighbor")(_over_rows(0))
_rule("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")(_over_rows(0, 1))
_rule("MaxPoolGrad MaxPool3DGrad")(_over_rows(0, 1, 2))


@_rule(
    "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput AvgPoolGrad "
    "AvgPool3DGrad"
)
def _input_gradient(batch: Batch) -> list[Tensor]:
    last = len(batch.values) - 1
    shape, *rest = batch.all_shared(0, last)
    if shape._dims not in ((4,), (5,)):
        raise NoRule
    grad = batch.merged(last)
    shape = building.cast(building.joined([building.extent(grad, 0)], shape[1:]), shape.dtype)
    return batch.unmerged(batch.apply(shape, *rest, grad), like=last)


@_rule("RandomUniform RandomStandardNormal TruncatedNormal RandomUniformInt")
def _random(batch: Batch) -> list[Tensor]:
    return batch.apply(batch.prefixed(0, batch.size), *batch.all_shared())
