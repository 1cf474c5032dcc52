"""What the built library runs once it has started Python."""

from __future__ import annotations

import importlib
from typing import Any

from tensorbrook._src.capi import boundary
from tensorbrook._src.capi.declarations import PREFIX
from tensorbrook._src.version import __version__

_MODULES = """
    attribute_getters attribute_setters building checkpoints contexts eager_ops functions gradients
    graph_queries importing loops plugins sessions tensor_handles
"""


def load_functions() -> None:
    for module in _MODULES.split():
        importlib.import_module(f"{__package__}.{module}")


def install(ffi: Any, lib: Any, built_by: str) -> None:
    if built_by != __version__:
        raise ImportError(f"tensorbrook {built_by} built this library, but {__version__} is here.")
    boundary.c.ffi, boundary.c.lib = ffi, lib
    load_functions()
    for symbol in dir(lib):
        if symbol.startswith(PREFIX):
            signature = ffi.typeof(getattr(lib, symbol))
            ffi.def_extern(symbol)(boundary.entry_point(symbol.removeprefix(PREFIX), signature))
