"""Taking arguments apart: into the tensors that a trace is fed, and a key for the rest.

A leaf is a tensor, a variable, a composite tensor or a spec. NumPy arrays become tensors.
"""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.facts import Fact, HandleData
from tensorbrook._src.core.shapes import as_dims
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.state.variable import Variable, VariableSpec

_LITERALS = frozenset({type(None), bool, int, str, bytes, complex, range})
_LEAVES = (Tensor, Variable, CompositeTensor, TypeSpec, np.ndarray, np.generic)


class ObjectKey:
    """Stands for any other Python object, by identity or equality, without keeping it alive."""

    __slots__ = ("_hash", "target")

    def __init__(self, value: Any) -> None:
        try:
            self._hash = hash(value)
        except TypeError:
            self._hash = hash(type(value))
        # An object that defines equality may be gone before its equal is passed, so it is kept.
        self.target: Any = lambda: value
        kind: Any = type(value)
        if kind.__eq__ is object.__eq__ and kind.__weakrefoffset__:
            self.target = weakref.ref(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ObjectKey):
            return False
        a, b = self.target(), other.target()
        if a is b:
            return a is not None
        if is_tensor_like(a):  # Such as a Keras variable, whose `==` is an op.
            return False
        # Objects that hold arrays compare elementwise, which says nothing here.
        try:
            return type(a) is type(b) and (a == b) is True
        except (TypeError, ValueError):
            return False

    def __repr__(self) -> str:
        return f"<{type(self.target()).__name__} object>"


def describe(value: Any, leaves: list[Any]) -> Hashable:
    """A key that is equal for arguments that one trace serves. Appends the leaves to `leaves`."""
    kind: Any = type(value)
    if kind is EagerTensor and not value.dtype.is_opaque:
        leaves.append(value)
        return value.dtype.code, value._value.shape
    if kind is tuple or kind is list:
        return kind, *[describe(item, leaves) for item in value]
    if kind in _LITERALS:
        return kind, value
    if kind is float:
        return kind, repr(value)  # Tells the zeros apart, and lets NaN match itself.
    if isinstance(value, np.ndarray | np.generic):
        return describe(convert(value), leaves)
    if isinstance(value, _LEAVES):
        leaves.append(value)
        if isinstance(value, Variable):
            return Variable, value._unique_id
        if isinstance(value, Tensor):
            return value.dtype.code, value._dims, value._fact.handle
        return spec_of(value)
    if hasattr(kind, "__tf_tracing_type__"):
        return value.__tf_tracing_type__(None)  # type: ignore[no-any-return]
    if nest.is_nested(value):
        keys = frozenset(value) if isinstance(value, Mapping) else None
        return kind, keys, *[describe(item, leaves) for item in nest.children(value)]
    return ObjectKey(value)


def _is_opaque(value: Any) -> bool:
    return not nest.is_nested(value) or hasattr(type(value), "__tf_tracing_type__")


def leaf_paths(value: Any, path: str) -> list[str]:
    """A name for each leaf: `path`, and then the keys and positions that lead to the leaf."""
    if isinstance(value, _LEAVES):
        return [path]
    if _is_opaque(value):
        return []
    parts = nest.children(value)
    keys = sorted(value) if isinstance(value, Mapping) else getattr(value, "_fields", None)
    pairs = zip(keys or range(len(parts)), parts, strict=True)
    return [name for key, part in pairs for name in leaf_paths(part, f"{path}_{key}")]


def replace_leaves(value: Any, replacements: Iterator[Any]) -> Any:
    """`value` with new leaves. A structure without leaves is passed on as the very same object."""
    if isinstance(value, _LEAVES):
        return next(replacements)
    if _is_opaque(value):
        return value
    old = nest.children(value)
    new = [replace_leaves(item, replacements) for item in old]
    return value if all(a is b for a, b in zip(old, new, strict=True)) else nest.rebuild(value, new)


def spec_of(leaf: Any) -> TypeSpec:
    if isinstance(leaf, TypeSpec):
        return leaf
    if isinstance(leaf, Variable):
        return VariableSpec(leaf.shape, leaf.dtype, leaf.trainable)
    if isinstance(leaf, Tensor):
        return TensorSpec(leaf.shape, leaf.dtype)
    return leaf._type_spec  # type: ignore[no-any-return]


def tensors_of(leaves: list[Any]) -> list[Tensor]:
    """The flat tensors that leaves are fed as."""
    tensors = []
    for leaf in leaves:
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
        elif isinstance(leaf, Variable):
            tensors.append(leaf.handle)
        else:
            parts = nest.flatten(leaf, expand_composites=True)
            tensors += [part.handle if isinstance(part, Variable) else part for part in parts]
    return tensors


def make_placeholder(graph: Graph, spec: Any, leaf: Any, name: str) -> Any:
    """Adds arguments to `graph` for one leaf, and returns what traced code sees in its place."""
    if isinstance(spec, VariableSpec):
        contents = HandleData(as_dims(spec.shape), spec.dtype)
        return leaf._with_handle(
            graph.add_argument(Fact((), dtypes.resource, handle=contents), name)
        )
    held = [] if isinstance(leaf, TypeSpec) else nest.flatten(leaf, expand_composites=True)
    if any(isinstance(part, Variable) for part in held):
        stand_ins = (make_placeholder(graph, spec_of(part), part, name) for part in held)
        return nest.fill(leaf, stand_ins, expand_composites=True)
    parts = nest.flatten(spec, expand_composites=True)
    examples = [None] * len(parts) if isinstance(leaf, TypeSpec) else tensors_of([leaf])
    placeholders = [
        graph.add_argument(
            Fact(as_dims(part.shape), part.dtype, handle=None if ex is None else ex._fact.handle),
            part.name or name,
        )
        for part, ex in zip(parts, examples, strict=True)
    ]
    return nest.fill(spec, iter(placeholders), expand_composites=True)


def conform(value: Any, expected: Any, name: str) -> Any:
    """Converts an argument to the structure of specs that a signature gives for it."""
    if isinstance(expected, TypeSpec):
        if isinstance(expected, TensorSpec) and not isinstance(value, TypeSpec):
            try:
                value = convert(value, expected.dtype)
            except (TypeError, ValueError) as error:
                raise TypeError(f"Argument {name!r} does not fit {expected}: {error}") from None
        if not isinstance(value, _LEAVES) or not expected.is_compatible_with(spec_of(value)):
            found = spec_of(value) if isinstance(value, _LEAVES) else value
            raise TypeError(f"Argument {name!r} is {found!r}, which does not fit {expected}.")
        return value
    if not nest.is_nested(expected):
        if describe(value, []) != describe(expected, []):
            raise TypeError(f"Argument {name!r} was traced as {expected!r}, but is {value!r}.")
        return value
    parts = nest.children(expected)
    if (
        not nest.is_nested(value)
        or len(nest.children(value)) != len(parts)
        or isinstance(value, Mapping) != isinstance(expected, Mapping)
        or (isinstance(value, Mapping) and set(value) != set(expected))
    ):
        raise TypeError(f"Argument {name!r} is not nested as {expected!r} is.")
    pairs = zip(nest.children(value), parts, strict=True)
    return nest.rebuild(expected, [conform(item, part, name) for item, part in pairs])
