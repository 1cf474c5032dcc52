"""The objects that a loaded model is made of."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.shapes import Shape, wrap_shape
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.saving.checkpoints.object_graph import TABLE_TENSORS
from tensorbrook._src.state.resource import TrackableResource
from tensorbrook._src.state.trackable import AutoTrackable, Trackable
from tensorbrook._src.state.variable import Variable

# What files call the objects that are not generic.
LIST, TUPLE, DICT = (f"trackable_{kind}_wrapper" for kind in ("list", "tuple", "dict"))
SIGNATURE_MAP = "signature_map"
ALL_TENSORS = ".TENSORS"
# We save a slot as a child of its optimizer, with the variable's node and the slot's name.
SLOT_CHILD = re.compile(r"_slot_(\d+)_(.+)")
RESOURCE_METHODS = ("_create_resource", "_initialize", "_destroy_resource")


class LoadedObject(AutoTrackable):
    """Has the variables, functions and other children of a saved object as its attributes."""


class LoadedCallable(LoadedObject):
    """A loaded object whose `__call__` was saved."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


class LoadedOptimizer(LoadedObject):
    """A loaded object that keeps slot variables, as the optimizers of Keras 2 did."""

    @functools.cached_property
    def _self_slots(self) -> dict[tuple[int, str], tuple[Variable, Variable]]:
        return {}

    def _keep_slot(self, variable: Variable, name: str, slot: Variable) -> None:
        self._self_slots[id(variable), name] = variable, slot

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        return self._self_slots[id(var), slot_name][1]

    def get_slot_names(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self._self_slots))


class LoadedResource(TrackableResource):
    """A table or other resource, whose methods are the functions that were saved with it."""


class SignatureMap(Mapping[str, Any], Trackable):
    """The signatures of a model by key. It cannot be changed."""

    def __init__(self, signatures: Mapping[str, Any]) -> None:
        self._signatures = signatures

    def __getitem__(self, key: str) -> Any:
        return self._signatures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._signatures)

    def __len__(self) -> int:
        return len(self._signatures)

    def __repr__(self) -> str:
        return f"_SignatureMap({self._signatures!r})"


def empty_variable(shape: Shape, dtype: DType, **options: Any) -> Variable:
    """A variable that has no value until a checkpoint gives it one."""
    filler = np.array(b"", object) if dtype is dtypes.string else np.zeros((), dtype.numpy)
    stand_in = np.broadcast_to(filler, [extent or 0 for extent in shape or ()])
    variable = Variable(EagerTensor(stand_in, dtype), shape=wrap_shape(shape), **options)
    cell_of(variable).array = None
    return variable


def cell_of(variable: Any) -> Any:
    context.wait_for_pending_ops()
    return variable.handle._value


class SavedState:
    """Checkpoints an object through the pairs of functions that were saved for that, by name.

    The pair called `ALL_TENSORS` gives and takes a dictionary. Older pairs list their tensors, each
    with the suffix that it adds to a key.
    """

    def __init__(self, functions: Mapping[str, tuple[Any, Any]]) -> None:
        self._functions = functions

    @functools.cached_property
    def _names(self) -> dict[str, list[str]]:
        """What a checkpoint calls the tensors of each older pair."""
        names = {}
        with context.scoped(handler=None, recorders=()):
            for name, (save, _) in self._functions.items():
                suffixes = [part["name"].numpy().decode() for part in save("")]
                names[name] = [each if each in TABLE_TENSORS else name + each for each in suffixes]
        return names

    def serialize(self) -> dict[str, Tensor]:
        if ALL_TENSORS in self._functions:
            return dict(self._functions[ALL_TENSORS][0]())
        return {
            key: part["tensor"]
            for name, (save, _) in self._functions.items()
            for key, part in zip(self._names[name], save(""), strict=True)
        }

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for name, (_, restore) in self._functions.items():
            if name == ALL_TENSORS:
                restore(dict(tensors))
            else:
                restore(*(tensors[key] for key in self._names[name]))
