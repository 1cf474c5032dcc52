"""The step for a chain of groups: a kernel that calls each one's kernel on a task's rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorbrook._src.compiler.chains import Chain
from tensorbrook._src.compiler.cpu import ir
from tensorbrook._src.compiler.cpu.halo_band import NO_BANDS, BandWords, plan_bands, prepare_band
from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, PTR, Code, Variable
from tensorbrook._src.compiler.cpu.steps import Setting, Step, round_up
from tensorbrook._src.compiler.cpu.strips import CACHE_LINE
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Table, decode, encode, word_count
from tensorbrook._src.compiler.fusion import Group


class _Link(NamedTuple):
    kernel: Any  # The linker fills this in.
    words: Table
    scratch_offset: Any
    columns: Any
    column_block: Any


class _Private(NamedTuple):
    """A value of which a task holds its own rows, in scratch memory, under a slot of its own."""

    scratch_offset: Any
    row_bytes: Any


class _ChainWords(NamedTuple):
    links: Table
    link_count: Any
    privates: Table
    private_count: Any
    slot_count: Any  # Without those.
    bands: BandWords  # With a halo, for the first link and the first private value.


@dataclass(frozen=True)
class ChainKernel:
    def source(self, target: Target) -> str:
        code = Code()
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first_row, end_row, _, _ = arguments
            w = decode(_ChainWords, words)
            own_slots = code.emit(PTR, f"alloca ptr, {w.slot_count + w.private_count}")
            for slot in code.range(0, w.slot_count):
                own_slots.offset(PTR, slot).store(slots.word(slot, PTR))
            for number in code.range(0, w.private_count):
                private = decode(_Private, w.privates.offset(I64, number * word_count(_Private)))
                origin = scratch.offset(I8, private.scratch_offset - first_row * private.row_bytes)
                own_slots.offset(PTR, w.slot_count + number).store(origin)
            # The first word of scratch memory says where this thread's last task ended.
            top, bottom, last_end = Variable(first_row), Variable(end_row), scratch.load(I64)
            with code.when(w.bands.task_rows > 0):
                task, follows = first_row // w.bands.task_rows, last_end.equals(first_row)
                memory = scratch.offset(I8, decode(_Private, w.privates).scratch_offset)
                origin, first, end = prepare_band(w.bands, task, follows & (task > 0), memory)
                own_slots.offset(PTR, w.slot_count).store(origin)
                top.set(first)
                bottom.set(end)
            for number in code.range(0, w.link_count):
                link = decode(_Link, w.links.offset(I64, number * word_count(_Link)))
                own, rows = scratch.offset(I8, link.scratch_offset), (top.get(), bottom.get())
                with code.when(last_end.equals(0)):
                    own.store(code.index(0))
                columns = (rows[0] < rows[1]).select(link.columns, 0)
                for column in code.range(0, columns, link.column_block):
                    end = (column + link.column_block).at_most(link.columns)
                    kernel = link.kernel.convert("inttoptr", "ptr")
                    code.call(I32, kernel, link.words, own_slots, own, *rows, column, end)
                top.set(first_row)
                bottom.set(end_row)
            scratch.store(end_row)
            code.give(code.constant(I32, 0))
        return str(code)


def chain_step(
    chain: Chain, setting: Setting, step_of: Callable[[Group, Setting], Step], slot_count: int
) -> Step:
    """The chain's private values have the slots from `slot_count` on."""
    height, bands = chain.height(setting.threads), NO_BANDS
    heights = [height] * len(chain.groups)
    row_bytes = [value.size // chain.rows * value.dtype.size for value in chain.private]
    sizes = [height * each for each in row_bytes]
    if chain.halo and (window := chain.groups[1].anchor):
        bands = plan_bands(chain.halo, window, height)
        heights[0] = max(band.end_row - band.first_row for band in bands.bands)
        sizes[0] = max(band.end - band.start for band in bands.bands) + CACHE_LINE
    steps = [
        step_of(group, setting._replace(threads=1, height=rows, cached=chain.private))
        for group, rows in zip(chain.groups, heights, strict=True)
    ]
    scratch, links, privates = CACHE_LINE, [], []
    for step in steps:
        links.append(_Link(0, step.words, scratch, step.columns, step.column_block))
        scratch += round_up(step.scratch + 1, CACHE_LINE)
    for stride, size in zip(row_bytes, sizes, strict=True):
        privates.append(_Private(scratch, stride))
        scratch += round_up(size, CACHE_LINE)
    words = encode(_ChainWords(links, len(links), privates, len(privates), slot_count, bands))
    calls = []
    for number, step in enumerate(steps):
        assert step.kernel is not None
        link = words[0] + number * word_count(_Link)
        inner = link + 1 + words[link + 1]
        calls += [(link, step.kernel), *((inner + word, kernel) for word, kernel in step.calls)]
    return Step(ChainKernel(), words, chain.rows, 1, height, 1, scratch, tuple(calls))
