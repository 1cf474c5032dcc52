"""The step for a chain of groups: a kernel that calls each one's kernel on a task's rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorbrook._src.compiler.chains import Chain
from tensorbrook._src.compiler.cpu import ir
from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, PTR, Code
from tensorbrook._src.compiler.cpu.steps import Step, round_up
from tensorbrook._src.compiler.cpu.strips import CACHE_LINE
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.cpu.words import Table, decode, encode, word_count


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
            for number in code.range(0, w.link_count):
                link = decode(_Link, w.links.offset(I64, number * word_count(_Link)))
                own = scratch.offset(I8, link.scratch_offset)
                with code.when(scratch.load(I64).equals(0)):
                    own.store(code.index(0))
                for column in code.range(0, link.columns, link.column_block):
                    end = (column + link.column_block).at_most(link.columns)
                    kernel = link.kernel.convert("inttoptr", "ptr")
                    code.call(
                        I32, kernel, link.words, own_slots, own, first_row, end_row, column, end
                    )
            scratch.store(code.index(1))
            code.give(code.constant(I32, 0))
        return str(code)


def chain_step(chain: Chain, steps: Sequence[Step], height: int, slot_count: int) -> Step:
    """In `steps`, the chain's private values have the slots from `slot_count` on."""
    scratch, links, privates = CACHE_LINE, [], []
    for step in steps:
        links.append(_Link(0, step.words, scratch, step.columns, step.column_block))
        scratch += round_up(step.scratch + 1, CACHE_LINE)
    for value in chain.private:
        row_bytes = value.size // chain.rows * value.dtype.size
        privates.append(_Private(scratch, row_bytes))
        scratch += round_up(height * row_bytes, CACHE_LINE)
    words = encode(_ChainWords(links, len(links), privates, len(privates), slot_count))
    calls = []
    for number, step in enumerate(steps):
        assert step.kernel is not None
        link = words[0] + number * word_count(_Link)
        inner = link + 1 + words[link + 1]
        calls += [(link, step.kernel), *((inner + word, kernel) for word, kernel in step.calls)]
    return Step(ChainKernel(), words, chain.rows, 1, height, 1, scratch, tuple(calls))
