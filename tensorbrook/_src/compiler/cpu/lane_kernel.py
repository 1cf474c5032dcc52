"""The kernel that runs a whole table of steps for some rows, with scratch memory as its arena."""

from __future__ import annotations

import dataclasses
import enum

from tensorbrook._src.compiler.cpu import ir
from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, PTR, Code, Variable
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.core.allocation import ALIGNMENT

ARENA_OFFSET = ALIGNMENT  # The first word of scratch memory is the executor's.


class LaneWord(enum.IntEnum):
    """Then comes, for each slot but the arena, the number of bytes from one row to the next.

    Words come in pairs: for a full lane, and for the last if that has fewer rows.
    """

    RUN = 0  # The address of the executor's `run`.
    TABLE = 1
    FIRST_SLOT = 3  # A table's slots are a run of the step's.
    SLOT_COUNT = 5
    ROWS = 7
    SIZE = 8


@dataclasses.dataclass(frozen=True)
class LaneKernel:
    def source(self, target: Target) -> str:
        code = Code()
        with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
            words, slots, scratch, first_row, end_row, _, _ = arguments
            is_short = (end_row - first_row < words.word(LaneWord.ROWS)).convert("zext", "i64")
            chosen = words.offset(I64, is_short)
            first, count = chosen.word(LaneWord.FIRST_SLOT), chosen.word(LaneWord.SLOT_COUNT)
            own = code.emit(PTR, f"alloca ptr, {count + 1}")
            own.store(scratch.offset(I8, ARENA_OFFSET))
            for slot in code.range(0, count):
                start = first_row * words.word(first + slot + (LaneWord.SIZE - 1))
                own.offset(I64, slot + 1).store(slots.word(first + slot, PTR).offset(I8, start))
            run, table = words.word(LaneWord.RUN, PTR), chosen.word(LaneWord.TABLE, PTR)
            status = Variable(code.index(0))
            with code.forever() as leave_if:
                status.set(code.call(I64, run, table, own, code.constant(PTR, None), -status.get()))
                leave_if(status.get() >= 0)
            code.give((status.get() > 0).convert("zext", "i32"))
        return str(code)
