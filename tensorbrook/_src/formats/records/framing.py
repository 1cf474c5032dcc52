"""The native routine that finds the whole, undamaged records at the start of a TFRecord block."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tensorbrook._src.compiler.cpu.ir import (
    I8,
    I32,
    I64,
    KERNEL_NAME,
    PTR,
    Code,
    Type,
    Value,
    Variable,
)
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.formats.checksums import MASK_DELTA
from tensorbrook._src.runtime.routines import Routine

HEADER_BYTES, FOOTER_BYTES = 12, 4
_PARAMETERS = {"data": PTR, "size": I64, "bounds": PTR}
# Python takes about this long for a record, which is taken to have this many bytes.
_SECONDS_PER_BYTE = 1e-6 / 500

Step = Callable[[Value, Value], Value]


def _crc_steps(code: Code, target: Target) -> tuple[Step, Step] | None:
    """The processor's instructions that add a word, and a byte, to a CRC-32C."""

    def intrinsic(name: str, state: str, item: str) -> Step:
        def step(crc: Value, value: Value) -> Value:
            crc = crc.convert("zext", state)
            result = code.call_external(crc.type, name, crc, value.convert("zext", item))
            return result.convert("trunc", "i32")

        return step

    if target.is_x86 and target.has("crc32"):
        name = "llvm.x86.sse42.crc32"
        return intrinsic(f"{name}.64.64", "i64", "i64"), intrinsic(f"{name}.32.8", "i32", "i8")
    if target.is_arm and target.has("crc"):
        name = "llvm.aarch64.crc32c"
        return intrinsic(f"{name}x", "i32", "i64"), intrinsic(f"{name}b", "i32", "i32")
    return None


def _emit_walk(
    code: Code, steps: tuple[Step, Step], data: Value, size: Value, bounds: Value
) -> Value:
    def read(position: Value, kind: Type) -> Value:
        return code.emit(kind, f"load {kind}, {data.offset(I8, position)}, align 1")

    def is_damaged(start: Value, end: Value) -> Value:
        """Whether these bytes differ from the checksum that follows them."""
        crc, words_end = Variable(code.constant(I32, -1)), end - (end - start) % 8
        for position in code.range(start, words_end, 8):
            crc.set(steps[0](crc.get(), read(position, I64)))
        for position in code.range(words_end, end):
            crc.set(steps[1](crc.get(), read(position, I8)))
        final = ~crc.get()
        return (final.intrinsic("fshr", final, 15) + MASK_DELTA).differs(read(end, I32))

    count, position = Variable(code.index(0)), Variable(code.index(0))
    with code.forever() as leave_if:
        header = position.get()
        start = header + HEADER_BYTES
        room = size - start - FOOTER_BYTES
        leave_if(room < 0)
        length = read(header, I64)
        leave_if(length.compare("ugt", room))
        leave_if(is_damaged(header, header + 8))
        end = start + length
        leave_if(is_damaged(start, end))
        bounds.offset(I64, count.get() * 2).store(start)
        bounds.offset(I64, count.get() * 2 + 1).store(end)
        count.set(count.get() + 1)
        position.set(end + FOOTER_BYTES)
    return count.get()


def emit(target: Target) -> str:
    """It writes each record's start and end, and counts them. Without CRC instructions: none."""
    code = Code()
    with code.function(KERNEL_NAME, list(_PARAMETERS.values()), I64, exported=True) as arguments:
        steps = _crc_steps(code, target)
        code.give(_emit_walk(code, steps, *arguments) if steps else code.index(0))
    return str(code)


_WALK = Routine(emit, len(_PARAMETERS))


def leading_records(data: bytes) -> tuple[list[bytes], int] | None:
    """The good records and the bytes that they take, or None if Python should look."""
    walk = _WALK.if_worthwhile(len(data) * _SECONDS_PER_BYTE)
    if walk is None:
        return None
    bounds = np.empty((len(data) // (HEADER_BYTES + FOOTER_BYTES), 2), np.int64)
    count = walk(data, len(data), bounds.ctypes.data)
    if not count:
        return None
    starts, ends = bounds[:count].T.tolist()
    records = [data[start:end] for start, end in zip(starts, ends, strict=True)]
    return records, ends[-1] + FOOTER_BYTES
