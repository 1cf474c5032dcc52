"""Turns a loop over very short rows, such as colours or coordinates, so that it fills its vectors.

The last row axis becomes the columns. Each instruction is repeated for each of the old columns, so
a reduction along a row becomes a few plain ops.
"""

from __future__ import annotations

import functools

from tensorbrook._src.compiler.loops import STRIDED, Access, Instruction, LoopKernel, loop_kernel
from tensorbrook._src.compiler.primitives import Extents

_LONGEST_KNOWN_STEP = 8


class _Turner:
    def __init__(self, words: list[int], extents: Extents) -> None:
        self.words, self._rank, self._columns = list(words), len(extents), extents[-1]
        self.instructions: list[Instruction] = []

    def _emit(self, each: Instruction, operands: tuple[int, ...], access: Access | None) -> int:
        if each.op in ("load", "iota"):
            per_row = access is not None and not access.step
        else:
            varies = each.op in ("take", "store", "store_row", "check")
            per_row = not varies and all(self.instructions[i].per_row for i in operands)
        detail = access or each.detail
        self.instructions.append(each._replace(per_row=per_row, operands=operands, detail=detail))
        return len(self.instructions) - 1

    def _access(self, each: Instruction, column: int) -> Access | None:
        if not isinstance(each.detail, Access):
            return None
        slot, offset, *strides, across = self.words[each.detail.word :][: 2 + self._rank]
        word, unit = len(self.words), 1 if each.op == "iota" else each.dtype.size
        self.words += slot, offset + column * across * unit, *strides
        return Access(word, strides[-1] if 0 <= strides[-1] <= _LONGEST_KNOWN_STEP else STRIDED)

    def _stores_whole_rows(self, each: Instruction) -> bool:
        if each.op != "store" or each.per_row or each.combine:
            return False
        strides = self.words[each.detail.word + self._rank :][:2]
        return strides == [self._columns, 1]

    def add(self, each: Instruction, operands: list[list[int]]) -> list[int]:
        """Each operand, like the result, is the position of a value for each old column."""
        if each.op == "reduce":
            fold = Instruction(each.combine, each.dtype, False)
            total = functools.reduce(lambda *pair: self._emit(fold, pair, None), operands[0])
            return [total] * self._columns
        if self._stores_whole_rows(each):
            row = each._replace(op="store_row")
            return [self._emit(row, tuple(operands[0]), self._access(each, 0))]
        made = [
            self._emit(
                each, tuple(values[column] for values in operands), self._access(each, column)
            )
            for column in range(1 if each.per_row else self._columns)
        ]
        return made * (self._columns // len(made))


def turned(kernel: LoopKernel, words: list[int], extents: Extents) -> tuple[LoopKernel, list[int]]:
    """The same work, as a loop over `extents[:-1]`."""
    turner, values = _Turner(words, extents), list[list[int]]()
    for each in kernel.instructions:
        values.append(turner.add(each, [values[operand] for operand in each.operands]))
    return loop_kernel(turner.instructions, extents[:-1]), turner.words
