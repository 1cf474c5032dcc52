"""What a step does, for `explain` and the profiler."""

from __future__ import annotations

import collections
import math
from typing import NamedTuple

from tensorbrook._src.compiler.chains import Chain
from tensorbrook._src.compiler.fusion import Group, iterated
from tensorbrook._src.compiler.primitives import Kind, Primitive
from tensorbrook._src.compiler.winograd import TAPS


class Summary(NamedTuple):
    kernel: str
    origins: dict[str, int]  # How many primitives each of the source's op types gave.
    flops: int  # Of the direct way, also where Winograd's takes fewer.
    bytes: int  # Each array that it reads or writes, once.
    anchor: str = ""  # The source op of its product or convolution, if it has one.

    def __str__(self) -> str:
        counted = (name + f" x{count}" * (count > 1) for name, count in self.origins.items())
        return f"{self.kernel}: {' + '.join(counted)}" if self.origins else self.kernel


def _anchor(anchor: Primitive) -> tuple[str, int]:
    first = anchor.operands[0]
    if anchor.kind is Kind.PACK:
        return f"pack {list(first.shape)}", 0
    columns = anchor.param.columns
    if anchor.kind in (Kind.WINOGRAD, Kind.WINOGRAD_FILTER):
        side, _, _, height, width = anchor.param[:5]
        name = anchor.kind.name.lower().replace("_", " ")
        flops = 2 * TAPS**2 * first.shape[0] * height * width * first.shape[-1] * columns
        return f"{name} {side}x{side} {list(first.shape)} to {columns}", flops
    batch, rows, _ = anchor.param
    outer, inner = first.shape[: batch + rows], first.shape[batch + rows :]
    if anchor.kind is Kind.WINDOW:
        return f"window {[*outer, columns]} by {list(inner[:-1])}", first.size * len(
            anchor.operands
        )
    matrices, depth = [extent for extent in outer[:batch] if extent > 1], math.prod(inner)
    left, right = [*matrices, math.prod(outer[batch:]), depth], [*matrices, depth, columns]
    return f"product {left} @ {right}", 2 * first.size * columns


def _moved_bytes(group: Group | Chain) -> int:
    read = {view.source: min(view.size, view.source.size) for view in group.reads()}
    written = {each: each.size for each in group.writes() if each.kind is not Kind.PUT}
    return sum(each.dtype.size * size for each, size in (read | written).items())


def summarize(group: Group | Chain) -> Summary:
    if isinstance(group, Chain):
        parts = list(map(summarize, group.groups))
        origins = sum(
            (collections.Counter(each.origins) for each in parts), collections.Counter[str]()
        )
        kernel, flops = (
            ", then ".join(each.kernel for each in parts),
            sum(each.flops for each in parts),
        )
        heaviest = max(parts, key=lambda each: each.flops)
        return Summary(kernel, dict(origins), flops, _moved_bytes(group), heaviest.anchor)
    members = sorted([*group.members, *filter(None, [group.anchor])], key=lambda each: each.index)
    kernel, flops = f"loop {list(group.layout.extents())}", 0
    if group.anchor:
        kernel, flops = _anchor(group.anchor)
    computing = (each for each in group.members if each.op not in ("", "copy", "take"))
    flops += sum(iterated(each).size for each in computing if each.dtype.is_floating)
    moved = _moved_bytes(group)
    origins = collections.Counter(each.origin for each in members)
    return Summary(kernel, dict(origins), flops, moved, group.anchor.origin if group.anchor else "")
