"""The native routine that finds the wanted features in a batch of Example records.

It takes the encoding that every writer of protobuf produces, and returns 0 at anything else,
damage included. Each length is checked against the message around it before a byte is read.

Its first pass fills a table with, for each key and record, the number of values and where their
list lies. The caller then makes room, and the second pass writes the values of one key after
another: floats, integers, or the start and end of each string.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.cpu.ir import I8, I32, I64, KERNEL_NAME, PTR, Code, Value, Variable
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.core.facts import Array

# A Feature's field for each kind of list, and the bytes that the second pass writes for a value.
BYTES, FLOATS, INTEGERS = 1, 2, 3
ITEM_BYTES = {BYTES: 16, FLOATS: 4, INTEGERS: 8}
# The planes of the table, each of keys by records. A list that is missing starts at zero.
COUNTS, STARTS, ENDS = range(3)
# The table ends in these words for each key.
TOTAL, ABSENCES = range(2)
PARAMETERS = {"data": PTR, "lengths": PTR, "rows": I64, "index": PTR, "table": PTR, "values": PTR}

_HASH_FACTOR = 0x01000193
_LENGTH_BITS, _INTEGER_BITS = 35, 70
# An index is the number of keys, a mask, the words of each key, the hash slots and the keys' text.
_KIND, _TEXT, _TEXT_LENGTH = _KEY_WORDS = range(3)
_HEAD = 2


def make_index(keys: Sequence[bytes], kinds: Sequence[int]) -> bytes:
    """A hash table of distinct keys, in which a slot holds a key's number or -1."""
    slots = [-1] * (4 << len(keys).bit_length())
    mask = len(slots) - 1
    words: list[int] = []
    text_start = 8 * (_HEAD + len(_KEY_WORDS) * len(keys) + len(slots))
    for number, (key, kind) in enumerate(zip(keys, kinds, strict=True)):
        slot = 0
        for byte in key:
            slot = (slot + byte) * _HASH_FACTOR & mask
        while slots[slot] >= 0:
            slot = (slot + 1) & mask
        slots[slot] = number
        words += kind, text_start, len(key)
        text_start += len(key)
    numbers: Array = np.array([len(keys), mask, *words, *slots], np.int64)
    return numbers.tobytes() + b"".join(keys)


