"""Windows that slide over the spatial axes of a batch: the ground for convolution and pooling.

Kernels see arrays with their channels last, and windows as a view of shape
`[batch, *positions, *taps, channels]`, where a tap is one place within a window.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Attrs, Call, Rule, require_memory
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.precision import widen

Integers = tuple[int, ...]

FORMATS = {
    4: "data_format: 'NHWC' | 'NCHW' = 'NHWC'",
    5: "data_format: 'NDHWC' | 'NCDHW' = 'NDHWC'",
}
PADDING = "padding: 'SAME' | 'VALID'"
EXPLICIT_PADDING = f"{PADDING} | 'EXPLICIT'; explicit_paddings: list(int) = []"

# How many elements of windows are copied out at a time: enough for BLAS, yet near the cache's size.
_BLOCK_ELEMENTS = 1 << 20


class Sliding(NamedTuple):
    """How a window moves. Each tuple has one item per spatial axis."""

    strides: Integers
    dilations: Integers
    padding: Literal["SAME"] | tuple[tuple[int, int], ...]
    # None when the window slides over the channels too, which makes them a spatial axis.
    channel_axis: int | None
    # Empty when a filter gives the size.
    window: Integers

    @property
    def rank(self) -> int:
        return len(self.strides) + (1 if self.channel_axis is None else 2)

    def split(self, x: Fact, name: str = "input") -> tuple[int | None, Dims, int | None]:
        """The batch size, the spatial extents and the number of channels."""
        extents = list(rules.with_rank(x, self.rank, name))
        channels = None if self.channel_axis is None else extents.pop(self.channel_axis)
        return extents[0], tuple(extents[1:]), channels

    def join(self, batch: int | None, spatial: Dims, channels: int | None) -> Dims:
        extents = [batch, *spatial]
        if self.channel_axis is not None:
            extents.insert(self.channel_axis, channels)
        return tuple(extents)

    def channels_last(self, x: Array) -> Array:
        return x[..., None] if self.channel_axis is None else np.moveaxis(x, self.channel_axis, -1)

    def restore(self, x: Array) -> Array:
        """Undoes `channels_last`."""
        return x[..., 0] if self.channel_axis is None else np.moveaxis(x, -1, self.channel_axis)

    def _count(self, axis: int, extent: int | None, size: int | None) -> int | None:
        stride = self.strides[axis]
        if extent is not None and self.padding == "SAME":
            return -(-extent // stride)
        if extent is None or size is None or self.padding == "SAME":
            return None
        span = (size - 1) * self.dilations[axis] + 1
        room = extent + sum(self.padding[axis]) - span + stride
        if room <= -stride:
            raise ValueError(
                f"The output size would be negative: a window that spans {span} does not fit in "
                f"an input of size {extent}"
            )
        return max(room, 0) // stride

    def positions(self, spatial: Dims, window: Dims) -> Any:
        """How many places the window stops at, along each axis."""
        return tuple(map(self._count, range(len(spatial)), spatial, window))

    def pads(self, spatial: Integers, window: Integers) -> Sequence[tuple[int, int]]:
        if self.padding != "SAME":
            return self.padding
        counts = self.positions(spatial, window)
        totals = [
            max((count - 1) * stride + (size - 1) * dilation + 1 - extent, 0)
            for count, stride, size, dilation, extent in zip(
                counts, self.strides, window, self.dilations, spatial, strict=True
            )
        ]
        return [(total // 2, total - total // 2) for total in totals]

    def canvas(self, shape: Integers, window: Integers, fill: Array) -> tuple[Array, Array]:
        """Two writable views of a new padded array: the part that is not padding, and windows."""
        spatial = shape[1:-1]
        pairs = list(zip(spatial, self.pads(spatial, window), strict=True))
        padded_shape = shape[0], *(extent + sum(pad) for extent, pad in pairs), shape[-1]
        require_memory(Fact(padded_shape))
        padded = np.full(padded_shape, fill) if fill else np.zeros(padded_shape, fill.dtype)
        inner = padded[:, *(slice(pad[0], pad[0] + extent) for extent, pad in pairs)]
        return inner, self._view(padded, spatial, window)

    def windows(self, x: Array, window: Integers, fill: Any = 0) -> Array:
        spatial = x.shape[1:-1]
        if not any(map(any, self.pads(spatial, window))):
            return self._view(np.ascontiguousarray(x), spatial, window)
        inner, view = self.canvas(x.shape, window, np.array(fill, x.dtype))
        inner[...] = x
        return view

    def inside(self, spatial: Integers, window: Integers) -> Array:
        """For windows of one example and one channel, which taps are not on padding."""
        return self.windows(np.ones((1, *spatial, 1), bool), window)

    def _view(self, padded: Array, spatial: Integers, window: Integers) -> Array:
        batch_step, *steps, channel_step = padded.strides
        moves = [step * n for step, n in zip(steps * 2, self.strides + self.dilations, strict=True)]
        return np.lib.stride_tricks.as_strided(
            padded,
            (len(padded), *self.positions(spatial, window), *window, padded.shape[-1]),
            (batch_step, *moves, channel_step),
        )

    def flat_indices(self, shape: Integers, window: Integers, taps: Array) -> Array:
        """Where, in a flattened array of this shape, the chosen tap of each window lies."""
        spatial = shape[1:-1]
        steps = [math.prod(shape[axis + 1 :]) for axis in range(1, len(shape) - 1)]
        corners: Any = np.indices(taps.shape[1:-1], sparse=True)
        places = np.indices(window).reshape(len(window), -1)
        pads = self.pads(spatial, window)
        starts = sum(
            (corner * stride - pad[0]) * step
            for corner, stride, pad, step in zip(corners, self.strides, pads, steps, strict=True)
        )
        indices = (np.multiply(steps, self.dilations) @ places).take(taps)
        indices += np.asarray(starts)[..., None] + np.arange(shape[-1])
        examples = np.arange(shape[0]) * math.prod(shape[1:])
        indices += examples.reshape(-1, *[1] * (len(shape) - 1))
        return indices  # type: ignore[no-any-return]


def _explicit_pads(padding: str, amounts: Integers, rank: int) -> list[tuple[int, int]]:
    if padding != "EXPLICIT":
        if amounts:
            raise ValueError(f"`explicit_paddings` must be empty when `padding` is {padding}")
        return [(0, 0)] * rank
    if len(amounts) != 2 * rank or min(amounts) < 0:
        raise ValueError(
            f"`explicit_paddings` must hold {2 * rank} numbers, none negative, not {list(amounts)}"
        )
    return list(zip(amounts[::2], amounts[1::2], strict=True))


@functools.lru_cache(maxsize=256)
def make_sliding(
    strides: Integers,
    padding: str,
    data_format: str = "NHWC",
    dilations: Integers | None = None,
    explicit_paddings: Integers = (),
    ksize: Integers | None = None,
) -> Sliding:
    """Checks an op's attributes, which have one item for each axis of its input."""
    if data_format == "NCHW_VECT_C":
        raise errors.unimplemented("The format NCHW_VECT_C is for quantized tensors")
    rank = len(data_format)
    channels = data_format.index("C")
    dilations = (1,) * rank if dilations is None else dilations
    is_pool = ksize is not None
    over_channels = False
    for name, values in [("strides", strides), ("dilations", dilations), ("ksize", ksize)]:
        if values is None:
            continue
        if len(values) != rank or min(values) < 1:
            raise ValueError(f"`{name}` must hold {rank} positive numbers, not {list(values)}")
        over_channels |= values[channels] != 1
        if values[0] != 1 or (over_channels and not is_pool):
            raise errors.unimplemented(
                f"`{name}` is {list(values)}, but must be 1 for the batch and the channels"
            )
    pads = _explicit_pads(padding, explicit_paddings, rank)
    if any(pads[0] + pads[channels]):
        raise ValueError(f"The batch and the channels cannot be padded, but the padding is {pads}")
    if ksize and any(max(pad) >= size for pad, size in zip(pads, ksize, strict=True)):
        raise ValueError(f"The padding {pads} must be smaller than the window {list(ksize)}")

    def spatial(values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(values[axis] for axis in range(1, rank) if over_channels or axis != channels)

    return Sliding(
        spatial(strides),
        spatial(dilations),
        "SAME" if padding == "SAME" else spatial(pads),
        None if over_channels else channels,
        spatial(ksize) if ksize else (),
    )


def sliding_rule(rule: Rule) -> Rule:
    """Gives a rule a `Sliding` as its first argument, in place of the op's attributes."""

    def with_attributes(
        *inputs: Any,
        strides: Integers,
        padding: str,
        data_format: str = "NHWC",
        dilations: Integers | None = None,
        rates: Integers | None = None,
        explicit_paddings: Integers = (),
        ksize: Integers | None = None,
    ) -> Any:
        dilations = dilations if rates is None else rates
        sliding = make_sliding(strides, padding, data_format, dilations, explicit_paddings, ksize)
        return rule(sliding, *inputs)

    return with_attributes


def sliding_kernel(kernel: Rule) -> Rule:
    """Like `sliding_rule`, and works in float32 for 16-bit floats. The last input has the dtype."""

    def widened(sliding: Sliding, *arrays: Array) -> Array:
        result: Array = kernel(sliding, *map(widen, arrays))
        return result.astype(arrays[-1].dtype, order="C", copy=False)

    return sliding_rule(widened)


def window_attrs(call: Call) -> Attrs:
    """The attributes that an op shares with the ops of its gradient: all but the dtypes."""
    return {name: value for name, value in call.attrs.items() if name[0].islower()}


def require_gradient_shape(grad: Fact, wanted: Shape) -> None:
    if not shapes.compatible(grad.shape, wanted):
        raise ValueError(
            f"The gradient has shape {format_shape(grad.shape)}, but the result that it belongs "
            f"to has shape {format_shape(wanted)}"
        )


def tap_axes(windows: Array) -> Integers:
    return tuple(range(windows.ndim // 2, windows.ndim - 1))


def spread_over_taps(x: Array) -> Array:
    """One value per window and channel, shaped to broadcast against the windows."""
    return x.reshape(*x.shape[:-1], *[1] * (x.ndim - 2), x.shape[-1])


def blocks(windows: Array) -> Iterator[tuple[slice, ...]]:
    """Subscripts that cut windows, by example and position, into blocks of bounded size."""
    if not windows.size:
        return
    shape = windows.shape
    axis = 0
    while axis < windows.ndim // 2 - 1 and math.prod(shape[axis + 1 :]) > _BLOCK_ELEMENTS:
        axis += 1
    step = max(_BLOCK_ELEMENTS // math.prod(shape[axis + 1 :]), 1)
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield *(slice(i, i + 1) for i in outer), slice(start, start + step)


def add_to_windows(windows: Array, values: Array) -> None:
    """`windows += values` for windows that overlap, a tap or a position at a time."""
    values = np.broadcast_to(values, windows.shape)
    half = windows.ndim // 2
    positions, taps = windows.shape[1:half], windows.shape[half:-1]
    skipped, extents = (1, positions) if math.prod(positions) < math.prod(taps) else (half, taps)
    for index in np.ndindex(extents):
        key = (slice(None),) * skipped + index
        part = windows[key]
        part += values[key]


def lowest(dtype: np.dtype[Any]) -> Any:
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def best_taps(
    windows: Array, inside: Array, score: Callable[[Array, Array], Array] | None = None
) -> Array:
    """The number of the first largest tap `inside` each window; a NaN counts as the largest.

    `score` maps a block of `windows` and `inside` to what is compared in their place.
    """
    axes = tap_axes(windows)
    window = windows.shape[axes[0] : -1]
    count = math.prod(window)
    # A maximum over small integers that count down is much faster than argmax across strides.
    countdown = np.arange(count, 0, -1, dtype=np.min_scalar_type(count)).reshape(*window, 1)
    taps = np.empty((*windows.shape[: axes[0]], windows.shape[-1]), countdown.dtype)
    for block in blocks(windows):
        mask = inside[:, *block[1:]]
        values = windows[block] if score is None else score(windows[block], mask)
        largest = values.max(axes, keepdims=True)
        wins = values == largest
        if np.isnan(largest).any():
            wins |= np.isnan(values)
        taps[block] = (count - (wins * (countdown * mask)).max(axes)) % count
    return taps


def scatter_add(shape: Integers, indices: Array, values: Array) -> Array:
    """Zeros, with `values` added at flat `indices`."""
    result = np.zeros(shape, values.dtype)
    np.add.at(result.ravel(), indices.ravel(), values.ravel())
    return result
