"""The abstract types of tf.types.experimental."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any, Protocol, Union, runtime_checkable

import numpy as np

from tensorbrook._src.core.tensor import Operand

TensorLike = Union[  # noqa: UP007
    Operand, int, float, bool, str, bytes, complex, tuple, list, np.ndarray, np.generic  # type: ignore[type-arg]
]


class Callable(abc.ABC):
    """A traced function, or one of its traces."""

    @abc.abstractmethod
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...


class PolymorphicFunction(Callable):
    """What tf.function returns."""

    @abc.abstractmethod
    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> Any: ...


class TraceType(abc.ABC):
    """Stands for an argument when a trace is chosen. One trace serves all equal types."""

    @abc.abstractmethod
    def is_subtype_of(self, other: TraceType) -> bool: ...

    @abc.abstractmethod
    def most_specific_common_supertype(self, others: Sequence[TraceType]) -> TraceType | None: ...

    @abc.abstractmethod
    def placeholder_value(self, placeholder_context: Any) -> Any:
        """What the traced code sees in place of the argument."""

    @abc.abstractmethod
    def __hash__(self) -> int: ...

    @abc.abstractmethod
    def __eq__(self, other: object) -> bool: ...


@runtime_checkable
class SupportsTracingProtocol(Protocol):
    """An object that says which traces serve it."""

    def __tf_tracing_type__(self, context: Any) -> TraceType: ...
