"""The steps that make loops and branches of a table. The executor itself carries them out.

They work on cells: pointers at the start of the arena. A run of cells serves as the slots of the
kernels that follow, so a loop moves to the next row, or swaps two buffers, by changing pointers.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.cpu.ir import I1, I8, I64, PTR, VOID, Value, Variable


class Control(enum.IntEnum):
    """A control step has no kernel. This is its first word, and the others are as follows."""

    IMPORT = 0  # A count of moves, and for each: a cell, and the slot and byte offset to put in it.
    MOVE = 1  # The same, from cells.
    ENTER = 2  # The first of the cells that become the slots.
    COPY = 3  # Two places, from the second to the first, and a count of bytes.
    # A jump starts with the number of steps, and of words, by which it goes on or back.
    JUMP = 4
    JUMP_IF_FALSE = 5  # Then the place of a bool.
    JUMP_IF_BELOW = 6  # Then a cell, and the place that it is compared with.


class Place(NamedTuple):
    cell: int
    offset: int = 0  # In bytes.


def move_words(moves: Sequence[tuple[int, Place]]) -> list[int]:
    return [len(moves), *(word for cell, place in moves for word in (cell, *place))]


def emit_control(words: Value, slots: Value, frame: Variable) -> Value:
    """Carries out a control step, but for its jump. Gives whether that is to be taken."""
    code, kind, cells = words.code, words.word(0), slots.load(PTR)

    def address(word: int | Value, table: Value = cells) -> Value:
        return table.word(words.word(word), PTR).offset(I8, words.word(word + 1))

    with code.when(kind <= Control.MOVE):
        source = kind.equals(Control.IMPORT).select(slots, cells)
        for word in code.range(2, words.word(1) * 3 + 2, 3):
            cells.offset(I64, words.word(word)).store(address(word + 1, source))
    with code.when(kind.equals(Control.ENTER)):
        frame.set(cells.offset(I64, words.word(1)))
    with code.when(kind.equals(Control.COPY)):
        operands = address(1), address(3), words.word(5), code.constant(I1, 0)
        code.call_external(VOID, "llvm.memcpy.p0.p0.i64", *operands)
    jumps = Variable(kind.equals(Control.JUMP))
    with code.when(kind.equals(Control.JUMP_IF_FALSE)):
        jumps.set(address(3).load(I8).equals(0))
    with code.when(kind.equals(Control.JUMP_IF_BELOW)):
        jumps.set(cells.word(words.word(3), PTR).compare("ult", address(4)))
    return jumps.get()
