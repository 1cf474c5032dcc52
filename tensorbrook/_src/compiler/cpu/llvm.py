"""All use of LLVM: turning IR into object code, and loading object code into the process."""

from __future__ import annotations

import contextlib
import functools
import itertools
import mmap
import os
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from llvmlite import binding

from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.core import c_library

# A fork while another thread is inside LLVM would leave its locks held for ever in the child.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
_library_numbers = itertools.count()
_has_been_used = True
# A mapping of LLVM's library that is read-only, and none of whose pages the loader has changed.
_CLEAN_MAPPING = re.compile(
    r"^(\w+)-(\w+) r-.p .*/lib(?:llvmlite|LLVM).*\n(?:(?!Anonymous:).*\n)+Anonymous: +0 kB", re.M
)


@functools.cache
def host() -> Target:
    with _lock:
        features = binding.get_host_cpu_features().flatten()
        return Target(binding.get_process_triple(), binding.get_host_cpu_name(), features)


@functools.cache
def _machine(target: Target) -> Any:
    if target.triple == host().triple:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
    else:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    release_memory()  # Opening the library has touched the code of every target.
    return binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, reloc="pic", codemodel="small"
    )


@functools.cache
def _pass_builder(target: Target) -> Any:
    return binding.create_pass_builder(_machine(target), binding.PipelineTuningOptions())


@contextlib.contextmanager
def _prepared(source: str, target: Target, library: bytes | None = None) -> Iterator[Any]:
    """The IR is already as we want it, so LLVM only assigns registers and picks instructions."""
    global _has_been_used
    with (
        _lock,
        binding.create_context() as context,
        binding.parse_assembly(source, context) as module,
    ):
        machine, _has_been_used = _machine(target), True
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        with binding.create_new_module_pass_manager() as passes:
            if library is not None:
                _link_in(module, binding.parse_bitcode(library, context))
                passes.add_global_dead_code_eliminate_pass()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.run(module, _pass_builder(target))
        yield module


def _link_in(module: Any, library: Any) -> None:
    """What comes from the library is private, so that what is not called can be dropped."""
    own = {function.name for function in module.functions if not function.is_declaration}
    library.triple, library.data_layout = module.triple, module.data_layout
    module.link_in(library)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in own:
            value.linkage = "internal"


def compile_object(source: str, target: Target) -> bytes:
    with _prepared(source, target) as module:
        return _machine(target).emit_object(module)  # type: ignore[no-any-return]


def compile_assembly(source: str, target: Target, library: bytes | None) -> str:
    """`library` is bitcode that defines the functions which `source` calls."""
    with _prepared(source, target, library) as module:
        return _machine(target).emit_assembly(module)  # type: ignore[no-any-return]


@functools.cache
def _clean_mappings() -> list[tuple[int, int]]:
    with open("/proc/self/smaps", errors="replace") as file:
        found = _CLEAN_MAPPING.findall(file.read())
    return [(int(start, 16), int(end, 16)) for start, end in found]


def release_memory() -> None:
    """Gives back the 60 MB of its library that compiling has touched, and the heap it has freed."""
    global _has_been_used
    if _has_been_used:
        _has_been_used = False
        with contextlib.suppress(OSError):
            for start, end in _clean_mappings():
                c_library.call("madvise", start, end - start, mmap.MADV_DONTNEED)
            c_library.call("malloc_trim", 0)


@functools.cache
def _linker() -> Any:
    _machine(host())
    return binding.create_lljit_compiler(use_jit_link=True)


class LoadedCode:
    """Object code in memory, until this is collected."""

    _tracker: Any = None

    def __init__(self, object_code: bytes, symbols: Iterable[str]) -> None:
        with _lock:
            builder = binding.JITLibraryBuilder().add_object_img(object_code).add_current_process()
            for symbol in symbols:
                builder.export_symbol(symbol)
            self._tracker = builder.link(_linker(), f"code{next(_library_numbers)}")

    def address(self, symbol: str) -> int:
        return self._tracker[symbol]  # type: ignore[no-any-return]

    def keep_forever(self) -> None:
        """For code that threads are still running when the process exits."""
        self._tracker.detach()

    def __del__(self, lock: Any = _lock) -> None:
        with lock:
            self._tracker = None
