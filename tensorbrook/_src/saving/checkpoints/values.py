"""Moving tensors from a checkpoint into the objects that they were matched with."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import context, errors, shapes
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader
from tensorbrook._src.ops.variable_cell import VariableCell
from tensorbrook._src.saving.checkpoints.object_graph import is_variable
from tensorbrook._src.state.variable import VALUE_KEY, Variable


class Assignment(NamedTuple):
    target: Any
    # The checkpoint's key for each name that the target gives its tensors.
    keys: Mapping[str, str]


def _require_fit(reader: CheckpointReader, key: str, variable: Any) -> None:
    dtype, shape = reader.dtype(key), reader.tensors[key].shape
    described = f"Cannot restore variable {variable.name!r} from {key!r} in {reader.path}"
    if not shapes.compatible(shape, shapes.as_dims(variable.shape)):
        raise ValueError(
            f"{described}: its shape is {variable.shape}, and the saved tensor has the "
            f"incompatible shape {shape}."
        )
    # A wrapper may report another dtype than it stores, and checks for itself.
    if isinstance(variable, Variable) and dtype is not variable.dtype:
        raise errors.invalid_argument(
            f"{described}: its dtype is {variable.dtype.name}, but {dtype.name} was saved."
        )


def _plain_cell(target: Any) -> VariableCell | None:
    """The storage of a variable that restores in the ordinary way."""
    if getattr(type(target), "_restore_from_tensors", None) is not Variable._restore_from_tensors:
        return None
    context.wait_for_pending_ops()
    cell = getattr(target.handle, "_value", None)
    return cell if isinstance(cell, VariableCell) else None


def _is_empty(target: Any) -> bool:
    cell = _plain_cell(target)
    return cell is not None and cell.array is None


def _assign(reader: CheckpointReader, target: Any, keys: Mapping[str, str], verified: bool) -> None:
    cell = _plain_cell(target)
    if cell is not None and verified and not _is_empty(target):
        key = keys[VALUE_KEY]
        # A view would be copied just to be overwritten.
        if cell.read().base is None and cell.read().shape == reader.tensors[key].shape:
            cell.edit(functools.partial(reader.read_into, key))
            return
    target._restore_from_tensors(
        {name: EagerTensor(reader.read_shared(k), reader.dtype(k)) for name, k in keys.items()}
    )


def assign_all(reader: CheckpointReader, assignments: Sequence[Assignment]) -> None:
    """Restores objects, without ever holding a second copy of all their values.

    What can fail is checked before anything changes. That takes two passes over the data, which
    would be slow on an object store; there, each tensor is checked just before it is assigned.
    """
    for target, keys in assignments:
        if is_variable(target):
            _require_fit(reader, keys[VALUE_KEY], target)
    is_local = filesystems.local_path(reader.path) is not None
    for target, keys in assignments:
        if is_local and not _is_empty(target):
            for key in keys.values():
                reader.verify(key)
    # A variable that is created while a function is traced gets its value at once.
    with context.scoped(handler=None, recorders=()):
        for target, keys in assignments:
            _assign(reader, target, keys, verified=is_local)
