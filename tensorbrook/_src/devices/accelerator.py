"""What a built-in pluggable device can do beyond the interface that plug-ins get."""

from __future__ import annotations

import abc
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from tensorbrook._src.devices.interface import KernelContext, PluggableDevice
from tensorbrook._src.graph.graph import Graph


class Step(Protocol):
    """A compiled segment. It writes to the inputs at `overwritten`, which nothing else may hold."""

    overwritten: list[int]

    def __call__(self, *inputs: Any) -> Sequence[Any]: ...


class Accelerator(PluggableDevice):
    @abc.abstractmethod
    def compile_step(
        self,
        graph: Graph,
        context: KernelContext,
        variables: Collection[int],
        updates: Mapping[int, int],
    ) -> Step:
        """As `compile`. `updates` maps outputs to the `variables` among the inputs, by position."""

    @abc.abstractmethod
    def duplicate(self, buffer: Any, context: KernelContext) -> Any:
        """A copy."""

    @abc.abstractmethod
    def shared(self, buffer: Any) -> Any:
        """An object that offers a buffer's memory through DLPack."""

    @staticmethod
    @abc.abstractmethod
    def import_capsule(capsule: Any, contexts: Sequence[KernelContext]) -> tuple[int, Any]:
        """Which of these logical devices a DLPack capsule is on, and a copy of it there."""

    @staticmethod
    @abc.abstractmethod
    def all_reduce(
        contexts: Sequence[KernelContext], terms: Sequence[Sequence[Any]]
    ) -> list[list[Any]]:
        """For each row of terms, which has a buffer on each device, their sum on each device."""
