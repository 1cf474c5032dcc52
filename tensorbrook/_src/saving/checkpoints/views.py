"""Looking at a graph of objects, in a program or in a checkpoint."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.formats.filesystems import Path
from tensorbrook._src.saving.checkpoints.object_graph import (
    ObjectGraph,
    checkpoint_children,
    read_object_graph,
)
from tensorbrook._src.state.trackable import SaveType, Trackable


class TrackableView:
    """The objects that would be saved with `root`."""

    def __init__(self, root: Trackable) -> None:
        self._root = root

    @property
    def root(self) -> Trackable:
        return self._root

    @classmethod
    def children(
        cls, obj: Any, save_type: Any = SaveType.CHECKPOINT, **kwargs: Any
    ) -> dict[str, Any]:
        """An object's children, by name."""
        return dict(obj._trackable_children(save_type, **kwargs))

    def descendants(self) -> list[Any]:
        """The root and all that it leads to, breadth first."""
        return ObjectGraph(self._root, slots=False).objects


class CheckpointView:
    """The objects that a checkpoint was saved from, as node numbers. The root is 0."""

    def __init__(self, save_path: Path) -> None:
        self._nodes = read_object_graph(open_checkpoint(save_path)).nodes

    def children(self, node_id: int) -> dict[str, int]:
        """A node's children, by name."""
        return {child.local_name: child.node_id for child in self._nodes[node_id].children}

    def descendants(self) -> list[int]:
        """All nodes that the root leads to, breadth first."""
        order, seen = [0], {0}
        for node_id in order:
            found = [i for i in dict.fromkeys(self.children(node_id).values()) if i not in seen]
            seen.update(found)
            order += found
        return order

    def match(self, obj: Any) -> dict[int, Any]:
        """The object that each node would be restored into, if `obj` were the root."""
        if not isinstance(obj, Trackable):
            raise ValueError(f"Expected a trackable object, not {obj!r}.")
        matched, order = {0: obj}, [0]
        for node_id in order:
            children = checkpoint_children(matched[node_id])
            for name, child_id in self.children(node_id).items():
                if name in children and child_id not in matched:
                    matched[child_id] = children[name]
                    order.append(child_id)
        return matched

    def diff(self, obj: Any) -> tuple[dict[int, Any], list[int], list[Any]]:
        """The matches, the nodes that have no object, and the objects that have no node."""
        matched = self.match(obj)
        taken = set(map(id, matched.values()))
        return (
            matched,
            [node_id for node_id in self.descendants() if node_id not in matched],
            [each for each in TrackableView(obj).descendants() if id(each) not in taken],
        )
