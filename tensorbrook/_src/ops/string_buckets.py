"""Hashing strings into buckets, and fingerprints of any tensor."""

from __future__ import annotations

import math

import numpy as np

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import define_string_op, vector
from tensorbrook._src.ops.string_hashes import Hash, fingerprint64, murmur64, siphash


def _buckets(hash_function: Hash, x: Array, count: int) -> Array:
    return np.asarray(hash_function.of_each(x) % count, np.int64)


define_string_op(
    "StringToHashBucket",
    "string_tensor: string -> output: int64",
    "num_buckets: int >= 1",
    shape=rules.same_shape,
    kernel=lambda x, *, num_buckets: _buckets(murmur64, x, num_buckets),
)

define_string_op(
    "StringToHashBucketFast",
    "input: string -> output: int64",
    "num_buckets: int >= 1",
    shape=rules.same_shape,
    kernel=lambda x, *, num_buckets: _buckets(fingerprint64, x, num_buckets),
)


def _strong_shape(x: Fact, *, key: tuple[int, ...]) -> Shape:
    if len(key) != 2:
        raise ValueError(f"`key` must hold two integers, but is {list(key)}")
    return x.shape


define_string_op(
    "StringToHashBucketStrong",
    "input: string -> output: int64",
    "num_buckets: int >= 1; key: list(int)",
    shape=_strong_shape,
    kernel=lambda x, *, num_buckets, key: _buckets(siphash(key), x, num_buckets),
)


def _fingerprint_shape(data: Fact, method: Fact) -> Shape:
    rules.require_min_rank(data, 1, "data")
    rules.with_rank(method, 0, "method")
    if method.scalar() not in (None, b"farmhash64"):
        raise ValueError(f"`method` is {method.scalar()!r}, but only 'farmhash64' exists")
    return data.shape[0] if data.shape else None, 8


def _fingerprint(data: Array, method: Array) -> Array:
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if data.dtype == object:
        rows = fingerprint64.of_each(rows).astype("<u8")
    if data.dtype != object or rows.shape[1] != 1:
        rows = fingerprint64.of_each(vector(row.tobytes() for row in rows)).astype("<u8")
    return rows.view(np.uint8).reshape(len(data), 8)


define_string_op(
    "Fingerprint",
    "data: T, method: string -> fingerprint: uint8",
    "T: type",
    shape=_fingerprint_shape,
    constants=["method"],
    kernel=_fingerprint,
)
