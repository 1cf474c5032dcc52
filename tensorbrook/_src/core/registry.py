"""All ops by name. A family of ops is imported when one of its ops is first asked for."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorbrook._src.core.op import Op

_FAMILIES = "tensorbrook._src.ops"
# Searched first, so that most programs never import the rest.
_COMMON_FAMILIES = ("basic", "arithmetic", "variables")

_registered: dict[str, Op] = {}


def register(op: Op) -> None:
    if op.name in _registered:
        raise ValueError(f"An op named {op.name!r} is already registered.")
    _registered[op.name] = op


def _families() -> Iterator[str]:
    yield from _COMMON_FAMILIES
    import pkgutil

    for module in pkgutil.iter_modules(importlib.import_module(_FAMILIES).__path__):
        yield module.name


def find(name: str) -> Op | None:
    if name not in _registered:
        for family in _families():
            importlib.import_module(f"{_FAMILIES}.{family}")
            if name in _registered:
                break
    return _registered.get(name)


def all_ops() -> dict[str, Op]:
    for family in _families():
        importlib.import_module(f"{_FAMILIES}.{family}")
    return dict(_registered)


class _OpsByName:
    """`ops.MatMul` is the op of that name."""

    def __getattr__(self, name: str) -> Op:
        op = None if name.startswith("__") else find(name)
        if op is None:
            raise AttributeError(f"No op named {name!r} is registered.")
        setattr(self, name, op)
        return op


ops = _OpsByName()
