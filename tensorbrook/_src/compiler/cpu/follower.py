"""How an anchor's kernel hands its results, a few rows at a time, to the loop that follows it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, Value
from tensorbrook._src.compiler.cpu.loop_kernel import scratch_bytes
from tensorbrook._src.compiler.cpu.words import Table
from tensorbrook._src.compiler.fusion import Group
from tensorbrook._src.compiler.loops import Locate, LoopKernel, to_loop


class Follower(NamedTuple):
    """The first argument words of every anchor."""

    kernel: Any  # Its address, or 0 if there is none. The linker fills this in.
    words: Table
    scratch_offset: Any
    is_flat: Any  # Whether it takes all the rows as one.

    def run(
        self, slots: Value, scratch: Value, origin: Value, stride: Value, *bounds: Value
    ) -> None:
        """On a block of rows and columns. Row `r` of the anchor is at `origin + r * stride`."""
        code = slots.code
        own = scratch.offset(I8, self.scratch_offset)
        own.store(origin)
        own.offset(I64, 1).store(stride)
        flat = code.index(0), code.index(1), bounds[0] * stride, bounds[1] * stride
        kernel = self.kernel.convert("inttoptr", "ptr")
        code.call(
            I32, kernel, self.words, slots, own, *map((self.is_flat > 0).select, flat, bounds)
        )


NO_FOLLOWER = Follower(0, [], 0, 0)


class FollowerPlan(NamedTuple):
    words: Follower
    calls: tuple[tuple[int, LoopKernel], ...]
    scratch: int  # Bytes for each thread, the anchor's included.


def plan_follower(
    group: Group, locate: Locate, column_block: int, scratch: int, stores_anchor: bool
) -> FollowerPlan:
    """The anchor uses `scratch` bytes, and hands over rows that are `column_block` apart."""
    anchor = group.anchor
    assert anchor is not None
    columns = anchor.param.columns
    # A loop that treats all elements alike need not stop at the end of each row.
    is_flat = column_block == columns and group.is_flat()
    extents = group.layout.extents() if group.members else (anchor.size // columns, columns)
    kernel, words = to_loop(group, locate, (anchor.size,) if is_flat else extents, stores_anchor)
    kernel = kernel._replace(column_multiple=math.gcd(kernel.column_multiple, column_block))
    follower = Follower(0, words, scratch, is_flat)
    return FollowerPlan(follower, ((0, kernel),), scratch + scratch_bytes(kernel, columns))
