"""A group as straight-line code for one element, with all sizes and addresses taken out.

A `LoopKernel` says what to compute, and so is the same for many shapes: it is the key by which
machine code is shared and cached. The rest goes into the kernel's argument words.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.compiler.fusion import Group, is_split_reduction, iterated
from tensorbrook._src.compiler.primitives import Extents, Kind, Primitive, View
from tensorbrook._src.core.dtypes import DType

# From a primitive to the slot of its array, and its byte offset in that.
Locate = Callable[[Primitive], tuple[int, int]]

STRIDED = -1
_LONG_ROW = 64


class Access(NamedTuple):
    """A view, as words from `word` on: slot, byte offset, and a stride for each loop axis."""

    word: int
    step: int  # From one column to the next: a small number, or STRIDED if only a word says.


class Instruction(NamedTuple):
    """A scalar op, or one of these:

    literal: `detail` is its bytes.           immediate: `detail` is the word that holds it.
    load, iota: `detail` is an `Access`.      take: the same, further on by its operand.
    anchor: the result of the anchor that the loop follows.
    reduce: its operand over the row, combined by `combine`.
    store: writes, or combines, its first operand at an `Access`, further on by any second one.
    store_row: writes its operands side by side, at an `Access`.
    store_part: writes a row's result for this task's columns.
    accumulate: combines its operand into the result for this column and part of the rows.
    check: fails the run where its operand is true.
    """

    op: str
    dtype: DType
    per_row: bool
    operands: tuple[int, ...] = ()
    detail: Any = None
    combine: str = ""


class LoopKernel(NamedTuple):
    instructions: tuple[Instruction, ...]
    # The extents of the row axes after the first; None if there is a single row.
    row_axes: tuple[int, ...] | None
    # The largest power of two, up to 64, that the number of columns is sure to be a multiple of.
    column_multiple: int
    has_long_rows: bool  # Whether it may repay taking several vectors at a time.


class _Translator:
    def __init__(self, group: Group, locate: Locate, extents: Extents) -> None:
        self.group, self.locate = group, locate
        self.extents = extents
        self.words: list[int] = []
        self.instructions: list[Instruction] = []
        self._known: dict[Hashable, int] = {}
        if group.anchor:
            self._known[group.anchor] = self._emit(Instruction("anchor", group.anchor.dtype, False))

    def _emit(self, instruction: Instruction) -> int:
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def _on_loop(self, view: View, per_row: bool) -> View:
        result = view.reshaped((*self.extents[:-1], 1) if per_row else self.extents)
        assert result is not None
        return result

    def _access(self, view: View) -> Access:
        word, step = len(self.words), view.strides[-1]
        if view.source.kind is Kind.IOTA:
            self.words += 0, view.offset
        else:
            slot, offset = self.locate(view.source)
            self.words += slot, offset + view.offset * view.dtype.size
        self.words += view.strides
        return Access(word, step if step in (0, 1) else STRIDED)

    def _operand(self, view: View, consumer: Primitive) -> int:
        source = view.source
        if source in self.group.members or source is self.group.anchor:
            return self._known[source]
        if source.kind is Kind.CONSTANT and source.size == 1:
            return self._scalar(source, consumer)
        view = self._on_loop(view, self.group.iterates_per_row(consumer))
        key = source, view.strides, view.offset
        if key not in self._known:
            op = "iota" if source.kind is Kind.IOTA else "load"
            access = self._access(view)
            self._known[key] = self._emit(Instruction(op, view.dtype, not access.step, (), access))
        return self._known[key]

    def _scalar(self, constant: Primitive, consumer: Primitive) -> int:
        """Most numbers are arguments, so that kernels which differ only in them share code."""
        dtype, raw = constant.dtype, constant.param.tobytes()
        divides = dtype.is_integer and consumer.op in ("div", "rem", "shl", "shr")
        # A bound that is known not to be NaN makes for a single instruction.
        bounds = dtype.is_floating and consumer.op in ("max", "min")
        # Hashes multiply masked words, which is cheaper if their widths are known.
        hashes = dtype.is_unsigned and consumer.op in ("and", "mul")
        is_literal = divides or bounds or hashes or dtype.is_bool or not any(raw)
        key = constant, is_literal
        if key not in self._known:
            if is_literal:
                self._known[key] = self._emit(Instruction("literal", dtype, True, (), raw))
            else:
                self._known[key] = self._emit(
                    Instruction("immediate", dtype, True, (), len(self.words))
                )
                self.words.append(int(np.frombuffer(raw.ljust(8, b"\0"), np.int64)[0]))
        return self._known[key]

    def add(self, member: Primitive, per_row: bool) -> None:
        addressed = member.kind is Kind.PUT or member.op == "take"
        operands = tuple(self._operand(view, member) for view in member.operands[addressed:])
        access = self._access(self._on_loop(member.operands[0], per_row)) if addressed else None
        make = Instruction(member.op, member.dtype, per_row, operands, access)
        match member.kind:
            case Kind.MAP if (
                member.op == "copy" and self.instructions[operands[0]].per_row == per_row
            ):
                self._known[member] = operands[0]
            case Kind.MAP:
                self._known[member] = self._emit(make)
            case Kind.PUT:
                self._emit(make._replace(op="store", combine=member.op))
            case Kind.CHECK:
                self._emit(make._replace(op="check"))
            case Kind.REDUCE_ROWS:
                self._known[member] = self._emit(make._replace(op="reduce", combine=member.op))
            case Kind.REDUCE_COLUMNS:
                outer, length, columns = iterated(member).shape
                detail = len(self.words), outer > 1
                parts = member.size // (outer * columns)
                self.words += (
                    *self.locate(member),
                    length,
                    int(math.log2(member.param)),
                    parts,
                    columns,
                )
                self._emit(make._replace(op="accumulate", detail=detail, combine=member.op))

    def store(self, member: Primitive) -> None:
        if member not in self._known:
            return  # It writes to memory by itself.
        per_row, value = self.group.members.get(member, False), (self._known[member],)
        if is_split_reduction(member):
            parts = member.size // iterated(member).shape[0]
            self._emit(Instruction("store_part", member.dtype, True, value, len(self.words)))
            self.words += *self.locate(member), member.param, parts
        else:
            access = self._access(self._on_loop(View.whole(member, (member.size,)), per_row))
            self._emit(Instruction("store", member.dtype, per_row, value, access))


def to_loop(
    group: Group, locate: Locate, extents: Extents, stores_anchor: bool = False
) -> tuple[LoopKernel, list[int]]:
    """The kernel for a group's members, and its argument words."""
    translator = _Translator(group, locate, extents)
    for member, per_row in reversed(group.members.items()):
        translator.add(member, per_row)
    for member in group.writes() if stores_anchor else group.stored:
        translator.store(member)
    return loop_kernel(translator.instructions, extents), translator.words


def loop_kernel(instructions: Sequence[Instruction], extents: Extents) -> LoopKernel:
    *rows, columns = extents
    # A lone row is as long as the batch makes it, and so must not shape the code.
    multiple = math.gcd(columns, 64) if rows else 1
    if columns == 1:
        instructions = tuple(each._replace(per_row=True) for each in instructions)
    row_axes, has_long_rows = tuple(rows[1:]) if rows else None, not rows or columns >= _LONG_ROW
    return LoopKernel(tuple(instructions), row_axes, multiple, has_long_rows)
