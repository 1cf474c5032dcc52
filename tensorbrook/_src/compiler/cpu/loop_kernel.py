"""Machine code for a fused loop.

Each row is swept once for each reduction that later values wait for. A value needed in a later
sweep is computed again if that is cheap, and otherwise kept in the thread's scratch memory.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from tensorbrook._src.compiler.cpu import ir, scalar_ops, vector_math
from tensorbrook._src.compiler.cpu.ir import I1, I8, I32, I64, PTR, Code, Type, Value, Variable
from tensorbrook._src.compiler.cpu.scalar_ops import memory_type, register_type
from tensorbrook._src.compiler.cpu.strips import CACHE_LINE
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.fusion import CHEAP_OPS
from tensorbrook._src.compiler.loops import STRIDED, Access, Instruction, LoopKernel

SINKS = frozenset({"store", "store_row", "store_part", "accumulate", "check"})
_REPEATABLE = CHEAP_OPS | {"load", "iota", "anchor"}
# A reduction, or a function with a long chain of steps, is bound by latency unless several vectors
# go through it together. The more instructions a sweep has, the fewer vectors fit in the registers.
_SHORT_SWEEP, _LONG_SWEEP = 16, 48
_WIDE = 4
# Up to this step, it is quicker to load all that lies between the lanes, and pick them out.
_LONGEST_PICKED_STEP = 4
_IN_VECTORS = (
    _REPEATABLE | SINKS | {"reduce", "div", "sqrt", *vector_math.FUNCTIONS} - {"sin", "cos"}
)
# Hardware stops fetching ahead at the end of each page.
_FETCH_AHEAD_BYTES = 1536
_SCRATCH_MARGIN = 64
# Scratch memory starts with where an anchor's row 0 would be, and how far apart its rows are.
_HEADER_WORDS = 8


class Sweep(NamedTuple):
    before: list[int]  # The values per row that are known before it.
    body: list[int]
    reloaded: list[int]


def plan_sweeps(kernel: LoopKernel) -> tuple[list[Sweep], list[int]]:
    """The sweeps over a row, and the values that are kept between them."""
    instructions = kernel.instructions
    ready: list[int] = []
    for each in instructions:
        ready.append(max((ready[i] for i in each.operands), default=0) + (each.op == "reduce"))
    computed: set[int] = set()
    sweeps, kept = [], []
    for number in range(max(ready) + 1):
        wanted = {
            index
            for index, each in enumerate(instructions)
            if (each.op == "reduce" and ready[index] == number + 1)
            or (each.op in SINKS and not each.per_row and ready[index] == number)
        }
        body, reloaded = [], []
        for index in reversed(range(len(instructions))):
            each = instructions[index]
            if index in wanted and index in computed and each.op not in _REPEATABLE:
                reloaded.append(index)
            elif index in wanted:
                body.append(index)
                wanted.update(i for i in each.operands if not instructions[i].per_row)
        computed.update(body)
        kept += [index for index in reloaded if index not in kept]
        before = [
            index
            for index, each in enumerate(instructions)
            if each.per_row and ready[index] == number and each.op not in {"reduce", *SINKS}
        ]
        sweeps.append(Sweep(before, body[::-1], reloaded))
    return sweeps, kept


def scratch_bytes(kernel: LoopKernel, columns: int) -> int:
    return 8 * (_HEADER_WORDS + len(plan_sweeps(kernel)[1]) * (columns + _SCRATCH_MARGIN))


class _Span(NamedTuple):
    """The columns that one step of a sweep covers."""

    column: Value
    lanes: int
    # In the last step of a row: which lanes are real, and how many.
    mask: Value | None = None
    real_lanes: Value | None = None


class _Emitter:
    def __init__(
        self, code: Code, kernel: LoopKernel, target: Target, arguments: list[Value]
    ) -> None:
        self.code, self.kernel, self.instructions = code, kernel, kernel.instructions
        self.words, self.slots, self.scratch, *self.bounds = arguments
        self.sweeps, self.kept = plan_sweeps(kernel)
        self.lanes = target.vector_bytes // 4
        if all(each.dtype.size == 8 or each.dtype.is_bool for each in self.instructions):
            self.lanes //= 2
        if any(map(self._lanes_may_collide, self.instructions)):
            self.lanes = 1
        self.rank = 1 if kernel.row_axes is None else len(kernel.row_axes) + 2
        self.failed = Variable(code.constant(I1, 0))
        self.per_row: dict[int, Value] = {}
        self.row_starts: dict[int, Value] = {}
        self.column_strides: dict[int, Value] = {}
        self.starts_part: dict[int, Value] = {}
        self.immediates = {
            index: self.words.word(each.detail, register_type(each.dtype))
            for index, each in enumerate(self.instructions)
            if each.op == "immediate"
        }

    def _lanes_may_collide(self, each: Instruction) -> bool:
        """Whether it is a scatter that can send two columns of a row to the same element."""
        if each.op != "store" or each.per_row or len(each.operands) < 2:
            return False
        return not (self.instructions[each.operands[1]].per_row and each.detail.step)

    def emit(self) -> None:
        """Rows may be short, so addresses are worked out once for each run of the last row axis."""
        code, (first_row, end_row, _, _) = self.code, self.bounds
        position = Variable(first_row)
        with code.forever() as leave_if:
            first, end = position.get(), end_row
            if self.kernel.row_axes:
                run = self.kernel.row_axes[-1]
                end = ((first // run + 1) * run).at_most(end_row)
            runs = self._locate_run(first)
            for number in code.range(0, end - first):
                for index, (start, stride) in runs.items():
                    is_address = start.type == PTR
                    kind = memory_type(self.instructions[index].dtype)
                    moved = number * stride
                    self.row_starts[index] = (
                        start.offset(kind, moved) if is_address else start + moved
                    )
                self._locate_parts(first + number)
                self._row()
            position.set(end)
            leave_if(end >= end_row)
        code.give(self.failed.get().convert("zext", "i32"))

    def _row(self) -> None:
        scalar = _Span(self.code.index(0), lanes=1)
        for sweep in self.sweeps:
            for index in sweep.before:
                self.per_row[index] = self._value(index, scalar, self.per_row)
            if sweep.body:
                self._sweep(sweep)
        for index, each in enumerate(self.instructions):
            if each.per_row and each.op in SINKS:
                self._sink(index, scalar, self.per_row)

    def _locate_run(self, row: Value) -> dict[int, tuple[Value, Value]]:
        """For each access, where it starts in this row, and how much further on in the next."""
        indices, rest = [], row
        for extent in reversed(self.kernel.row_axes or ()):
            indices.append(rest % extent)
            rest = rest // extent
        indices = [] if self.kernel.row_axes is None else [rest, *reversed(indices)]
        word, runs = self.words.word, {}
        for index, each in enumerate(self.instructions):
            kind = memory_type(each.dtype)
            if isinstance(each.detail, Access):
                first = each.detail.word
                offset = stride = self.code.index(0)
                for axis, position in enumerate(indices):
                    stride = word(first + 2 + axis)
                    offset += position * stride
                if each.op == "iota":
                    runs[index] = word(first + 1) + offset, stride
                else:
                    runs[index] = self._array(first).offset(kind, offset), stride
                if each.detail.step == STRIDED:
                    self.column_strides[index] = word(first + 1 + self.rank)
            elif each.op == "anchor":
                stride = self.scratch.word(1)
                runs[index] = self.scratch.load(PTR).offset(kind, row * stride), stride
        return runs

    def _locate_parts(self, row: Value) -> None:
        word = self.words.word
        for index, each in enumerate(self.instructions):
            kind = memory_type(each.dtype)
            if each.op == "store_part":
                part = row * word(each.detail + 3) + self.bounds[2] // word(each.detail + 2)
                self.row_starts[index] = self._array(each.detail).offset(kind, part)
            elif each.op == "accumulate":
                first, has_outer = each.detail
                length, shift, parts, columns = (word(first + k) for k in range(2, 6))
                within = row % length if has_outer else row
                part = within >> shift
                self.starts_part[index] = (part << shift).equals(within)
                part = (row // length) * parts + part if has_outer else part
                self.row_starts[index] = self._array(first).offset(kind, part * columns)

    def _array(self, word: int) -> Value:
        return ir.array_address(self.words, self.slots, word)

    def _vectors_at_once(self, sweep: Sweep) -> int:
        body = [self.instructions[index] for index in sweep.body]
        if self.lanes == 1 or len(body) > _LONG_SWEEP or any(map(_goes_lane_by_lane, body)):
            return 1
        waits = sum(each.op == "reduce" or each.op in vector_math.FUNCTIONS for each in body)
        vectors = _WIDE if 0 < waits <= 1 and len(body) <= _SHORT_SWEEP else 2
        if self.kernel.has_long_rows:
            return vectors
        return min(vectors, max(self.kernel.column_multiple // self.lanes, 1))

    def _sweep(self, sweep: Sweep) -> None:
        code, lanes, multiple = self.code, self.lanes, self.kernel.column_multiple
        _, _, first, end = self.bounds
        wide = lanes * self._vectors_at_once(sweep)
        reductions = [index for index in sweep.body if self.instructions[index].op == "reduce"]
        totals = {index: Variable(self._identity(index, wide)) for index in reductions}
        whole_end = end - ((end - first) & (wide - 1))
        for column in code.range(first, whole_end, wide):
            self._step(sweep, _Span(column, wide), totals)
        if multiple % wide:
            totals = {i: Variable(self._folded(i, each.get(), lanes)) for i, each in totals.items()}
            for column in code.range(whole_end, end, lanes):
                count = (end - column).at_most(lanes)
                ragged = (code.first_lanes(count, lanes), count) if multiple % lanes else ()
                self._step(sweep, _Span(column, lanes, *ragged), totals)
        for index, total in totals.items():
            self.per_row[index] = self._folded(index, total.get(), 1)

    def _step(self, sweep: Sweep, span: _Span, totals: dict[int, Variable]) -> None:
        operands = {i for index in sweep.body for i in self.instructions[index].operands}
        values = {
            i: self.per_row[i].splat(span.lanes)
            for i in sorted(operands)
            if self.instructions[i].per_row
        }
        values |= {i: self._read(i, self._kept_at(i, span), span.lanes) for i in sweep.reloaded}
        for index in sweep.body:
            each = self.instructions[index]
            if each.op == "reduce":
                value = values[each.operands[0]]
                if span.mask is not None:
                    value = span.mask.select(value, self._identity(index, span.lanes))
                totals[index].set(self._combine(each, totals[index].get(), value))
            elif each.op not in SINKS:
                values[index] = self._value(index, span, values)
                if index in self.kept:
                    self._kept_at(index, span).store(_to_memory(values[index]))
        # After all loads, since a result may take the place of an operand.
        for index in sweep.body:
            if self.instructions[index].op in SINKS:
                self._sink(index, span, values)

    def _folded(self, index: int, total: Value, lanes: int) -> Value:
        while (half := total.type.lanes // 2) >= lanes:
            halves = (total.shuffle(range(start, start + half)) for start in (0, half))
            total = self._combine(self.instructions[index], *halves)
        return total

    def _identity(self, index: int, lanes: int) -> Value:
        each = self.instructions[index]
        number = scalar_ops.identity_of(each.combine, each.dtype)
        return self.code.constant(register_type(each.dtype).times(lanes), number)

    def _combine(self, each: Instruction, *operands: Value) -> Value:
        return scalar_ops.emit(each.combine, each.dtype, each.dtype, *operands)

    def _kept_at(self, index: int, span: _Span) -> Value:
        start = (self.bounds[3] + _SCRATCH_MARGIN) * self.kept.index(index)
        row = self.scratch.offset(I64, start + _HEADER_WORDS)
        return row.offset(memory_type(self.instructions[index].dtype), span.column)

    def _read(self, index: int, address: Value, lanes: int, mask: Value | None = None) -> Value:
        dtype = self.instructions[index].dtype
        value = address.load(memory_type(dtype).times(lanes), mask)
        return value.differs(0) if dtype.is_bool else value

    def _value(self, index: int, span: _Span, values: dict[int, Value]) -> Value:
        each = self.instructions[index]
        kind = register_type(each.dtype).times(span.lanes)
        match each.op:
            case "literal":
                return self.code.constant(kind, np.frombuffer(each.detail, each.dtype.numpy).item())
            case "immediate":
                return self.immediates[index]
            case "iota":
                stride = self._stride(index)
                start = (self.row_starts[index] + span.column * stride).convert(
                    "trunc", kind.element
                )
                steps = self.code.lane_numbers(kind) * stride.convert("trunc", kind.element).splat(
                    span.lanes
                )
                return start.splat(span.lanes) + steps
            case "load" | "take" | "anchor":
                return self._load(index, span, values)
        operands = [values[i] for i in each.operands]
        return scalar_ops.emit(
            each.op, self.instructions[each.operands[-1]].dtype, each.dtype, *operands
        )

    def _stride(self, index: int) -> Value:
        if index in self.column_strides:
            return self.column_strides[index]
        detail = self.instructions[index].detail
        return self.code.index(detail.step if isinstance(detail, Access) else 1)

    def _addresses(self, index: int, span: _Span, values: dict[int, Value]) -> list[Value]:
        """Where the span's elements are: one address if they are adjacent, else one a lane."""
        each = self.instructions[index]
        kind, start, stride = memory_type(each.dtype), self.row_starts[index], self._stride(index)
        offsets = None
        for operand in each.operands[each.op != "take" :]:
            if self.instructions[operand].per_row:
                start = start.offset(kind, self.per_row[operand])
            else:
                offsets = (
                    values[operand] if span.mask is None else span.mask.select(values[operand], 0)
                )
        if offsets is None and stride.name == "1":
            return [start.offset(kind, span.column)]
        addresses = []
        for lane in range(span.lanes):
            # Lanes past the end repeat the last real one, so as to stay inside the array.
            position = lane if span.real_lanes is None else (span.real_lanes - 1).at_most(lane)
            offset = (span.column + position) * stride
            addresses.append(
                start.offset(kind, offset if offsets is None else offset + offsets.lane(lane))
            )
        return addresses

    def _load(self, index: int, span: _Span, values: dict[int, Value]) -> Value:
        each, addresses = self.instructions[index], self._addresses(index, span, values)
        is_whole = len(addresses) > 1 and span.mask is None
        if (
            is_whole
            and each.op == "load"
            and 1 < (step := each.detail.step) <= _LONGEST_PICKED_STEP
        ):
            between = self._read(index, addresses[0], (span.lanes - 1) * step + 1)
            return between.shuffle(range(0, span.lanes * step, step))
        if len(addresses) == 1:
            is_follower = self.instructions[0].op == "anchor"  # Its anchor has fetched for it.
            if span.lanes > 1 and span.mask is None and not is_follower:
                size = span.lanes * self.instructions[index].dtype.size
                for line in range(0, size, CACHE_LINE):
                    addresses[0].offset(I8, _FETCH_AHEAD_BYTES + line).prefetch()
            return self._read(index, addresses[0], span.lanes, span.mask)
        result = self.code.undefined(
            register_type(self.instructions[index].dtype).times(span.lanes)
        )
        for lane, address in enumerate(addresses):
            result = result.with_lane(lane, self._read(index, address, 1))
        return result

    def _sink(self, index: int, span: _Span, values: dict[int, Value]) -> None:
        each = self.instructions[index]
        value = values[each.operands[0]]
        if each.op == "check":
            bad = value if span.mask is None else value & span.mask
            self.failed.set(self.failed.get() | bad.any())
            return
        if each.op == "store_row":
            row = _woven([_to_memory(values[operand]) for operand in each.operands])
            count = None if span.real_lanes is None else span.real_lanes * len(each.operands)
            mask = None if count is None else self.code.first_lanes(count, row.type.lanes)
            self.row_starts[index].offset(row.type, span.column * len(each.operands)).store(
                row, mask
            )
            return
        if each.combine:
            old = self._load(index, span, values)
            if each.op == "accumulate":
                old = self.starts_part[index].select(self._identity(index, span.lanes), old)
            value = self._combine(each, old, value)
        value = _to_memory(value)
        addresses = self._addresses(index, span, values)
        if len(addresses) == 1:
            addresses[0].store(value, span.mask)
            return
        # Backwards, so that the last real lane overwrites the lanes that repeat its address.
        for lane in reversed(range(span.lanes)):
            addresses[lane].store(value.lane(lane))


def _woven(vectors: list[Value]) -> Value:
    """The first lane of each, then the second, and so on."""
    lanes, count = vectors[0].type.lanes, len(vectors)
    while len(vectors) > 1:
        pairs = itertools.zip_longest(vectors[::2], vectors[1::2])
        vectors = [first.shuffle(range(2 * first.type.lanes), second) for first, second in pairs]
    return vectors[0].shuffle(
        [each * lanes + lane for lane in range(lanes) for each in range(count)]
    )


def _goes_lane_by_lane(each: Instruction) -> bool:
    if each.op in ("load", "store") and not each.per_row:
        return bool(each.detail.step != 1 or len(each.operands) > 1)
    return each.op not in _IN_VECTORS or (each.op == "div" and each.dtype.is_integer)


def _to_memory(value: Value) -> Value:
    return value.convert("zext", I8.element) if value.type.times(1) == Type("i1") else value


def emit_loop(kernel: LoopKernel, target: Target) -> str:
    code = Code()
    with code.function(ir.KERNEL_NAME, ir.KERNEL_PARAMETERS, I32, exported=True) as arguments:
        _Emitter(code, kernel, target, arguments).emit()
    return str(code)
