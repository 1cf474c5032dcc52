"""What a SavedModel holds under each object: its checkpointed children, and its functions."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tensorbrook._src.saving.models.objects import RESOURCE_METHODS
from tensorbrook._src.state.resource import TrackableResource
from tensorbrook._src.state.trackable import AutoTrackable, Trackable, _TupleWrapper, wrap
from tensorbrook._src.tracing.concrete import ConcreteFunction
from tensorbrook._src.tracing.function import Function
from tensorbrook._src.tracing.types import PolymorphicFunction


def is_function(value: Any) -> bool:
    return isinstance(value, PolymorphicFunction | ConcreteFunction)


def _holds_function(value: Any) -> bool:
    return any(map(_holds_function, value)) if isinstance(value, tuple) else is_function(value)


def as_node(value: Any) -> Any:
    """The one object that stands for a value in the saved graph."""
    if isinstance(value, PolymorphicFunction) and not isinstance(value, Function):
        return value._method  # type: ignore[attr-defined]  # Each access binds a method afresh.
    return _TupleWrapper(value) if isinstance(value, tuple) else wrap(value)


def _attributes(obj: Any) -> Iterator[tuple[str, Any]]:
    """Properties count too, and may fail or warn for reasons that do not concern us."""
    for name in dir(obj):
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            value = getattr(obj, name)
            yield name, value


def _members(obj: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(obj, _TupleWrapper):
        values = obj._values
        return [*zip(getattr(values, "_fields", ()), values, strict=False), *enumerate(values)]
    if isinstance(obj, list):
        return enumerate(obj)
    if isinstance(obj, Mapping):
        return obj.items()
    return list(_attributes(obj)) if isinstance(obj, AutoTrackable) else vars(obj).items()


def _is_savable(name: str, node: Any) -> bool:
    """Keras's properties may make a function that its own input signature cannot call."""
    if type(node) is Function and node.input_signature is not None:
        try:
            node._bind(node.input_signature, {})
        except TypeError as error:
            warnings.warn(f"The function {name!r} is not saved. {error}", stacklevel=2)
            return False
    return isinstance(node, Trackable) or is_function(node)


def children_of(obj: Any, cache: dict[Any, Any]) -> dict[str, Any]:
    """`cache` is shared by all the objects of one save, and is theirs to use."""
    if is_function(obj):
        return {}
    declared = obj._trackable_children("savedmodel", cache=cache)
    functions = {str(name): value for name, value in _members(obj) if _holds_function(value)}
    for name in RESOURCE_METHODS if isinstance(obj, TrackableResource) else ():
        method = getattr(obj, name)
        functions[name] = method if is_function(method) else Function(method, (), autograph=False)
    nodes = {name: as_node(value) for name, value in (functions | declared).items()}
    names = dict.fromkeys([*declared, *functions])
    return {name: nodes[name] for name in names if _is_savable(name, nodes[name])}
