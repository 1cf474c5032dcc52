"""Machine code in this process: each kernel is compiled once, and freed with its last user."""

from __future__ import annotations

import ctypes
import functools
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cpu.executor import emit_executor
from tensorbrook._src.compiler.cpu.ir import KERNEL_NAME
from tensorbrook._src.compiler.cpu.loop_kernel import emit_loop
from tensorbrook._src.compiler.cpu.steps import Kernel
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.loops import LoopKernel
from tensorbrook._src.runtime import code_cache

_loaded: weakref.WeakValueDictionary[Any, llvm.LoadedCode] = weakref.WeakValueDictionary()


def kernel_source(kernel: Kernel, target: Target) -> str:
    return emit_loop(kernel, target) if isinstance(kernel, LoopKernel) else kernel.source(target)


def _load(source: str, target: Target, symbols: Iterable[str]) -> llvm.LoadedCode:
    # The source is in the key, so no change to the compiler can meet stale code.
    key = code_cache.key_of(source=source, target=target, llvm=llvm.VERSION)
    object_code = code_cache.read(key)
    if object_code is None:
        object_code = llvm.compile_object(source, target)
        code_cache.write(key, object_code)
    return llvm.LoadedCode(object_code, symbols)


def load_kernel(kernel: Kernel, target: Target) -> llvm.LoadedCode:
    code = _loaded.get((kernel, target))
    if code is None:
        code = _load(kernel_source(kernel, target), target, [KERNEL_NAME])
        _loaded[kernel, target] = code
    return code


def load_routine(emit: Callable[[Target], str], parameter_count: int) -> Callable[..., int]:
    """A function of integers, addresses and bytes objects, which releases the GIL."""
    code = _load(emit(llvm.host()), llvm.host(), [KERNEL_NAME])
    code.keep_forever()
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * parameter_count)
    return signature(code.address(KERNEL_NAME))


class Executor(NamedTuple):
    """The native entry points. Calling them releases the GIL."""

    run_arrays: Any
    start_pool: Any
    run: int  # Its address, for native callers.


@functools.cache
def executor() -> Executor:
    code = _load(emit_executor(llvm.host()), llvm.host(), Executor._fields)
    code.keep_forever()
    pointer, word = ctypes.c_void_p, ctypes.c_int64
    run_arrays = ctypes.CFUNCTYPE(word, pointer, ctypes.py_object, word, pointer, word)
    start_pool = ctypes.CFUNCTYPE(None, pointer, word)
    return Executor(
        run_arrays(code.address("run_arrays")),
        start_pool(code.address("start_pool")),
        code.address("run"),
    )
