"""The objects that can be reached from a root, numbered and named as checkpoints have them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tensorbrook._src.core import context, errors
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.checkpoints.bundle import write_bundle
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_binary
from tensorbrook._src.state.trackable import SaveType, Trackable, as_children

Children = Callable[[Any], Mapping[str, Any]]

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
# A table's two tensors are one attribute in the object graph, whose key their names extend.
TABLE_ATTRIBUTE = "table"
TABLE_TENSORS = ("-keys", "-values")


class Slot(NamedTuple):
    """A variable that an optimizer keeps for another variable."""

    variable_id: int
    name: str
    slot_id: int

    @classmethod
    def from_proto(cls, proto: Any) -> Slot:
        return cls(proto.original_variable_node_id, proto.slot_name, proto.slot_variable_node_id)


def escape(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def unescape(name: str) -> str:
    return re.sub(r"\.([.S])", lambda match: "." if match[1] == "." else "/", name)


def checkpoint_key(path: str, name: str) -> str:
    """The key for the tensor that the object at `path` calls `name`."""
    return f"{path}/.ATTRIBUTES/{TABLE_ATTRIBUTE * (name in TABLE_TENSORS)}{escape(name)}"


def checkpoint_children(obj: Any) -> Mapping[str, Any]:
    return as_children(obj._trackable_children(SaveType.CHECKPOINT).items())


def own_tensors(obj: Any) -> dict[str, Tensor]:
    """The state that an object has apart from its children."""
    serialize = getattr(type(obj), "_serialize_to_tensors", Trackable._serialize_to_tensors)
    if serialize is Trackable._serialize_to_tensors and not _has_own(obj, "_serialize_to_tensors"):
        return {}
    with context.scoped(recorders=()):
        return {name: convert(value) for name, value in obj._serialize_to_tensors().items()}


def _has_own(obj: Any, attribute: str) -> bool:
    return attribute in getattr(obj, "__dict__", ())


def can_restore(obj: Any) -> bool:
    restore = getattr(type(obj), "_restore_from_tensors", Trackable._restore_from_tensors)
    return restore is not Trackable._restore_from_tensors or _has_own(obj, "_restore_from_tensors")


def is_variable(obj: Any) -> bool:
    """Whether it is a variable, or a library's wrapper of one."""
    return hasattr(type(obj), "_should_act_as_resource_variable")


def find_slot(optimizer: Any, variable: Any, name: str) -> Any:
    try:
        return optimizer.get_slot(variable, name)
    except (AttributeError, KeyError):
        return None


def read_object_graph(reader: CheckpointReader) -> Any:
    """The TrackableObjectGraph of a checkpoint, with its references checked."""
    if OBJECT_GRAPH_KEY not in reader.tensors:
        message = f"{reader.path} holds tensors by name, and no graph of objects"
        raise errors.NotFoundError(None, None, message)
    data = reader.get_tensor(OBJECT_GRAPH_KEY)
    if not isinstance(data, bytes):
        raise damaged(reader.path, "its graph of objects is not a string")
    proto = parse_binary(pb.TrackableObjectGraph, data, reader.path)
    referenced = {0}
    for node in proto.nodes:
        referenced.update(child.node_id for child in node.children)
        for slot in node.slot_variables:
            referenced.update((slot.original_variable_node_id, slot.slot_variable_node_id))
    if min(referenced) < 0 or max(referenced) >= len(proto.nodes):
        raise damaged(reader.path, "its graph of objects refers to an object that it lacks")
    return proto


