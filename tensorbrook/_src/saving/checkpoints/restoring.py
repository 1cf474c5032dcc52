"""Matching a checkpoint with a program's objects, including those that it makes later."""

from __future__ import annotations

import abc
import collections
import difflib
import functools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tensorbrook._src.core import context, errors
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader
from tensorbrook._src.saving.checkpoints import object_graph
from tensorbrook._src.saving.checkpoints.object_graph import Children, ObjectGraph, Slot
from tensorbrook._src.saving.checkpoints.values import Assignment, assign_all
from tensorbrook._src.state.trackable import ANY_CHILD, Trackable
from tensorbrook._src.state.variable import VALUE_KEY

SAVE_COUNTER = "save_counter"
# Early releases of Keras saved a description of each layer, which nothing restores.
_IGNORED_ATTRIBUTES = ("OBJECT_CONFIG_JSON",)
# The children that a Checkpoint adds by itself.
_OWN_NAMES = {SAVE_COUNTER, "root"}
_ITEMS_LISTED = 10
_KEY_SUFFIX = object_graph.checkpoint_key("", VALUE_KEY)


class UnusedCheckpointWarning(UserWarning):
    """A checkpoint held values that no object took."""


def listing(items: Iterable[str]) -> str:
    lines = list(items)
    more = [f"and {len(lines) - _ITEMS_LISTED} more"] if len(lines) > _ITEMS_LISTED else []
    return "".join(f"\n  {line}" for line in lines[:_ITEMS_LISTED] + more)


class BaseRestoration(abc.ABC):
    """One use of a checkpoint. It lasts as long as an object may still receive a value from it."""

    def __init__(self, reader: CheckpointReader, children: Children | None = None) -> None:
        self.reader = reader
        self.expect_partial = False
        self.root: Any = None
        self._children = children or object_graph.checkpoint_children
        # By id, the objects that have their values.
        self._restored: dict[int, Any] = {}
        self._used_keys: set[str] = set()
        # Whether an object has a child under one name while a saved value waits under another.
        self._may_be_misnamed = False
        self._location = errors.user_location() or ("<unknown>", 0)

    @abc.abstractmethod
    def restore_root(self, root: Any) -> None:
        """Restores what `root` holds now, and what it comes to hold."""

    @abc.abstractmethod
    def unused_keys(self) -> list[str]:
        """The values that an object ought to take, and none has."""

    @property
    @abc.abstractmethod
    def matched_anything(self) -> bool: ...

    def _assign(self, assignments: list[Assignment]) -> None:
        try:
            assign_all(self.reader, assignments)
        except BaseException:
            self.expect_partial = True  # The error says more than a warning would.
            raise
        for target, keys in assignments:
            self._restored[id(target)] = target
            self._used_keys.update(keys.values())

    def unrestored_paths(self) -> list[str]:
        """The objects under the root that have state, and got none from the checkpoint."""
        graph = ObjectGraph(self.root, self._children)
        with context.scoped(handler=None):
            return [
                path
                for obj, path in zip(graph.objects, graph.paths, strict=True)
                if id(obj) not in self._restored and object_graph.own_tensors(obj)
            ]

    def _suspicious_keys(self) -> list[str]:
        return [key for key in self.unused_keys() if key != SAVE_COUNTER + _KEY_SUFFIX]

    def warn_of_mismatch(self, *, is_final: bool) -> None:
        """Warns, once, of unused values.

        Until the end they may be meant for objects that do not exist yet. They are a mistake sooner
        if objects that stand in their place under other names were left as they were.
        """
        if self.expect_partial or self.root is None or not (is_final or self._may_be_misnamed):
            return
        if not (keys := self._suspicious_keys()):
            return
        paths = [path for path in self.unrestored_paths() if path != SAVE_COUNTER]
        if not (paths or is_final):
            return
        self.expect_partial = True
        lines = [_with_nearest(key, paths) for key in keys[:_ITEMS_LISTED]] + keys[_ITEMS_LISTED:]
        message = f"These values in {self.reader.path} matched no object:{listing(lines)}"
        if paths:
            message += f"\nThese objects were not restored:{listing(paths)}"
        message += "\nIf that is intended, call expect_partial() on the result of restore()."
        warnings.warn_explicit(message, UnusedCheckpointWarning, *self._location)

    def __del__(self) -> None:
        self.warn_of_mismatch(is_final=True)


def _with_nearest(key: str, paths: list[str]) -> str:
    nearest = difflib.get_close_matches(key.partition("/.ATTRIBUTES/")[0], paths, 1, cutoff=0.3)
    return f"{key} (the nearest name is {nearest[0]!r})" if nearest else key


