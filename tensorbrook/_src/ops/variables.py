"""A variable's storage, and the ops that read and write all of it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, HandleData, Opaque
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops import building


def _references(array: Any) -> int:
    return sys.getrefcount(array)


def _count_for_sole_owner() -> int:
    array = np.empty(0)
    return _references(array)


_SOLE_OWNER = _count_for_sole_owner()


class VariableCell(Opaque):
    """The current value of a variable.

    Reads share the array and take no lock. So a writer that wants to change it in place holds
    `lock` and `take`s the array out; readers who find it gone wait for the lock.
    """

    __slots__ = ("array", "handle_data", "lock")
    handle_data: HandleData

    def __init__(self, array: Array | None, shape: Shape, dtype: DType) -> None:
        self.array = array
        self.handle_data = HandleData(shape, dtype)
        self.lock = threading.RLock()

    def read(self) -> Array:
        array = self.array
        if array is None:
            with self.lock:
                array = self.array
            if array is None:
                raise errors.FailedPreconditionError(None, None, "The variable has no value yet")
        return array

    def write(self, array: Array) -> None:
        with self.lock:
            self.array = array

    def take(self) -> Array:
        """Removes the value, as a row-major array that nothing else can see.

        This alone decides whether an update is in place: the array is copied if any tensor or view
        shares it. The caller holds `lock`, and sets `array` again before it lets go.
        """
        array = self.read()
        self.array = None
        if array.base is None and _references(array) == _SOLE_OWNER and array.flags.carray:
            return array
        try:
            return array.copy()
        except BaseException:
            self.array = array
            raise


def contents(resource: Fact, dtype: DType | None = None) -> Shape:
    """The static shape of a variable's value, which must be of `dtype`."""
    if resource.handle is None:
        return None
    if dtype is not None and resource.handle.dtype is not dtype:
        raise TypeError(f"The variable holds {resource.handle.dtype.name}, not {dtype.name}")
    return resource.handle.shape


define(
    "ReadVariableOp",
    "resource: resource -> value: dtype",
    "dtype: type",
    shape=lambda resource, *, dtype: contents(resource, dtype),
    kernel=VariableCell.read,
    gradient=building.passthrough_gradient,
    sparse_gradients=True,
    effect=Effect.READS,
)

define(
    "VariableShape",
    "input: resource -> output: out_type",
    "out_type: int32 | int64 = int32",
    shape=lambda resource: Fact(
        (None if (shape := contents(resource)) is None else len(shape),), partial=shape
    ),
    kernel=lambda cell, *, out_type: np.array(cell.read().shape, out_type.numpy),
    gradient=no_gradient,
    effect=Effect.READS,
)


def _assign_shape(resource: Fact, value: Fact) -> list[Shape]:
    shape = contents(resource, value.dtype)
    if not shapes.compatible(shape, value.shape):
        raise ValueError(
            f"Cannot give a value of shape {format_shape(value.shape)} "
            f"to a variable of shape {format_shape(shape)}"
        )
    return []


define(
    "AssignVariableOp",
    "resource: resource, value: dtype ->",
    "dtype: type; validate_shape: bool = False",
    shape=_assign_shape,
    kernel=VariableCell.write,
    update=lambda old, value: value,
    gradient=no_gradient,
    effect=Effect.WRITES,
)


def _combining(combine: Callable[[Array, Array], Array]) -> Callable[[VariableCell, Array], None]:
    def kernel(cell: VariableCell, value: Array) -> None:
        with cell.lock:
            old = cell.read()
            if old.shape != value.shape:
                raise ValueError(
                    f"Cannot update a variable of shape {format_shape(old.shape)} "
                    f"with a value of shape {format_shape(value.shape)}"
                )
            cell.array = np.asarray(combine(old, value))

    return kernel


for _name, _combine, _update in [
    ("AssignAddVariableOp", np.add, lambda old, value: ops.AddV2(old, value)),
    ("AssignSubVariableOp", np.subtract, lambda old, value: ops.Sub(old, value)),
]:
    define(
        _name,
        "resource: resource, value: dtype ->",
        "dtype: type",
        shape=_assign_shape,
        kernel=_combining(_combine),
        update=_update,
        gradient=no_gradient,
        effect=Effect.WRITES,
    )
