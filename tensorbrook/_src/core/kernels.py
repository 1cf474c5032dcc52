"""Kernels that are registered apart from their ops, by device type and dtype."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tensorbrook._src.core import registry
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.plugins import Registry

if TYPE_CHECKING:
    from tensorbrook._src.core.op import Attrs, Op, Rule


# Grows whenever a kernel comes or goes, for those who remember what a device can run.
changes = 0


def _forget_choices(key: str) -> None:
    global changes
    changes += 1
    op = registry.OPS.entries.get(key.partition(" ")[0])
    if op is not None:
        op.forget_checked_calls()


KERNELS: Registry[Rule] = Registry("kernel", changed=_forget_choices)


def _key(op: Op, device_type: str, dtype: DType | None) -> str:
    return f"{op.name} on {device_type}" + (f" for {dtype.name}" if dtype else "")


def add(op: Op, kernel: Rule, device_type: str, dtypes: Iterable[DType | None]) -> None:
    """Registers a kernel for these dtypes, where None stands for all that have no other."""
    for dtype in dtypes:
        KERNELS.add(_key(op, device_type, dtype), kernel)


def main_dtype(op: Op, attrs: Attrs) -> DType | None:
    """What chooses a kernel: attribute `T` or `dtype`, or else the first input or output."""
    for name in ("T", "dtype"):
        if isinstance(dtype := attrs.get(name), DType):
            return dtype
    arguments = (*op.signature.inputs, *op.signature.outputs)
    return next((dtype for arg in arguments for dtype in arg.dtypes(attrs)), None)


def find(op: Op, device_type: str, attrs: Attrs) -> Rule | None:
    """The kernel for an op with these complete attributes, if the device has one."""
    if entries := KERNELS.entries:
        for dtype in (main_dtype(op, attrs), None):
            if (kernel := entries.get(_key(op, device_type, dtype))) is not None:
                return kernel
    return op.kernel if device_type == "CPU" else None
