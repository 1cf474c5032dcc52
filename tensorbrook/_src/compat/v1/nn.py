"""TensorFlow 1's spellings of tf.nn."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.respelling import either, respelled
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.nn import (
    activations,
    convolution as convolutions,
    dropout as dropouts,
    losses,
    normalization,
    pooling,
)
from tensorbrook._src.library.raw_ops import raw_op

_OLD_NAMES = {"value": "input", "filter": "filters", "use_cudnn_on_gpu": None}

conv1d = respelled(
    convolutions.conv1d,
    "value=None, filters=None, stride=None, padding=None, use_cudnn_on_gpu=None, "
    "data_format=None, name=None, input=None, dilations=None",
    **_OLD_NAMES,
)
_LAYOUT_2D = "use_cudnn_on_gpu=True, data_format='NHWC', dilations=[1, 1, 1, 1], name=None"
_LAYOUT_3D = "data_format='NDHWC', dilations=[1, 1, 1, 1, 1], name=None"
conv2d = respelled(
    convolutions.conv2d,
    f"input, filter=None, strides=None, padding=None, {_LAYOUT_2D}, filters=None",
    **_OLD_NAMES,
)
conv3d = respelled(
    convolutions.conv3d,
    f"input, filter=None, strides=None, padding=None, {_LAYOUT_3D}, filters=None",
    **_OLD_NAMES,
)
_TRANSPOSED = (
    "filter=None, output_shape=None, strides=None, padding='SAME', data_format={!r}, name=None, "
    "input=None, filters=None, dilations=None"
)
conv2d_transpose = respelled(
    convolutions.conv2d_transpose, "value=None, " + _TRANSPOSED.format("NHWC"), **_OLD_NAMES
)
conv3d_transpose = respelled(
    convolutions.conv3d_transpose, "value, " + _TRANSPOSED.format("NDHWC"), **_OLD_NAMES
)
conv2d_backprop_input = respelled(
    convolutions.conv2d_transpose,
    "input_sizes, filter=None, out_backprop=None, strides=None, padding=None, "
    f"{_LAYOUT_2D}, filters=None",
    input_sizes="output_shape",
    out_backprop="input",
    **_OLD_NAMES,
)
convolution = respelled(
    convolutions.convolution,
    "input, filter, padding, strides=None, dilation_rate=None, name=None, data_format=None, "
    "filters=None, dilations=None",
    filter="filters",
    dilation_rate="dilations",
)
_BY_CHANNEL = "strides, padding, rate=None, name=None, data_format=None, dilations=None"
depthwise_conv2d = respelled(
    convolutions.depthwise_conv2d, f"input, filter, {_BY_CHANNEL}", rate="dilations"
)
separable_conv2d = respelled(
    convolutions.separable_conv2d,
    f"input, depthwise_filter, pointwise_filter, {_BY_CHANNEL}",
    rate="dilations",
)
depthwise_conv2d_native = respelled(
    convolutions.depthwise_conv2d,
    "input, filter, strides, padding, data_format='NHWC', dilations=[1, 1, 1, 1], name=None",
)

_POOL = "value, ksize, strides, padding, data_format='NHWC', name=None, input=None"
avg_pool = respelled(pooling.avg_pool2d, _POOL, value="input")
max_pool = respelled(pooling.max_pool2d, _POOL, value="input")
max_pool_with_argmax = respelled(
    pooling.max_pool_with_argmax,
    "input, ksize, strides, padding, data_format='NHWC', Targmax=None, name=None, "
    "output_dtype=None, include_batch_in_index=False",
    Targmax="output_dtype",
)
pool = respelled(
    pooling.pool,
    "input, window_shape, pooling_type, padding, dilation_rate=None, strides=None, name=None, "
    "data_format=None, dilations=None",
    dilation_rate="dilations",
)

moments = respelled(
    normalization.moments,
    "x, axes, shift=None, name=None, keep_dims=None, keepdims=None",
    keep_dims="keepdims",
)
sufficient_statistics = respelled(
    normalization.sufficient_statistics,
    "x, axes, shift=None, keep_dims=None, name=None, keepdims=None",
    keep_dims="keepdims",
)
weighted_moments = respelled(
    normalization.weighted_moments,
    "x, axes, frequency_weights, name=None, keep_dims=None, keepdims=None",
    keep_dims="keepdims",
)
batch_norm_with_global_normalization = respelled(
    normalization.batch_norm_with_global_normalization,
    "t=None, m=None, v=None, beta=None, gamma=None, variance_epsilon=None, "
    "scale_after_normalization=None, name=None, input=None, mean=None, variance=None",
    t="input",
    m="mean",
    v="variance",
)
crelu = respelled(activations.crelu, "features, name=None, axis=-1")

softmax_cross_entropy_with_logits_v2 = respelled(
    losses.softmax_cross_entropy_with_logits,
    "labels, logits, axis=None, name=None, dim=None",
    dim="axis",
)
sparse_softmax_cross_entropy_with_logits = respelled(
    losses.sparse_softmax_cross_entropy_with_logits, "labels=None, logits=None, name=None"
)
weighted_cross_entropy_with_logits = respelled(
    losses.weighted_cross_entropy_with_logits,
    "labels=None, logits=None, pos_weight=None, name=None, targets=None",
    targets="labels",
)


@api
def softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, dim: int = -1, name: str | None = None, axis: Any = None
) -> Tensor:
    """The cross entropy of `labels`, which get no gradient, and the softmax of `logits`."""
    if labels is None or logits is None:
        raise ValueError("Both `labels` and `logits` must be given.")
    logits = convert(logits)
    fixed = ops.StopGradient(convert(labels, hint=logits.dtype))
    return losses.softmax_cross_entropy_with_logits(fixed, logits, dim if axis is None else axis)


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """Zeroes elements at random, and scales up the rest."""
    rate = either("keep_prob", None if keep_prob is None else 1.0 - keep_prob, "rate", rate)
    if rate is None:
        raise ValueError("dropout needs a `rate` or a `keep_prob`.")
    return dropouts.dropout(x, rate, noise_shape, seed, name)


@api
def _affine(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    return ops.BiasAdd(ops.MatMul(x, weights), biases)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """`x @ weights + biases`."""
    return _affine(x, weights, biases, name or "xw_plus_b")


@api
def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """`relu(x @ weights + biases)`."""
    return ops.Relu(_affine(x, weights, biases))


def _padding_attrs(padding: Any) -> dict[str, Any]:
    if isinstance(padding, str):
        return {"padding": padding}
    return {"padding": "EXPLICIT", "explicit_paddings": tuple(itertools.chain(*padding))}


@api
def _filter_gradient(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str,
    dilations: Any,
    name: str | None = None,
) -> Tensor:
    """The gradient of a convolution for its filter."""
    op = ops.Conv2DBackpropFilter if len(data_format) == 4 else ops.Conv3DBackpropFilterV2
    layout = {"strides": tuple(strides), "data_format": data_format, "dilations": tuple(dilations)}
    return op(input, filter_sizes, out_backprop, **layout, **_padding_attrs(padding))


_FILTER_GRADIENT = "input, filter_sizes, out_backprop, strides, padding"
conv2d_backprop_filter = respelled(
    _filter_gradient, f"{_FILTER_GRADIENT}, {_LAYOUT_2D}", use_cudnn_on_gpu=None
)
conv3d_backprop_filter = respelled(_filter_gradient, f"{_FILTER_GRADIENT}, {_LAYOUT_3D}")


def dilation2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The greatest sum of pixel and filter in each window."""
    filters = either("filter", filter, "filters", filters)
    rates = either("rates", rates, "dilations", dilations)
    return convolutions.dilation2d(input, filters, strides, padding, "NHWC", rates, name)