class _Scanner:
    def __init__(self, code: Code, arguments: Sequence[Value]) -> None:
        self.code = code
        self.data, self.lengths, self.rows, self.index, self.table, self.values = arguments
        self.key_count = self.index.word(0)
        self.position = self._variable(0)

    def _variable(self, initial: Any) -> Variable:
        return Variable(self.code.index(initial))

    def _refuse_if(self, condition: Value) -> None:
        with self.code.when(condition):
            self.code.give(self.code.index(0))

    def _byte_at(self, position: Value) -> Value:
        return self.data.offset(I8, position).load(I8).convert("zext", "i64")

    def _next_byte(self, end: Value) -> Value:
        position = self.position.get()
        self._refuse_if(position >= end)
        self.position.set(position + 1)
        return self._byte_at(position)

    def _varint(self, end: Value, most_bits: int) -> Value:
        number, shift = self._variable(0), self._variable(0)
        with self.code.forever() as leave_if:
            byte = self._next_byte(end)
            number.set(number.get() | (byte & 0x7F) << shift.get())
            leave_if(byte < 0x80)
            shift.set(shift.get() + 7)
            self._refuse_if(shift.get() >= most_bits)
        return number.get()

    def _enter(self, field: Any, end: Value) -> Value:
        """Moves to the start of the content of a field that has a length, and gives its end."""
        self._refuse_if(self._next_byte(end).differs(field * 8 + 2))
        length = self._varint(end, _LENGTH_BITS)
        inner_end = self.position.get() + length
        self._refuse_if(inner_end > end)
        return inner_end

    @contextlib.contextmanager
    def _until(self, end: Value) -> Iterator[None]:
        with self.code.forever() as leave_if:
            leave_if(self.position.get() >= end)
            yield

    @contextlib.contextmanager
    def _each_field(self, end: Value) -> Iterator[tuple[Value, Value]]:
        """The start and the end of each field of a message whose only field is number 1."""
        with self._until(end):
            inner_end = self._enter(1, end)
            yield self.position.get(), inner_end
            self.position.set(inner_end)

    def _about(self, key: Value, word: int) -> Value:
        return self.index.word(key * len(_KEY_WORDS) + (_HEAD + word))

    def _cell(self, plane: int, key: Value, row: Value) -> Value:
        return self.table.offset(I64, (self.key_count * plane + key) * self.rows + row)

    def _add(self, word: int, key: Value, amount: Value) -> None:
        place = self.table.offset(I64, self.key_count * (self.rows * (ENDS + 1) + word) + key)
        place.store(place.load(I64) + amount)

    def _find_key(self, start: Value, end: Value) -> Value:
        """The number of the key with these bytes, or -1."""
        code, slot, key = self.code, self._variable(0), self._variable(0)
        for position in code.range(start, end):
            slot.set((slot.get() + self._byte_at(position)) * _HASH_FACTOR)
        slots = self.index.offset(I64, self.key_count * len(_KEY_WORDS) + _HEAD)
        with code.forever() as leave_if:
            key.set(slots.word(slot.get() & self.index.word(1)))
            leave_if(key.get() < 0)
            with code.when(self._about(key.get(), _TEXT_LENGTH).equals(end - start)):
                text = self.index.offset(I8, self._about(key.get(), _TEXT))
                found = self.data.offset(I8, start)
                leave_if(code.call_external(I32, "memcmp", text, found, end - start).equals(0))
            slot.set(slot.get() + 1)
        return key.get()

    def _locate_entry(self, row: Value, end: Value) -> None:
        key_end = self._enter(1, end)
        key = self._find_key(self.position.get(), key_end)
        self.position.set(key_end)
        self._refuse_if(self._enter(2, end).differs(end))
        with self.code.when(key >= 0):
            start = self._variable(0)
            with self.code.when(self.position.get() < end):
                self._refuse_if(self._enter(self._about(key, _KIND), end).differs(end))
                start.set(self.position.get())
            # Of two entries with one key, the later stays.
            self._cell(STARTS, key, row).store(start.get())
            self._cell(ENDS, key, row).store(start.get().equals(0).select(0, end))

    def locate(self) -> None:
        for row in self.code.range(0, self.rows):
            record_end = self.position.get() + self.lengths.word(row)
            with (
                self._each_field(record_end) as (_, features_end),
                self._each_field(features_end) as (_, entry_end),
            ):
                self._locate_entry(row, entry_end)

    def _open_list(self, key: Value, row: Value) -> Value:
        self.position.set(self._cell(STARTS, key, row).load(I64))
        return self._cell(ENDS, key, row).load(I64)

    def count(self, key: Value, row: Value) -> None:
        code, kind, count = self.code, self._about(key, _KIND), self._variable(0)
        list_end = self._open_list(key, row)
        self._add(ABSENCES, key, list_end.equals(0).convert("zext", "i64"))
        with self._each_field(list_end) as (start, end):
            with code.when(kind.equals(BYTES)):
                count.set(count.get() + 1)
            with code.when(kind.equals(FLOATS)):
                self._refuse_if(((end - start) % 4).differs(0))
                count.set(count.get() + (end - start) // 4)
            with code.when(kind.equals(INTEGERS)):
                # Only the last byte of an integer has its high bit clear.
                for position in code.range(start, end):
                    count.set(count.get() + 1 - (self._byte_at(position) >> 7))
        self._cell(COUNTS, key, row).store(count.get())
        self._add(TOTAL, key, count.get())

    def write(self, key: Value, row: Value, output: Variable) -> None:
        code, kind = self.code, self._about(key, _KIND)

        def put(word: Value) -> None:
            code.line(f"store {word}, {output.get()}, align 4")
            output.set(output.get().offset(I64, 1))

        with self._each_field(self._open_list(key, row)) as (start, end):
            with code.when(kind.equals(BYTES)):
                put(start)
                put(end)
            with code.when(kind.equals(FLOATS)):
                source = self.data.offset(I8, start)
                code.call_external(PTR, "memcpy", output.get(), source, end - start)
                output.set(output.get().offset(I8, end - start))
            with code.when(kind.equals(INTEGERS)), self._until(end):
                put(self._varint(end, _INTEGER_BITS))


def emit(target: Target) -> str:
    """The first pass runs if `values` is null, on a table of zeros."""
    code = Code()
    with code.function(KERNEL_NAME, list(PARAMETERS.values()), I64, exported=True) as arguments:
        scanner = _Scanner(code, arguments)
        output = Variable(scanner.values)
        with code.when(scanner.values.equals(None)):
            scanner.locate()
            for key in code.range(0, scanner.key_count):
                for row in code.range(0, scanner.rows):
                    scanner.count(key, row)
        with code.when(scanner.values.differs(None)):
            for key in code.range(0, scanner.key_count):
                for row in code.range(0, scanner.rows):
                    scanner.write(key, row, output)
        code.give(code.index(1))
    return str(code)
