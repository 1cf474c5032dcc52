"""All ops by name. A family of ops is imported when one of its ops is first asked for."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tensorbrook._src.core.plugins import Registry
from tensorbrook._src.services import Service

if TYPE_CHECKING:
    from tensorbrook._src.core.op import Op

_ROOT = os.path.join(os.path.dirname(__file__), os.pardir, os.pardir, os.pardir)
# Each module in these is a family of ops.
_packages: Service[tuple[str, ...]] = Service("op_packages")
# Of the first package. They are searched first, so that most programs never import the rest.
_COMMON_FAMILIES = ("basic", "arithmetic", "variables")


def _forget(name: str) -> None:
    vars(ops).pop(name, None)


OPS: Registry[Op] = Registry("op", changed=_forget)
_registered = OPS.entries


def register(op: Op) -> None:
    """Adds a built-in op, which stays even if a plug-in that is then refused led to its import."""
    if op.name in _registered:
        raise ValueError(f"An op named {op.name!r} is already registered.")
    _registered[op.name] = op


@functools.cache
def _modules_in(package: str) -> list[str]:
    import pkgutil

    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [f"{package}.{module.name}" for module in found]


def _families() -> Iterator[str]:
    yield from (f"{_packages()[0]}.{family}" for family in _COMMON_FAMILIES)
    for package in _packages():
        yield from _modules_in(package)


@functools.cache
def _source(family: str) -> bytes:
    path = os.path.join(_ROOT, *family.split(".")) + ".py"
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def _likeliest_first(name: str) -> Iterator[str]:
    """Reading a family's text costs far less than importing it."""
    quoted = f'"{name}"'.encode(errors="replace")
    unread = (family for family in _families() if family not in sys.modules)
    yield from (family for family in unread if quoted in _source(family))
    yield from _families()


def find_without_loading_plugins(name: str) -> Op | None:
    if name not in _registered:
        for family in _likeliest_first(name):
            importlib.import_module(family)
            if name in _registered:
                break
    return _registered.get(name)


def find(name: str) -> Op | None:
    return find_without_loading_plugins(name) or OPS.get(name)


def all_ops() -> dict[str, Op]:
    for family in _families():
        importlib.import_module(family)
    return OPS.all()


class _OpsByName:
    """`ops.MatMul` is the op of that name."""

    def __getattr__(self, name: str) -> Op:
        op = None if name.startswith("__") else find(name)
        if op is None:
            raise AttributeError(f"No op named {name!r} is registered.")
        setattr(self, name, op)
        return op


ops = _OpsByName()
