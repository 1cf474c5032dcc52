"""What TensorFlow's private modules of trackable objects have besides our own classes."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.compat.absent import absent_class
from tensorbrook._src.saving.checkpoints.object_graph import ObjectGraph
from tensorbrook._src.saving.models.objects import LoadedResource
from tensorbrook._src.state.asset import Asset as Asset
from tensorbrook._src.state.resource import TrackableResource as TrackableResource
from tensorbrook._src.state.trackable import (
    AutoTrackable as AutoTrackable,
    NoDependency,
    Trackable,
    TrackableDataStructure,
    as_child,
    as_children,
    no_automatic_dependency_tracking as no_automatic_dependency_tracking,
    wrap,
)

RestoredResource = LoadedResource
# A variable here is made with its initial value, and restored as soon as it is tracked.
CheckpointInitialValue = absent_class("CheckpointInitialValue")
CheckpointInitialValueCallable = absent_class("CheckpointInitialValueCallable")


class _TupleOfLayers(tuple[Any, ...], TrackableDataStructure):
    """Keras 2 looks for layers only in the containers that track their items."""

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        return as_children((str(index), item) for index, item in enumerate(self))


def sticky_attribute_assignment(trackable: Trackable, name: str, value: Any) -> Any:
    """Tracks `value` as a child, and gives what the attribute is to hold."""
    if isinstance(value, NoDependency):
        return value.value
    value = wrap(value)
    if type(value) is tuple and as_child(value) is not None:
        value = _TupleOfLayers(value)
    if (child := as_child(value)) is not None:
        trackable._track_trackable(child, name, overwrite=True)
    return value


class TrackableReference(NamedTuple):
    name: str
    ref: Any


def paths_from_root(graph: ObjectGraph) -> dict[int, tuple[TrackableReference, ...]]:
    """By node id: a shortest chain of children that leads to each object but the slots."""
    paths: dict[int, tuple[TrackableReference, ...]] = {0: ()}
    for parent, children in enumerate(graph.children):
        for name, child in children.items():
            step = TrackableReference(name, graph.objects[child])
            paths.setdefault(child, (*paths[parent], step))
    return paths


class ByIdentity:
    """A mapping whose keys need not be hashable."""

    def __init__(self, graph: ObjectGraph, by_node_id: dict[int, Any]) -> None:
        self._graph, self._by_node_id = graph, by_node_id

    def __getitem__(self, key: Any) -> Any:
        node_id = self._graph.node_id(key)
        if node_id is None:
            raise KeyError(key)
        return self._by_node_id[node_id]


class ObjectGraphView:
    def __init__(self, root: Trackable) -> None:
        self.root = root

    def breadth_first_traversal(self) -> tuple[list[Any], ByIdentity]:
        """The objects that a checkpoint would hold, and the path to each."""
        graph = ObjectGraph(self.root, slots=False)
        return graph.objects, ByIdentity(graph, paths_from_root(graph))


class DelegatingTrackableMixin:
    """For a wrapper that is saved and restored as the object that it wraps."""

    def __init__(self, trackable_obj: Trackable) -> None:
        self._trackable = trackable_obj

    def _track_trackable(self, trackable: Any, name: str, overwrite: bool = False) -> Any:
        owner = vars(self).get("_trackable")
        # The wrapped object itself is tracked first, but is not its own child.
        if owner is None or owner is trackable:
            return trackable
        return owner._track_trackable(trackable, name, overwrite)

    def _await_child(self, name: Any, restore: Any) -> None:
        self._trackable._await_child(name, restore)

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        return self._trackable._trackable_children(save_type, **kwargs)


def register_session_provider(session_provider: Any) -> None:
    """Object checkpoints are written and read eagerly, and never ask for a session."""
