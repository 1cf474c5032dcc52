"""Objects that own a resource, and can make it again from a SavedModel."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.state.trackable import Trackable


class TrackableResource(Trackable):
    """A subclass defines `_create_resource`, and perhaps `_initialize` and `_destroy_resource`.

    Saving traces all three, and loading runs the first two.
    """

    _resource_handle: Tensor | None = None

    def __init__(self, device: str = "") -> None:
        self._resource_device = device

    def _create_resource(self) -> Tensor:
        """Makes the resource, and returns its handle."""
        raise NotImplementedError(f"{type(self).__name__} must define _create_resource.")

    def _initialize(self) -> Any:
        """Fills the resource."""

    def _destroy_resource(self) -> Any:
        """Releases what is not freed along with the handle."""

    @property
    def resource_handle(self) -> Tensor:
        """The handle. It is made on first use, outside any function that is being traced."""
        if self._resource_handle is None:
            with context.scoped(handler=None, recorders=()):
                self._resource_handle = self._create_resource()
        return self._resource_handle

    def _export_to_saved_model_graph(self, *args: Any, **kwargs: Any) -> list[Tensor]:
        return [self.resource_handle]
