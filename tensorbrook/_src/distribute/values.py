"""The kinds of value that a strategy with several replicas deals in."""

from __future__ import annotations

import abc
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tensorbrook._src.core import nest
from tensorbrook._src.core.composite import CompositeTensor, TypeSpec, type_spec_from_value
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.tensor import Operand, Tensor
from tensorbrook._src.distribute import modes
from tensorbrook._src.state.variable import Variable


class DistributedValues:
    """One value for each replica. `Strategy.experimental_local_results` takes it apart."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = tuple(values)

    @property
    def values(self) -> tuple[Any, ...]:
        return self._values

    def __repr__(self) -> str:
        parts = ",\n".join(f"  {index}: {value!r}" for index, value in enumerate(self._values))
        return f"{type(self).__name__}:{{\n{parts}\n}}"


class PerReplica(DistributedValues, CompositeTensor):
    """Values that may differ from replica to replica."""

    @property
    def _type_spec(self) -> PerReplicaSpec:
        return PerReplicaSpec(*map(type_spec_from_value, self._values))

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        if (copy := modes.current_copy()) is None:
            raise ValueError(
                "A PerReplica value is not one tensor. Pass it to `Strategy.run`, `reduce`, "
                "`gather` or `experimental_local_results`."
            )
        return convert(self._values[copy], dtype)


class PerReplicaSpec(TypeSpec):
    """Describes a PerReplica value."""

    def __init__(self, *value_specs: TypeSpec) -> None:
        self._value_specs = value_specs

    @property
    def value_type(self) -> type:
        return PerReplica

    def _serialize(self) -> tuple[Any, ...]:
        return self._value_specs

    def _paired_parts(self, other: Any) -> list[tuple[Any, Any]]:
        counts = len(self._value_specs), len(other._value_specs)
        return super()._paired_parts(other) if counts[0] == counts[1] else [counts]

    @property
    def _component_specs(self) -> Any:
        return self._value_specs

    def _to_components(self, value: Any) -> Any:
        return tuple(x if hasattr(x, "_type_spec") else convert(x) for x in value._values)

    def _from_components(self, components: Any) -> PerReplica:
        return PerReplica(components)


class Mirrored(DistributedValues, Operand):
    """A value that all replicas have alike. It can be used as a tensor."""

    def _current(self) -> Any:
        return self._values[modes.current_copy() or 0]

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        return convert(self._current(), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "_dims":
            raise AttributeError(name)
        return getattr(self._current(), name)


def select(index: int, structure: Any) -> Any:
    """A structure as one local replica sees it. Distributed variables find their own copy."""
    leaves = nest.flatten(structure)
    own = [
        x._values[index] if isinstance(x, DistributedValues) and not isinstance(x, Variable) else x
        for x in leaves
    ]
    is_unchanged = all(a is b for a, b in zip(leaves, own, strict=True))
    return structure if is_unchanged else nest.fill(structure, iter(own))


def regroup(structures: Sequence[Any], kind: type[DistributedValues] = PerReplica) -> Any:
    """One structure from those of the local replicas, with `kind` wherever they differ."""
    first, *others = structures
    if all(other is first for other in others):
        return first
    if nest.is_nested(first):
        for other in others:
            if type(other) is not type(first) or _layout(other) != _layout(first):
                raise ValueError(f"Replicas gave differently nested values: {first!r}, {other!r}.")
        columns = zip(*map(nest.children, structures), strict=True)
        return nest.rebuild(first, [regroup(column, kind) for column in columns])
    container = getattr(first, "_distributed_container", lambda: None)()
    if container is not None and all(map(operator.is_, container._values, structures)):
        return container
    return kind(structures)


def _layout(structure: Any) -> Any:
    return set(structure) if isinstance(structure, Mapping) else len(nest.children(structure))


class DistributedIterator(abc.ABC):
    """Gives the elements of a `DistributedDataset`."""

    @property
    @abc.abstractmethod
    def element_spec(self) -> Any:
        """The specs of an element."""

    @abc.abstractmethod
    def get_next(self) -> Any:
        """The next element; an OutOfRangeError at the end."""

    @abc.abstractmethod
    def get_next_as_optional(self) -> Any:
        """An Optional that holds the next element, and is empty at the end."""


class DistributedDataset(abc.ABC):
    """A dataset whose elements hold a part for each replica."""

    @property
    @abc.abstractmethod
    def element_spec(self) -> Any:
        """The specs of an element."""

    @abc.abstractmethod
    def __iter__(self) -> DistributedIterator: ...
