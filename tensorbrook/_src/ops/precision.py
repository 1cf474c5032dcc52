"""Working in a wider dtype than a kernel's inputs have."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Rule, specialized, with_attributes_of

# How many single-precision numbers may be added one after another before the error matters.
SAFE_RUN = 256


def is_half(dtype: np.dtype[Any]) -> bool:
    """Whether it is float16 or bfloat16."""
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def widen(array: Array) -> Array:
    """A 16-bit float array in float32, and any other as it is."""
    return array.astype(np.float32) if is_half(array.dtype) else array


def widest_dtype(x: Array) -> np.dtype[Any]:
    """What to accumulate a long run in: double precision, or an integer array's own dtype."""
    if x.dtype.kind in "iu":
        return x.dtype
    return np.dtype(np.complex128 if x.dtype.kind == "c" else np.float64)


def _run_widened(kernel: Rule, *arrays: Array, **attrs: Any) -> Any:
    dtype = arrays[0].dtype
    if not is_half(dtype):
        return kernel(*arrays, **attrs)
    result = kernel(*map(widen, arrays), **attrs)
    if isinstance(result, list):
        return [part.astype(dtype) if part.dtype == np.float32 else part for part in result]
    return result.astype(dtype)


def widened(kernel: Rule) -> Rule:
    """Makes a kernel work in float32, and round once, when its first input holds 16-bit floats."""
    wrapper = with_attributes_of(kernel, _run_widened, kernel)
    return specialized(lambda x, *others: None if is_half(x.dtype.numpy) else kernel)(wrapper)


def in_float64(kernel: Rule) -> Rule:
    """Makes a kernel work in float64, and rounds its result to the dtype of its inputs."""

    def run(*inputs: Array) -> Array:
        result = kernel(*(x.astype(np.float64) for x in inputs))
        return np.asarray(result).astype(inputs[0].dtype, copy=False)

    return run
