"""The kinds of value that a strategy with several replicas deals in."""

from __future__ import annotations

import abc
from collections.abc import Iterable
from typing import Any


class DistributedValues:
    """One value for each replica. `Strategy.experimental_local_results` takes it apart."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = tuple(values)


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
