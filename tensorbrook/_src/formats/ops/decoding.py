"""Ops that turn strings of bytes into numbers, or into other strings."""

from __future__ import annotations

import base64
import binascii
import functools
import io

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.errors import DataLossError
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import MEMORY_LIMIT, require_memory
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats.compression import WINDOW_BITS, Inflater
from tensorbrook._src.formats.damage import Damage
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import define_string_op, map_items

_RAW_TYPES = "floats | signed | uint8 | uint16"


def _element_count(length: int, dtype: DType) -> int:
    if length % dtype.size:
        raise ValueError(
            f"The length {length} is not a multiple of {dtype.size}, the size of {dtype.name}"
        )
    return length // dtype.size


def _as_numbers(data: bytes, dtype: DType, little_endian: bool) -> Array:
    if dtype is dtypes.bool:
        return np.frombuffer(data, np.uint8).astype(bool)
    numbers = np.frombuffer(data, dtype.numpy)
    return numbers if little_endian else numbers.byteswap()


def _decode_raw(strings: Array, *, out_type: DType, little_endian: bool) -> Array:
    items = strings.ravel().tolist()
    lengths = sorted(set(map(len, items))) or [0]
    if len(lengths) > 1:
        raise ValueError(
            f"All strings must have one length, but there are {lengths[0]} and {lengths[-1]} "
            "bytes. Give `fixed_length` to pad them"
        )
    count = _element_count(lengths[0], out_type)
    return _as_numbers(b"".join(items), out_type, little_endian).reshape(*strings.shape, count)


define_string_op(
    "DecodeRaw",
    "bytes: string -> output: out_type",
    f"out_type: {_RAW_TYPES} | complexes | bool; little_endian: bool = True",
    shape=lambda strings: None if strings.shape is None else (*strings.shape, None),
    kernel=_decode_raw,
)


def _padded_shape(strings: Fact, fixed_length: Fact, *, out_type: DType) -> Shape:
    length = rules.known_scalar(fixed_length, "fixed_length")
    if length is not None and length <= 0:
        raise ValueError(f"`fixed_length` must be positive, but is {length}")
    count = None if length is None else _element_count(length, out_type)
    return None if strings.shape is None else (*strings.shape, count)


def _decode_padded(strings: Array, length: Array, *, out_type: DType, little_endian: bool) -> Array:
    size = int(length)
    require_memory(Fact((strings.size, size), dtypes.uint8))
    data = b"".join([item[:size].ljust(size, b"\0") for item in strings.ravel().tolist()])
    return _as_numbers(data, out_type, little_endian).reshape(*strings.shape, size // out_type.size)


define_string_op(
    "DecodePaddedRaw",
    "input_bytes: string, fixed_length: int32 -> output: out_type",
    f"out_type: {_RAW_TYPES}; little_endian: bool = True",
    shape=_padded_shape,
    constants=["fixed_length"],
    kernel=_decode_padded,
)


def _encode_base64(strings: Array, *, pad: bool) -> Array:
    unwanted = b"" if pad else b"="
    return map_items(lambda data: base64.urlsafe_b64encode(data).rstrip(unwanted), strings)


def _decode_base64(text: bytes) -> bytes:
    if b"+" in text or b"/" in text:
        raise ValueError("Only web-safe base64 is read: put - and _ in place of + and /")
    bare = text if len(text) % 4 else text.removesuffix(b"=").removesuffix(b"=")
    try:
        if b"=" in bare:
            raise binascii.Error("its padding is wrong")
        return base64.b64decode(bare + b"=" * (-len(bare) % 4), b"-_", validate=True)
    except binascii.Error as error:
        raise ValueError(f"{text[:40]!r} is not base64: {error}") from None


define_string_op(
    "EncodeBase64",
    "input: string -> output: string",
    "pad: bool = False",
    shape=rules.same_shape,
    kernel=_encode_base64,
)

define_string_op(
    "DecodeBase64",
    "input: string -> output: string",
    shape=rules.same_shape,
    kernel=lambda texts: map_items(_decode_base64, texts),
)


def _compressed_shape(strings: Fact, *, compression_type: str) -> Shape:
    if compression_type and compression_type not in WINDOW_BITS:
        raise ValueError(f"`compression_type` is {compression_type!r}, not ZLIB, GZIP or empty")
    return strings.shape


def _decompress(kind: str, data: bytes) -> bytes:
    inflater = Inflater(io.BytesIO(data), kind, only_first=kind == "ZLIB")
    parts, room = [], MEMORY_LIMIT // 4
    try:
        while room > 0 and (part := inflater.read(room)):
            parts.append(part)
            room -= len(part)
    except Damage as damage:
        raise DataLossError(None, None, f"Cannot decompress a string: {damage}") from None
    if room <= 0:
        raise MemoryError(f"the {kind} data expands to over a quarter of this machine's memory")
    return b"".join(parts)


def _decode_compressed(strings: Array, *, compression_type: str) -> Array:
    if not compression_type:
        return strings
    return map_items(functools.partial(_decompress, compression_type), strings)


define_string_op(
    "DecodeCompressed",
    "bytes: string -> output: string",
    "compression_type: string = ''",
    shape=_compressed_shape,
    kernel=_decode_compressed,
)
