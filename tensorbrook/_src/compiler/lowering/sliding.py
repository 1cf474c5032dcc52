"""What convolution and pooling share: windows as views, and sliding a window backwards."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.lowering.table import NodeBuilder
from tensorbrook._src.compiler.primitives import Extents, View
from tensorbrook._src.core.op import Attrs, bind_attrs
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.windows import Sliding, sliding_rule

MOST_PHASES = 64


def sliding_of(attrs: Attrs) -> Sliding:
    return bind_attrs(sliding_rule(lambda sliding: sliding), attrs)()  # type: ignore[no-any-return]


def needs_floats(node: Node) -> str | None:
    tensors = node.inputs[-1], *node.outputs
    return (
        None
        if all(each.dtype.is_floating for each in tensors)
        else "it is compiled for floats only"
    )


def channels_last(sliding: Sliding, x: View) -> View:
    if sliding.channel_axis is None:
        return x._replace(shape=(*x.shape, 1), strides=(*x.strides, 0))
    others = [axis for axis in range(len(x.shape)) if axis != sliding.channel_axis]
    return x.permuted([*others, sliding.channel_axis])


def restored(sliding: Sliding, x: View) -> View:
    """Undoes `channels_last`."""
    if sliding.channel_axis is None:
        return x.axes(0, -1)
    *order, last = range(len(x.shape))
    order.insert(sliding.channel_axis, last)
    return x.permuted(order)


def spatial_extents(sliding: Sliding, shape: Extents) -> Extents:
    return tuple(n for axis, n in enumerate(shape) if axis not in (0, sliding.channel_axis))


class Geometry(NamedTuple):
    """Where windows lie in images that have their channels last, by spatial axis."""

    counts: Extents
    steps: Extents
    sizes: Extents
    dilations: Extents
    before: Extents  # The padding.

    @classmethod
    def of(cls, sliding: Sliding, spatial: Extents, sizes: Extents) -> Geometry:
        before = tuple(pair[0] for pair in sliding.pads(spatial, sizes))
        counts = sliding.positions(spatial, sizes)
        return cls(counts, sliding.strides, sizes, sliding.dilations, before)

    @property
    def rank(self) -> int:
        return len(self.counts)

    def pads(self, spatial: Extents) -> list[tuple[int, int]]:
        """What makes images just large enough for the windows. Negative amounts crop."""
        return [
            (before, (count - 1) * step + (size - 1) * dilation + 1 - before - extent)
            for (count, step, size, dilation, before), extent in zip(
                zip(*self, strict=True), spatial, strict=True
            )
        ]

    def windows(self, b: NodeBuilder, x: View, fill: View | None = None) -> View:
        """[batch, *positions, *taps, channels], with the channels adjacent."""
        pads = [(before, max(after, 0)) for before, after in self.pads(x.shape[1:-1])]
        padded = b.with_adjacent_columns(b.pad(x, [(0, 0), *pads, (0, 0)], fill))
        return padded.windows(1, *self[:4])

    def tiles_evenly(self) -> bool:
        """Whether each element is in one window, with no gaps between them."""
        return self.sizes == self.steps and all(
            size == 1 or dilation == 1
            for size, dilation in zip(self.sizes, self.dilations, strict=True)
        )

    def untiled(self, b: NodeBuilder, taps: View, spatial: Extents) -> View:
        """Images from [batch, *positions, *taps, channels], where windows tile evenly."""
        pairs = [(1 + axis, 1 + self.rank + axis) for axis in range(self.rank)]
        woven = taps.permuted([0, *itertools.chain(*pairs), 1 + 2 * self.rank])
        covered = (count * size for count, size in zip(self.counts, self.sizes, strict=True))
        images = b.reshape(woven, (taps.shape[0], *covered, taps.shape[-1]))
        pads = [(-before, -after) for before, after in self.pads(spatial)]
        return b.pad(images, [(0, 0), *pads, (0, 0)])


class Phase(NamedTuple):
    """The elements of the input that are a whole number of steps apart meet the same taps.

    Their gradient is a window that slides, one step at a time, over the gradient of the output.
    """

    starts: Extents
    taps: Sequence[range]  # Last to first.
    geometry: Geometry

    def pick(self, filters: View) -> View:
        for axis, taps in enumerate(self.taps):
            filters = filters.sliced(axis, taps.start, len(taps), taps.step)
        return filters


def _phases(geometry: Geometry, spatial: Extents) -> Iterator[Phase]:
    def along(extent: int, step: int, size: int, dilation: int, before: int) -> Iterator[tuple]:  # type: ignore[type-arg]
        common = math.gcd(step, dilation)
        for start in range(min(step, extent)):
            met = [tap for tap in range(size) if (start + before - tap * dilation) % step == 0]
            taps = range(met[-1], -1, -step // common) if met else range(0)
            first = (start + before - taps.start * dilation) // step
            yield (
                start,
                taps,
                len(range(start, extent, step)),
                1,
                len(taps),
                dilation // common,
                -first,
            )

    for axes in itertools.product(*map(along, spatial, *geometry[1:])):
        starts, taps, *fields = zip(*axes, strict=True)
        yield Phase(starts, taps, Geometry(*fields))


def too_many_phases(node: Node) -> str | None:
    return "its strides are too long" if math.prod(node.attrs["strides"]) > MOST_PHASES else None


def slide_back(
    b: NodeBuilder,
    geometry: Geometry,
    shape: Extents,
    arrays: Sequence[View],
    compute: Callable[..., View],
) -> View:
    """Images of `shape`, from `compute(phase, *arrays)` for each phase.

    `arrays` are shaped like the output, and padding adds zeros to them.
    """
    phases = list(_phases(geometry, shape[1:-1]))
    live = [phase for phase in phases if all(phase.taps)]
    if len(phases) == len(live) == 1:
        return compute(live[0], *arrays)
    # One padded copy serves all the phases.
    needs = zip(*(phase.geometry.pads(geometry.counts) for phase in live), strict=True)
    pads = [tuple(max(0, *side) for side in zip(*axis, strict=True)) for axis in needs]
    arrays = [b.pad(each, [(0, 0), *pads, (0, 0)]) for each in arrays] if live else []
    result = b.empty(b.dtype, shape)
    if len(live) < len(phases):
        result = b.put(result, result, b.scalar(0, b.dtype))
    for phase in live:
        before = tuple(own - pad[0] for own, pad in zip(phase.geometry.before, pads, strict=True))
        values = compute(phase._replace(geometry=phase.geometry._replace(before=before)), *arrays)
        place = functools.reduce(
            lambda view, axis: view.sliced(
                axis + 1, phase.starts[axis], phase.geometry.counts[axis], geometry.steps[axis]
            ),
            range(geometry.rank),
            result,
        )
        result = b.put(result, place, values)
    return result
