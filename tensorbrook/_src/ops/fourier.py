"""Discrete Fourier transforms, over the last one to three axes or over any."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims, rank_of, static_value
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.decompositions import complex_type

_SUFFIXES = {1: "", 2: "2D", 3: "3D"}


def last_axes(count: int) -> list[int]:
    return list(range(-count, 0))


def resized(x: Tensor, axis: int, length: Any, padding: Any = 0) -> Tensor:
    """`x` cut short, or padded at its end, to `length` along an axis."""
    have, shape = building.extent(x, axis), dims(x)
    is_static = isinstance(have, int) and isinstance(length, int)
    if not is_static or have > length:
        key = [slice(None)] * (axis if axis >= 0 else -axis - 1)
        x = x[(*key, slice(length)) if axis >= 0 else (..., slice(length), *key)]
    if not is_static or have < length:
        rank = building.rank(x)
        amount = ops.Pack([0, ops.Maximum(length - have, 0)])
        paddings = ops.OneHot(axis % rank, rank, 1, 0)[:, None] * amount
        x = ops.PadV2(x, paddings, convert(padding, x.dtype))
    if shape is not None:
        known = length if isinstance(length, int) else None
        x.set_shape(rules.replace_extent(shape, axis % len(shape), known))
    return x


def _half_spectrum(lengths: Sequence[Any]) -> list[Any]:
    """The extents of a real signal's spectrum, which omits the mirrored half of its last axis."""
    *outer, last = lengths
    return [*outer, last if last is None or (isinstance(last, int) and not last) else last // 2 + 1]


def transform(kind: str, x: Tensor, axes: Sequence[int], lengths: Sequence[Any]) -> Tensor:
    """A transform whose signal has `lengths` along `axes`. `x` is cut or padded to fit."""
    for axis, length in zip(
        axes, _half_spectrum(lengths) if kind == "IRFFT" else lengths, strict=True
    ):
        x = resized(x, axis, length)
    attrs = {"RFFT": {"Tcomplex": complex_type(x.dtype)}, "IRFFT": {"Treal": x.dtype.real_dtype}}
    rank = rank_of(x)
    from_end = [axis - rank if rank and axis >= 0 else axis for axis in axes]
    if len(axes) in _SUFFIXES and from_end == last_axes(len(axes)):
        name, inputs = kind + _SUFFIXES[len(axes)], [x, lengths] if kind in attrs else [x]
    else:
        name, inputs = kind + "ND", [x, lengths, axes]
    return getattr(ops, name)(*inputs, **attrs.get(kind, {}))  # type: ignore[no-any-return]


def _transformed_shape(kind: str, x: Fact, axes: Sequence[int], lengths: Sequence[Any]) -> Shape:
    if any(length is not None and length < 0 for length in lengths):
        raise ValueError(f"`fft_length` is {format_shape(tuple(lengths))}, but must be >= 0")
    rules.require_min_rank(x, len(axes), "input")
    if x.shape is None:
        return None
    axes = [rules.normalize_axis(axis, len(x.shape), "axes") for axis in axes]
    if len(set(axes)) != len(axes):
        raise ValueError(f"`axes` is {axes}, which names an axis twice")
    needed = _half_spectrum(lengths) if kind == "IRFFT" else lengths
    made = _half_spectrum(lengths) if kind == "RFFT" else lengths
    shape = list(x.shape)
    for axis, least, extent in zip(axes, needed, made, strict=True):
        if least is not None and 0 < (shape[axis] or 0) < least:
            raise ValueError(
                f"Input dimension {axis} must have length of at least {least}, but is {shape[axis]}"
            )
        shape[axis] = extent
    return tuple(shape)


def _compute(kind: str, x: Array, axes: list[int], lengths: Sequence[int], dtype: DType) -> Array:
    if not x.size or 0 in lengths:
        shape: Any = _transformed_shape(kind, Fact(x.shape), axes, lengths)
        return np.zeros(shape, dtype.numpy)
    result: Array = getattr(np.fft, f"{kind.lower()}n")(x, lengths, axes)
    return result.astype(dtype.numpy, copy=False)


def _gradient(kind: str, call: Call, grad: Tensor, axes: Sequence[int]) -> list[Tensor | None]:
    """The adjoint of a transform is its inverse, scaled."""
    x = call.inputs[0]
    lengths = [building.extent(grad, axis) for axis in axes]
    if kind == "RFFT":
        lengths[-1] = building.index_value(call.inputs[1][-1])
    size = building.cast(convert(math.prod(lengths)), grad.dtype)
    if kind == "IRFFT":
        # All but the constant and the highest frequency also stand for their mirror images.
        frequencies = ops.Range(0, _half_spectrum(lengths)[-1], 1)
        counts = ops.SelectV2((frequencies > 0) & (2 * frequencies < lengths[-1]), 2, 1)
        trailing = (-1 - axes[-1]) % building.rank(x)
        counts = ops.Reshape(counts, building.joined([-1], ops.Fill([trailing], 1)))
        result = transform("RFFT", grad / size, axes, lengths) * building.cast(counts, x.dtype)
    elif kind == "IFFT":
        result = transform("FFT", grad / size, axes, lengths)
    else:
        result = building.cast(transform("IFFT", grad * size, axes, lengths), x.dtype)
    for axis in axes:
        result = resized(result, axis, building.extent(x, axis))
    return [result, *[None] * (len(call.inputs) - 1)]


def _define_transform(kind: str, rank: int | None) -> None:
    """Defines a transform over the last `rank` axes or, for None, over those of an input."""

    def infer(x: Fact, fft_length: Fact | None = None, axes: Fact | None = None) -> Shape:
        if fft_length is None:
            rules.require_min_rank(x, rank or 0, "input")
            return x.shape
        chosen = last_axes(rank or 0) if axes is None else rules.known_vector(axes, "axes")
        if chosen is None or None in chosen:
            return rules.unknown_dims(x.rank)
        if not chosen:
            raise ValueError("`axes` must not be empty")
        lengths: Any = rules.known_vector(fft_length, "fft_length", len(chosen))
        return _transformed_shape(kind, x, [axis or 0 for axis in chosen], lengths)

    def kernel(x: Array, *layout: Array, Tcomplex: DType, Treal: DType | None = None) -> Array:
        axes = last_axes(rank) if rank else layout[1].tolist()
        lengths = layout[0].tolist() if layout else [x.shape[axis] for axis in axes]
        return _compute(kind, x, axes, lengths, Treal if Treal and kind == "IRFFT" else Tcomplex)

    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        if rank:
            return _gradient(kind, call, grad, last_axes(rank))
        if (axes := static_value(call.inputs[2])) is None:
            raise LookupError(f"The gradient of {call.type} needs constant `axes`.")
        return _gradient(kind, call, grad, axes.tolist())

    is_real = kind.endswith("RFFT")
    inputs = ["fft_length", "axes"][: 2 if rank is None else is_real]
    source, result = ("Treal" if kind == name else "Tcomplex" for name in ("RFFT", "IRFFT"))
    define(
        kind + ("ND" if rank is None else _SUFFIXES[rank]),
        f"input: {source}{''.join(f', {name}: int32' for name in inputs)} -> output: {result}",
        "Treal: float32 | float64 = float32; " * is_real + "Tcomplex: complexes = complex64",
        shape=infer,
        constants=inputs,
        kernel=kernel,
        gradient=gradient,
    )


for _kind in ("FFT", "IFFT", "RFFT", "IRFFT"):
    for _rank in (*_SUFFIXES, None):
        _define_transform(_kind, _rank)
