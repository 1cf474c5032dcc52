"""The classes that the author of a device derives from."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.devices.base import DeviceOp
from tensorbrook._src.graph.graph import Graph, Node


class CustomDevice(abc.ABC):
    """Receives every op that is placed on it, and keeps each tensor as a handle of its own choice.

    Its methods run outside any `tf.device`, tape or asynchronous scope, so they may call ops.
    """

    # If false, it takes only its own tensors and constants, and only inside its `tf.device`.
    copies_implicitly = True

    @abc.abstractmethod
    def copy_to_device(self, tensor: Tensor) -> Any:
        """A handle for a tensor of another device."""

    @abc.abstractmethod
    def copy_from_device(self, handle: Any) -> Tensor:
        """A tensor on another device for a handle."""

    @abc.abstractmethod
    def execute(self, op: DeviceOp, handles: list[Any]) -> Sequence[Any]:
        """Runs an op on one handle for each input, and returns one for each output."""

    def shape(self, handle: Any) -> Sequence[int | None] | None:
        """The shape of the tensor that a handle stands for."""
        return tuple(handle.shape)

    def shape_on_device(self, handle: Any) -> Sequence[int | None] | None:
        """The shape as it is stored, with any padding or change of layout."""
        return self.shape(handle)

    def summarize(self, handle: Any) -> str | None:
        """What to print for a tensor. With None, it is copied from the device to be printed."""
        return None


class PluggableDevice(abc.ABC):
    """One piece of hardware with memory of its own.

    A buffer is any object that has the tensor's `shape`, can be weakly referenced, and frees its
    memory when it is collected. Once filled, it is never written to again.
    """

    @abc.abstractmethod
    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """A new buffer. Raises MemoryError if there is no room."""

    @abc.abstractmethod
    def copy_to_device(self, array: Array, buffer: Any, stream: Any) -> None:
        """Fills a buffer from a row-major array, now or in the stream's order."""

    @abc.abstractmethod
    def copy_to_host(self, buffer: Any, array: Array, stream: Any) -> None:
        """Fills a row-major array from a buffer, now or in the stream's order."""

    def create_stream(self) -> Any:
        """A queue of work, for one logical device. Hardware that works at once needs none."""
        return None

    def synchronize(self, stream: Any) -> None:  # noqa: B027
        """Waits for all that is queued on a stream, and raises if any of it failed."""

    def can_compile(self, node: Node) -> bool:
        """Whether `compile` takes this operation, whose inputs have known shapes."""
        return False

    def compile(self, graph: Graph, context: KernelContext) -> Callable[..., Sequence[Any]]:
        """A function from a buffer for each of `graph.inputs` to one for each of `graph.outputs`.

        Apart from placeholders and constants, the graph holds only operations that `can_compile`
        took. It has no state: variables arrive as inputs, and their new values leave as outputs.
        """
        raise NotImplementedError(f"{type(self).__name__} has `can_compile` but no `compile`.")

    def shape_on_device(self, buffer: Any) -> Sequence[int]:
        """The shape as it is stored, with any padding or change of layout."""
        return tuple(buffer.shape)

    def details(self) -> Mapping[str, Any]:
        """What `tf.config.experimental.get_device_details` reports."""
        return {}


class KernelContext(abc.ABC):
    """The logical device that a kernel runs on. A kernel gets it as the keyword `context`."""

    device: PluggableDevice
    stream: Any

    @abc.abstractmethod
    def allocate(self, shape: Sequence[int], dtype: Any) -> Any:
        """A new buffer, which counts towards the device's memory use and limit while it lives."""

    @abc.abstractmethod
    def upload(self, array: Array) -> Any:
        """A new buffer with an array's values."""
