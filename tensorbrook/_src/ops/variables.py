"""The ops that make a variable, and that read and write all of it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, HandleData
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops import building, rules
from tensorbrook._src.ops.variable_cell import VariableCell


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


def _combining(function: np.ufunc) -> Callable[[VariableCell, Array], None]:
    def kernel(cell: VariableCell, value: Array) -> None:
        if not cell.handle_data.dtype.is_numeric:
            raise ValueError("Only a variable of numbers can be added to")
        cell.combine(function, value)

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

# The shared name that asks for a variable of its own, as an empty one does.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
_shared_cells: dict[tuple[str, str], VariableCell] = {}


def _variable_handle(
    *, container: str, shared_name: str, dtype: DType, shape: Shape
) -> VariableCell:
    new = VariableCell(None, shape, dtype)
    if shared_name in ("", _ANONYMOUS):
        return new
    cell = _shared_cells.setdefault((container, shared_name), new)
    if cell.handle_data != new.handle_data:
        raise ValueError(f"The variable {shared_name!r} exists with another dtype or shape")
    return cell


define(
    "VarHandleOp",
    "-> resource: resource",
    "container: string = ''; shared_name: string = ''; debug_name: string = ''; dtype: type; "
    "shape: shape; allowed_devices: list(string) = []",
    shape=lambda *, dtype, shape: Fact((), handle=HandleData(shape, dtype)),
    kernel=_variable_handle,
    gradient=no_gradient,
    effect=Effect.EXTERNAL,
)


def _is_initialized(cell: VariableCell) -> Array:
    with cell.lock:
        return np.array(cell.array is not None)


define(
    "VarIsInitializedOp",
    "resource: resource -> is_initialized: bool",
    shape=rules.scalar_shape,
    kernel=_is_initialized,
    gradient=no_gradient,
    effect=Effect.READS,
)

# Reads never copy, so there is nothing to turn off.
define(
    "DisableCopyOnRead",
    "resource: resource ->",
    shape=rules.no_outputs,
    kernel=lambda cell: None,
    gradient=no_gradient,
    effect=Effect.READS,
)


def _count_shape(resource: Fact, *, T: DType) -> Shape:
    return shapes.merge(contents(resource, T), ())


def _count_up_to(cell: VariableCell, *, limit: int) -> Array:
    with cell.lock:
        count = cell.read()
        if count.item() >= limit:
            raise errors.OutOfRangeError(None, None, f"Reached the limit of {limit}")
        cell.write(np.asarray(count + 1))
    return count


define(
    "ResourceCountUpTo",
    "resource: resource -> output: T",
    "limit: int; T: int32 | int64",
    shape=_count_shape,
    kernel=_count_up_to,
    gradient=no_gradient,
    effect=Effect.WRITES,
)
