"""The few calls of the C library that Python does not offer. They release the GIL."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

_PARAMETERS = {"p": ctypes.c_void_p, "n": ctypes.c_ssize_t, "i": ctypes.c_int}
# A letter for each parameter, and then for the result.
_SIGNATURES = {
    "madvise": "pnii",
    "malloc_trim": "ni",
    "mallopt": "iii",
    "mmap": "pniiinn",
    "mprotect": "pnii",
    "mremap": "pnnipn",
    "munmap": "pni",
}


@functools.cache
def address_of(name: str) -> int | None:
    """Of a function in the process, if it has one of that name."""
    function = getattr(ctypes.CDLL(None), name, None) if os.name == "posix" else None
    return None if function is None else ctypes.cast(function, ctypes.c_void_p).value


@functools.cache
def _function(name: str, address: int) -> Any:
    *parameters, result = map(_PARAMETERS.__getitem__, _SIGNATURES[name])
    return ctypes.CFUNCTYPE(result, *parameters, use_errno=True)(address)


def call(name: str, *arguments: int | None) -> int:
    """Raises OSError if the call fails, or if this system lacks it."""
    address = address_of(name)
    if address is None:
        raise OSError(f"The C library has no {name}")
    result: int = _function(name, address)(*arguments)
    if result == -1:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def memory_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")