class Restoration(BaseRestoration):
    """Follows the same names through a checkpoint's graph of objects and through the program's."""

    def __init__(
        self, reader: CheckpointReader, children: Children | None = None, slots: bool = True
    ) -> None:
        super().__init__(reader, children)
        self.proto = object_graph.read_object_graph(reader)
        # For each node of the checkpoint, the objects that stand in its place, by id.
        self._bound: dict[int, dict[int, Any]] = collections.defaultdict(dict)
        # Slots with their optimizer's node, listed under both that node and the variable's.
        self._slots: dict[int, list[tuple[int, Slot]]] = collections.defaultdict(list)
        self._skipped_nodes: set[int] = set()
        for owner_id, node in enumerate(self.proto.nodes):
            for slot in map(Slot.from_proto, node.slot_variables):
                if slots:
                    self._slots[owner_id].append((owner_id, slot))
                    self._slots[slot.variable_id].append((owner_id, slot))
                else:
                    self._skipped_nodes.add(slot.slot_id)

    def restore_root(self, root: Any) -> None:
        self.root = root
        self.restore({0: root})

    def restore(self, objects: Mapping[int, Any]) -> None:
        """Restores objects as the nodes with these numbers, and all that they lead to."""
        queue = collections.deque(objects.items())
        assignments = []
        slots: dict[tuple[int, Slot], None] = {}
        while queue:
            node_id, obj = queue.popleft()
            if id(obj) not in self._bound[node_id]:
                self._bound[node_id][id(obj)] = obj
                keys = self._keys_of(node_id)
                is_other_kind = object_graph.is_variable(obj) != (VALUE_KEY in keys)
                if keys and object_graph.can_restore(obj) and not is_other_kind:
                    assignments.append(Assignment(obj, keys))
                queue.extend(self._match_children(node_id, obj))
                slots |= dict.fromkeys(self._slots.get(node_id, ()))
        self._assign(assignments)
        if found := dict(match for each in slots for match in self._match_slot(*each)):
            self.restore(found)

    def _restore_one(self, node_id: int, obj: Any) -> None:
        self.restore({node_id: obj})

    def _keys_of(self, node_id: int) -> dict[str, str]:
        keys: dict[str, str] = {}
        for attribute in self.proto.nodes[node_id].attributes:
            key = attribute.checkpoint_key
            if key + object_graph.TABLE_TENSORS[0] in self.reader.tensors:
                keys |= {name: key + name for name in object_graph.TABLE_TENSORS}
            elif attribute.name not in _IGNORED_ATTRIBUTES:
                keys[object_graph.unescape(attribute.name)] = key
        return keys

    def _match_children(self, node_id: int, obj: Any) -> Iterator[tuple[int, Any]]:
        references = self.proto.nodes[node_id].children
        if not references or not isinstance(obj, Trackable):
            return
        children = self._children(obj)
        has_others = bool(children.keys() - {each.local_name for each in references} - _OWN_NAMES)
        for reference in references:
            name, child_id = reference.local_name, reference.node_id
            if name in children:
                yield child_id, children[name]
            elif self._may_hold_values(child_id):
                obj._await_child(name, functools.partial(self._restore_one, child_id))
                self._may_be_misnamed |= has_others and name not in _OWN_NAMES

    def _may_hold_values(self, node_id: int) -> bool:
        node = self.proto.nodes[node_id]
        return bool(node.attributes or node.children or node.slot_variables)

    def _match_slot(self, owner_id: int, slot: Slot) -> Iterator[tuple[int, Any]]:
        if self._bound[slot.slot_id]:
            return
        for owner in self._bound[owner_id].values():
            for variable in self._bound[slot.variable_id].values():
                found = object_graph.find_slot(owner, variable, slot.name)
                if found is None and hasattr(owner, "add_slot"):
                    found = owner.add_slot(variable, slot.name)
                if found is not None:
                    yield slot.slot_id, found
                else:
                    restore = functools.partial(self._restore_one, slot.slot_id)
                    owner._await_child((id(variable), slot.name), restore)

    def unused_keys(self) -> list[str]:
        node_ids = (i for i in range(len(self.proto.nodes)) if i not in self._skipped_nodes)
        keys = (key for node_id in node_ids for key in self._keys_of(node_id).values())
        return [key for key in keys if key not in self._used_keys]

    @property
    def matched_anything(self) -> bool:
        return bool(self._restored) or any(
            node_id and found for node_id, found in self._bound.items()
        )


class RestorationByName(BaseRestoration):
    """For the checkpoints of `tf.compat.v1.train.Saver`, whose keys are the names of variables."""

    def restore_root(self, root: Any) -> None:
        self.root = root
        self._may_be_misnamed = True
        self._restore_under(root)

    def _restore_under(self, top: Any) -> None:
        assignments = []
        for obj in ObjectGraph(top, self._children).objects:
            if object_graph.is_variable(obj):
                keys = {VALUE_KEY: obj._shared_name}
            else:
                obj._await_child(ANY_CHILD, self._restore_under)
                name = getattr(obj, "_name", None)
                keys = {suffix: f"{name}{suffix}" for suffix in object_graph.TABLE_TENSORS}
            if id(obj) not in self._restored and all(map(self.reader.has_tensor, keys.values())):
                assignments.append(Assignment(obj, keys))
        self._assign(assignments)

    def unrestored_paths(self) -> list[str]:
        return [path for path in super().unrestored_paths() if path != SAVE_COUNTER]

    def unused_keys(self) -> list[str]:
        return []  # Such a checkpoint holds a whole graph's variables, not one object's.

    def _suspicious_keys(self) -> list[str]:
        if not self.unrestored_paths():
            return []
        return [key for key in self.reader.tensors if key not in self._used_keys]

    @property
    def matched_anything(self) -> bool:
        return bool(self._restored)