class ObjectGraph:
    """Objects in breadth-first order, so that each is named by its shortest path; slots last."""

    def __init__(self, root: Any, children: Children | None = None, slots: bool = True) -> None:
        children = children or checkpoint_children
        self.objects: list[Any] = []
        self.paths: list[str] = []
        self.children: list[dict[str, int]] = []
        self.slots: list[list[Slot]] = []
        self._ids: dict[int, int] = {}
        self._add(root, "")
        for node_id, obj in enumerate(self.objects):  # Which grows meanwhile.
            parent = f"{self.paths[node_id]}/" if node_id else ""
            for name, child in children(obj).items():
                self.children[node_id][name] = self._add(child, parent + escape(name))
        if slots:
            self._add_slots()

    def _add(self, obj: Any, path: str) -> int:
        node_id = self._ids.setdefault(id(obj), len(self.objects))
        if node_id == len(self.objects):
            self.objects.append(obj)
            self.paths.append(path)
            self.children.append({})
            self.slots.append([])
        return node_id

    def _add_slots(self) -> None:
        """A slot is saved only if both its optimizer and its variable are."""
        nodes = list(enumerate(self.objects))
        variables = [(node_id, obj) for node_id, obj in nodes if is_variable(obj)]
        for owner_id, owner in nodes:
            for name in owner.get_slot_names() if hasattr(owner, "get_slot_names") else ():
                suffix = f"/.OPTIMIZER_SLOT/{self.paths[owner_id]}/{escape(name)}"
                for variable_id, variable in variables:
                    if (slot := find_slot(owner, variable, name)) is not None:
                        slot_id = self._add(slot, self.paths[variable_id] + suffix)
                        self.slots[owner_id].append(Slot(variable_id, name, slot_id))

    def node_id(self, obj: Any) -> int | None:
        return self._ids.get(id(obj))

    def link(self, node_id: int, message: Any) -> None:
        """Writes a node's edges into a TrackableObject or SavedObject."""
        for name, child_id in self.children[node_id].items():
            message.children.add(node_id=child_id, local_name=name)
        for variable_id, name, slot_id in self.slots[node_id]:
            message.slot_variables.add(
                original_variable_node_id=variable_id, slot_name=name, slot_variable_node_id=slot_id
            )

    def _with_ancestors(self, node_ids: list[int]) -> Iterator[int]:
        parents: list[list[int]] = [[] for _ in self.objects]
        for node_id, children in enumerate(self.children):
            for child_id in (*children.values(), *(slot.slot_id for slot in self.slots[node_id])):
                parents[child_id].append(node_id)
        while node_ids:
            yield (node_id := node_ids.pop())
            node_ids += parents[node_id]
            parents[node_id] = []

    def serialize(self) -> tuple[Any, dict[str, Tensor]]:
        """The TrackableObjectGraph, and the objects' current tensors by key."""
        proto = pb.TrackableObjectGraph()
        tensors: dict[str, Tensor] = {}
        for node_id, (obj, path) in enumerate(zip(self.objects, self.paths, strict=True)):
            node = proto.nodes.add(has_checkpoint_values={})
            self.link(node_id, node)
            own = own_tensors(obj)
            tensors |= {checkpoint_key(path, name): tensor for name, tensor in own.items()}
            full_name = obj._shared_name if is_variable(obj) else ""
            for name in dict.fromkeys(TABLE_ATTRIBUTE if n in TABLE_TENSORS else n for n in own):
                key = checkpoint_key(path, name)
                node.attributes.add(name=escape(name), full_name=full_name, checkpoint_key=key)
        stateful = [node_id for node_id, node in enumerate(proto.nodes) if node.attributes]
        for node_id in self._with_ancestors(stateful):
            proto.nodes[node_id].has_checkpoint_values.value = True
        return proto, tensors

    def _contents(self) -> dict[str, Any]:
        proto, tensors = self.serialize()
        return tensors | {OBJECT_GRAPH_KEY: convert(proto.SerializeToString())}

    def snapshot(self) -> dict[str, Array]:
        """All that a checkpoint holds. Nothing is copied, and later updates leave it alone."""
        contents = self._contents()
        for key, tensor in contents.items():
            if tensor.dtype.is_opaque:
                raise TypeError(f"{key} is of dtype {tensor.dtype.name}, which cannot be saved.")
        return {key: tensor._value for key, tensor in contents.items()}

    def write(self, prefix: Any) -> None:
        """Writes a checkpoint now or, while tracing, whenever the graph runs."""
        if context.local.state.handler is None:
            write_bundle(prefix, self.snapshot())
        else:
            contents = self._contents()
            ops.SaveV2.many(prefix, list(contents), [""] * len(contents), contents.values())