def erosion2d(
    value: Any, kernel: Any, strides: Any, rates: Any, padding: Any, name: str | None = None
) -> Tensor:
    """The least difference of pixel and kernel in each window."""
    return convolutions.erosion2d(value, kernel, strides, padding, "NHWC", rates, name)


def _fractional_pool(op_name: str) -> Callable[..., Any]:
    def pool(value: Any, pooling_ratio: Any, name: str | None = None, **options: Any) -> Any:
        """Pools over windows of uneven size. Also gives the borders of its rows and columns."""
        return raw_op(op_name)(value=value, pooling_ratio=pooling_ratio, name=name, **options)

    return respelled(
        pool,
        "value, pooling_ratio, pseudo_random=False, overlapping=False, deterministic=False, "
        "seed=0, seed2=0, name=None",
    )


fractional_avg_pool = _fractional_pool("FractionalAvgPool")
fractional_max_pool = _fractional_pool("FractionalMaxPool")


@api
def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Batch normalization in one op. Also gives the running mean and variance."""
    if (not is_training or exponential_avg_factor != 1.0) and (mean is None or variance is None):
        raise ValueError("Inference and running averages need both `mean` and `variance`.")
    y, new_mean, new_variance, *_ = ops.FusedBatchNormV3.many(
        x,
        scale,
        offset,
        *(convert([]) if statistic is None else statistic for statistic in (mean, variance)),
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    return y, new_mean, new_variance


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Tensor:
    """The CTC loss of each sequence of sparse `labels`. The last class is the blank."""
    if not isinstance(labels, SparseTensor):
        raise TypeError(f"`labels` must be a SparseTensor, not {labels!r}.")
    logits = either("inputs", inputs, "logits", logits)
    return ops.CTCLoss.many(
        logits if time_major else ops.Transpose(logits, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )[0]


def ctc_beam_search_decoder(
    inputs: Any,
    sequence_length: Any,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest label sequences, and the logarithms of their probabilities."""
    options = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated}
    *parts, scores = ops.CTCBeamSearchDecoder.many(inputs, sequence_length, **options)
    return [SparseTensor(*parts[path::top_paths]) for path in range(top_paths)], scores
