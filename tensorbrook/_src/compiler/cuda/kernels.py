"""A fused loop as a GPU kernel.

Neighbouring threads take neighbouring columns, so that their accesses coalesce. A thread has one
element; where columns are reduced, one column of a part of the rows; and where rows are, its share
of a warp's row. Sizes and strides are constants in the code, since a GPU divides slowly.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tensorbrook._src.compiler.cpu import scalar_ops
from tensorbrook._src.compiler.cpu.ir import I32, KERNEL_NAME, PTR, Code, Value, Variable
from tensorbrook._src.compiler.cpu.loop_kernel import SINKS, plan_sweeps
from tensorbrook._src.compiler.cpu.scalar_ops import memory_type, register_type
from tensorbrook._src.compiler.loops import Access, Instruction, LoopKernel
from tensorbrook._src.compiler.primitives import Extents

WARP = 32
BLOCK = 256  # Threads.
# A row no longer than this is one thread's.
_SHORT_ROW = 8


class GpuKernel(NamedTuple):
    """Its parameters are the address of the run's status word, and then one for each array.

    In `words`, an array's number stands where a CPU's kernel has its slot.
    """

    loop: LoopKernel
    words: tuple[int, ...]
    extents: Extents
    array_count: int
    # Whether it changes a variable, and so must do nothing if a check has failed.
    is_guarded: bool

    def _first(self, *ops: str) -> Instruction | None:
        return next((each for each in self.loop.instructions if each.op in ops), None)

    @property
    def row_parts(self) -> tuple[int, int] | None:
        """Where rows are reduced: the length of a part of a row, and their number."""
        if split := self._first("store_part"):
            return self.words[split.detail + 2], self.words[split.detail + 3]
        return (self.extents[-1], 1) if self._first("reduce") else None

    @property
    def column_parts(self) -> tuple[int, int, int] | None:
        """Where columns are reduced: the length of a column, that of a part, and their number."""
        if (total := self._first("accumulate")) is None:
            return None
        length, shift, parts = self.words[total.detail[0] + 2 :][:3]
        return length, 1 << shift, parts

    @property
    def threads_per_row(self) -> int:
        return WARP if self.extents[-1] > _SHORT_ROW else 1

    @property
    def threads(self) -> int:
        if self.column_parts:
            length, _, parts = self.column_parts
            return math.prod(self.extents) // length * parts
        if self.row_parts:
            return math.prod(self.extents[:-1]) * self.row_parts[1] * self.threads_per_row
        return math.prod(self.extents)

    def source(self) -> str:
        code = Code()
        with code.function(KERNEL_NAME, [PTR] * (1 + self.array_count), exported=True) as addresses:
            _Emitter(code, self, addresses).emit()
        return str(code)


class _Element(NamedTuple):
    row: Value
    indices: list[Value]  # Along each axis of the loop.
    values: dict[int, Value]  # Those that have been computed, by instruction.

    def at(self, column: Value) -> _Element:
        return _Element(self.row, [*self.indices[:-1], column], dict(self.values))


class _Emitter:
    def __init__(self, code: Code, kernel: GpuKernel, addresses: list[Value]) -> None:
        self.code, self.kernel, self.words = code, kernel, kernel.words
        self.instructions = kernel.loop.instructions
        self.status, *self.arrays = addresses

    def emit(self) -> None:
        code, kernel = self.code, self.kernel
        block, within = (
            code.call_external(I32, f"llvm.nvvm.read.ptx.sreg.{name}.x").convert("zext", "i64")
            for name in ("ctaid", "tid")
        )
        thread = block * BLOCK + within
        is_needed = thread < kernel.threads
        if kernel.is_guarded:
            is_needed &= self.status.load(I32).equals(0)
        with code.when(is_needed):
            if kernel.column_parts:
                self._part_of_column(thread, *kernel.column_parts)
            elif kernel.row_parts:
                self._share_of_row(thread, *kernel.row_parts)
            else:
                row, column = self._divided(thread, kernel.extents[-1])
                self._whole_element(self._row(row).at(column))

    def _divided(self, number: Value, divisor: int) -> tuple[Value, Value]:
        if max(self.kernel.threads, math.prod(self.kernel.extents)) < 2**31:
            number = number.convert("trunc", "i32")
        return (number // divisor).convert("zext", "i64"), (number % divisor).convert("zext", "i64")

    def _row(self, row: Value) -> _Element:
        indices, rest = [self.code.index(0)], row
        for extent in reversed(self.kernel.extents[:-1]):
            rest, index = self._divided(rest, extent)
            indices.append(index)
        return _Element(row, indices[::-1], {})

    def _sinks(self, per_row: bool) -> list[Instruction]:
        sinks = (each for each in self.instructions if each.op in SINKS - {"accumulate"})
        return [each for each in sinks if each.per_row == per_row]

    def _whole_element(self, element: _Element) -> None:
        # All loads come first, since a result may take the place of an operand.
        for index, each in enumerate(self.instructions):
            if each.op not in SINKS:
                self._value(index, element)
        self._emit_sinks(self._sinks(per_row=False), element)
        with self.code.when(element.indices[-1].equals(0)):
            self._emit_sinks(self._sinks(per_row=True), element)

    def _part_of_column(self, thread: Value, length: int, part_length: int, parts: int) -> None:
        (each,) = (each for each in self.instructions if each.op == "accumulate")
        line, column = self._divided(thread, self.kernel.extents[-1])
        outer, part = self._divided(line, parts)
        total, first = Variable(self._identity(each)), part * part_length
        for row in self.code.range(first, (first + part_length).at_most(length)):
            element = self._row(outer * length + row).at(column)
            self._whole_element(element)
            total.set(self._combined(each, total.get(), element.values[each.operands[0]]))
        self._store(
            self._array(each.detail[0]).offset(memory_type(each.dtype), thread), total.get()
        )

    def _share_of_row(self, thread: Value, part_length: int, parts: int) -> None:
        lanes = self.kernel.threads_per_row
        piece, lane = self._divided(thread, lanes)
        number, part = self._divided(piece, parts)
        row, first = self._row(number), part * part_length
        end = (first + part_length).at_most(self.kernel.extents[-1])
        for sweep in plan_sweeps(self.kernel.loop)[0]:
            for index in sweep.before:
                self._value(index, row)
            body = {index: self.instructions[index] for index in sweep.body}
            totals = {i: Variable(self._identity(e)) for i, e in body.items() if e.op == "reduce"}
            for column in self.code.range(first + lane, end, lanes) if body else ():
                element = row.at(column)
                for index, total in totals.items():
                    value = self._value(body[index].operands[0], element)
                    total.set(self._combined(body[index], total.get(), value))
                self._emit_sinks((each for each in body.values() if each.op in SINKS), element)
            for index, total in totals.items():
                value = total.get()
                for step in range(int(math.log2(lanes))):
                    value = self._combined(body[index], value, self._exchanged(value, 1 << step))
                row.values[index] = value
        with self.code.when(lane.equals(0)):
            for each in self._sinks(per_row=True):
                if each.op == "store_part":
                    place = self._array(each.detail).offset(memory_type(each.dtype), piece)
                    self._store(place, row.values[each.operands[0]])
                else:
                    self._emit_sinks([each], row)

    def _exchanged(self, value: Value, distance: int) -> Value:
        """The value of the lane whose number differs in this bit, 32 bits at a time."""
        code, kind = self.code, value.type
        bits = value.convert("bitcast", f"i{kind.bits}").convert("zext", "i64")
        everyone, other, last = (code.constant(I32, n) for n in (-1, distance, WARP - 1))
        result = code.index(0)
        for shift in range(0, kind.bits, 32):
            word = (bits >> shift).convert("trunc", "i32")
            word = code.call_external(
                I32, "llvm.nvvm.shfl.sync.bfly.i32", everyone, word, other, last
            )
            result |= word.convert("zext", "i64") << shift
        return result.convert("trunc", f"i{kind.bits}").convert("bitcast", kind.element)

    def _identity(self, each: Instruction) -> Value:
        number = scalar_ops.identity_of(each.combine, each.dtype)
        return self.code.constant(register_type(each.dtype), number)

    def _combined(self, each: Instruction, *operands: Value) -> Value:
        return scalar_ops.emit(each.combine, each.dtype, each.dtype, *operands)

    def _array(self, word: int) -> Value:
        return self.arrays[self.words[word]]

    def _offset(self, access: Access, element: _Element) -> Value:
        offset = self.code.index(0)
        for index, stride in zip(element.indices, self.words[access.word + 2 :], strict=False):
            offset = offset + index * stride if stride else offset
        return offset

    def _address(self, each: Instruction, further: Iterable[int], element: _Element) -> Value:
        start = self.words[each.detail.word + 1] // each.dtype.size
        offset = sum((self._value(i, element) for i in further), self._offset(each.detail, element))
        return self._array(each.detail.word).offset(memory_type(each.dtype), offset + start)

    def _value(self, index: int, element: _Element) -> Value:
        if index not in element.values:
            element.values[index] = self._computed(self.instructions[index], element)
        return element.values[index]

    def _computed(self, each: Instruction, element: _Element) -> Value:
        kind = register_type(each.dtype)
        match each.op:
            case "literal" | "immediate":
                raw = (
                    each.detail
                    if each.op == "literal"
                    else np.int64(self.words[each.detail]).tobytes()
                )
                return self.code.constant(kind, np.frombuffer(raw, each.dtype.numpy, 1).item())
            case "iota":
                number: Value = (
                    self._offset(each.detail, element) + self.words[each.detail.word + 1]
                )
                return number.convert("trunc", kind.element)
            case "load" | "take":
                value = self._address(each, each.operands, element).load(memory_type(each.dtype))
                return value.differs(0) if each.dtype.is_bool else value
        operands = [self._value(index, element) for index in each.operands]
        source = self.instructions[each.operands[-1]].dtype
        return scalar_ops.emit(each.op, source, each.dtype, *operands)

    def _store(self, address: Value, value: Value, combine: str = "") -> None:
        value = value.convert("zext", "i8") if value.type.bits == 1 else value
        if combine:  # Any two elements of a scatter may collide.
            operation = "fadd" if value.type.is_float else combine
            text = f'atomicrmw {operation} {address}, {value} syncscope("device") monotonic'
            self.code.emit(value.type, text)
        else:
            address.store(value)

    def _emit_sinks(self, sinks: Iterable[Instruction], element: _Element) -> None:
        for each in sinks:
            value = self._value(each.operands[0], element)
            if each.op == "check":
                with self.code.when(value):
                    self.status.store(self.code.constant(I32, 1))
            else:
                self._store(self._address(each, each.operands[1:], element), value, each.combine)
