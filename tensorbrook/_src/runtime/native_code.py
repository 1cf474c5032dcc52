"""Machine code in this process: each kernel is compiled once, and freed with its last user.

LLVM is loaded only to compile what the cache lacks.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import platform
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import llvmlite
import numpy as np

from tensorbrook._src.compiler.cpu.ir import KERNEL_NAME
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.runtime import code_cache
from tensorbrook._src.runtime.object_loader import MappedCode, UnsupportedObjectError

if TYPE_CHECKING:
    from tensorbrook._src.compiler.cpu.steps import Kernel

_LLVM_MODULE = "tensorbrook._src.compiler.cpu.llvm"
_FAST_CALL = 0x80  # METH_FASTCALL
_PROCESSOR_FIELDS = ("vendor_id", "cpu family", "model", "flags")


class Code(Protocol):
    def address(self, symbol: str) -> int: ...

    def keep_forever(self) -> None: ...


_loaded: weakref.WeakValueDictionary[Any, Code] = weakref.WeakValueDictionary()


def _processor() -> object:
    """What tells an x86 processor from others without LLVM; None elsewhere."""
    try:
        with open("/proc/cpuinfo") as file:
            lines = [
                line
                for line in itertools.takewhile(str.strip, file)
                if line.startswith(_PROCESSOR_FIELDS)
            ]
    except OSError:
        return None
    # NumPy asks the processor itself, which under an emulator is not what the kernel describes.
    features = getattr(np._core._multiarray_umath, "__cpu_features__", None)  # type: ignore[attr-defined]
    return (lines, features, platform.machine()) if lines and features else None


@functools.cache
def host() -> Target:
    processor = _processor()
    key = code_cache.key_of(processor=processor, llvm=llvmlite.__version__)
    if processor and (known := code_cache.read(key)):
        return Target(*known.decode().split("\n"))
    from tensorbrook._src.compiler.cpu import llvm

    if processor:
        code_cache.write(key, "\n".join(llvm.host()).encode())
    return llvm.host()


def kernel_source(kernel: Kernel, target: Target) -> str:
    from tensorbrook._src.compiler.cpu.loop_kernel import emit_loop
    from tensorbrook._src.compiler.loops import LoopKernel

    return emit_loop(kernel, target) if isinstance(kernel, LoopKernel) else kernel.source(target)


def _object_code(emit: Callable[[Target], str], target: Target, name: object) -> bytes:
    """An object is kept under its IR, which outlasts most changes to the compiler.

    `name`, with this version of the compiler, decides the IR. So it leads there without emitting.
    """
    version = name and code_cache.package_version()
    short_cut = code_cache.key_of(name=name, target=target, version=version)
    known = code_cache.read(short_cut) if version else None
    if known and (object_code := code_cache.read(known.decode())):
        return object_code
    source = emit(target)
    key = code_cache.key_of(source=source, target=target, llvm=llvmlite.__version__)
    object_code = code_cache.read(key)
    if object_code is None:
        from tensorbrook._src.compiler.cpu import llvm

        object_code = llvm.compile_object(source, target)
        code_cache.write(key, object_code)
    if version:
        code_cache.write(short_cut, key.encode())
    return object_code


def _load(
    emit: Callable[[Target], str], target: Target, symbols: Iterable[str], name: object = None
) -> Code:
    object_code = _object_code(emit, target, name)
    try:
        return MappedCode(object_code)
    except UnsupportedObjectError:
        from tensorbrook._src.compiler.cpu import llvm

        return llvm.LoadedCode(object_code, symbols)


def load_kernel(kernel: Kernel, target: Target) -> Code:
    """With the layouts and vectors of `target`, in code for this machine."""
    code = _loaded.get((kernel, target))
    if code is None:
        name = repr((kernel, target))
        code = _load(lambda _: kernel_source(kernel, target), host(), [KERNEL_NAME], name)
        _loaded[kernel, target] = code
    return code


def load_routine(emit: Callable[[Target], str], parameter_count: int) -> Callable[..., int]:
    """A function of integers, addresses and bytes objects, which releases the GIL."""
    code = _load(emit, host(), [KERNEL_NAME])
    code.keep_forever()
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * parameter_count)
    return signature(code.address(KERNEL_NAME))


def release_compiler() -> None:
    """Frees the memory that LLVM has used since this was last called."""
    if (llvm := sys.modules.get(_LLVM_MODULE)) and hasattr(llvm, "release_memory"):
        llvm.release_memory()


class Executor(NamedTuple):
    """The native entry points. Calling them releases the GIL."""

    run_arrays: Any
    start_pool: Any
    run: int  # Its address, for native callers.


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _builtin(address: int, bound: object) -> Any:
    """A function of Python's, for machine code that takes `bound` and an array of arguments."""
    definition = _MethodDefinition(b"run", address, _FAST_CALL, None)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))  # The function only points to it.
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    new_function = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    return new_function(ctypes.byref(definition), bound, None)


@functools.cache
def executor() -> Executor:
    from tensorbrook._src.compiler.cpu.executor import emit_executor
    from tensorbrook._src.compiler.cpu.python_entry import emit_python_entry

    code = _load(emit_executor, host(), ["start_pool", "run"], "executor")
    entry = _load(emit_python_entry, host(), [KERNEL_NAME], "entry from Python")
    code.keep_forever()
    entry.keep_forever()
    start_pool = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
    run = code.address("run")
    return Executor(
        _builtin(entry.address(KERNEL_NAME), run), start_pool(code.address("start_pool")), run
    )
