"""Loading what TensorFlow 2 saves: a graph of objects, with functions and a checkpoint."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from tensorbrook._src.core.tensor import from_array
from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.saving.checkpoints.object_graph import Slot
from tensorbrook._src.saving.checkpoints.restoring import Restoration, listing
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tensorbrook._src.saving.models import binding, objects, sandbox
from tensorbrook._src.saving.models.files import Export
from tensorbrook._src.saving.models.functions import LoadedConcreteFunction, LoadedFunction
from tensorbrook._src.saving.models.gradients import SavedGradients
from tensorbrook._src.saving.models.options import LoadOptions
from tensorbrook._src.state.asset import Asset
from tensorbrook._src.state.trackable import ListWrapper, Trackable, wrap
from tensorbrook._src.state.variable import Variable

# A saved list has only the positions of its trackable items, and None fills the gaps.
MAX_LIST_GAPS = 1 << 22
_FUNCTION_KINDS = ("function", "bare_concrete_function")


class _Alias(list[Any]):
    """The traces that share an alias. If they are all of one function, it also acts as that."""

    def __init__(self, traces: Iterable[Any], function: Any) -> None:
        super().__init__(traces)
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._function is None:
            raise TypeError("This alias stands for a list of traces; call one of them.")
        return self._function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_function"), name)


class ObjectLoader:
    """Makes an object for each node, joins them, and gives them their state."""

    def __init__(self, export: Export, meta_graph: Any, options: LoadOptions) -> None:
        self._export, self._meta_graph, self._options = export, meta_graph, options
        self._graph = meta_graph.object_graph_def
        self._nodes = list(self._graph.nodes)
        self._kinds = [node.WhichOneof("kind") for node in self._nodes]
        self._gradients = SavedGradients(meta_graph.graph_def)
        steps = sandbox.guard(options), binding.private_resources(), self._gradients.adjust
        self._library = FunctionLibrary(meta_graph.graph_def, *steps)
        self._objects: list[Any] = []
        self._traces: dict[str, LoadedConcreteFunction] = {}
        # By the id of an object: its children by name.
        self._children: dict[int, dict[str, Any]] = {}
        self._gaps_left = MAX_LIST_GAPS

    def build(self) -> Any:
        """The root. Raises ValueError or TypeError if the nodes make no sense."""
        if not self._nodes:
            raise ValueError("its graph of objects is empty")
        self._objects = list(map(self._make, self._nodes, self._kinds))
        names = {ref.node_id: ref.local_name for node in self._nodes[::-1] for ref in node.children}
        for node_id, (node, kind) in enumerate(zip(self._nodes, self._kinds, strict=True)):
            if kind in _FUNCTION_KINDS:
                self._objects[node_id] = self._make_function(node, kind, names.get(node_id, "root"))
        for node, obj in zip(self._nodes, self._objects, strict=True):
            self._join(node, obj)
        self._gradients.link(self._library, self._graph, self._objects)
        root = self._objects[0]
        if self._options.experimental_load_function_aliases:
            vars(root)["function_aliases"] = self._aliases()
        return root

    def _aliases(self) -> dict[str, Any]:
        names: dict[str, list[str]] = {}
        for name, alias in sorted(self._meta_graph.meta_info_def.function_aliases.items()):
            names.setdefault(alias, []).append(name)
        functions = {
            frozenset(node.function.concrete_functions): obj
            for node, obj in zip(self._nodes, self._objects, strict=True)
            if node.HasField("function")
        }
        return {
            alias: _Alias(map(self._trace, traces), functions.get(frozenset(traces)))
            for alias, traces in names.items()
        }

    def _get(self, node_id: int) -> Any:
        if not 0 <= node_id < len(self._objects):
            raise ValueError(f"it refers to object {node_id}, but has {len(self._objects)}")
        return self._objects[node_id]

    def _make(self, node: Any, kind: str | None) -> Any:
        """None for a function, and for a tensor inside one."""
        match kind:
            case "user_object":
                return _make_user_object(node)
            case "variable":
                saved = node.variable
                return objects.empty_variable(
                    tensors.shape_from_proto(saved.shape),
                    tensors.dtype_from_enum(saved.dtype),
                    name=saved.name or None,
                    trainable=saved.trainable,
                    synchronization=saved.synchronization,
                    aggregation=saved.aggregation,
                )
            case "constant":
                value = self._constants[node.constant.operation].attr["value"].tensor
                return from_array(tensors.array_from_proto(value))
            case "asset":
                asset = self._meta_graph.asset_file_def[node.asset.asset_file_def_index]
                return Asset(self._export.asset_path(asset.filename))
            case "resource":
                return objects.LoadedResource()
            case None:
                return objects.LoadedObject()
        return None

    @functools.cached_property
    def _constants(self) -> dict[str, Any]:
        return {node.name: node for node in self._meta_graph.graph_def.node if node.op == "Const"}

    def _trace(self, name: str) -> LoadedConcreteFunction:
        if name not in self._traces:
            if name not in self._graph.concrete_functions or name not in self._library.definitions:
                raise ValueError(f"it lacks the function {name!r}")
            proto = self._graph.concrete_functions[name]
            bound = list(map(self._get, proto.bound_inputs))
            self._traces[name] = binding.bound_function(
                self._library, name, proto, bound, self._export.path
            )
        return self._traces[name]

    def _make_function(self, node: Any, kind: str, name: str) -> Any:
        if kind == "function":
            traces = list(map(self._trace, node.function.concrete_functions))
            for trace in traces:
                trace.function_spec = node.function.function_spec
            return LoadedFunction(name, node.function.function_spec, traces)
        saved = node.bare_concrete_function
        trace = self._trace(saved.concrete_function_name)
        trace.flat_keywords = saved.argument_keywords
        if saved.HasField("function_spec"):
            trace.function_spec = saved.function_spec
        return trace

    def _join(self, node: Any, obj: Any) -> None:
        children = {ref.local_name: self._get(ref.node_id) for ref in node.children}
        self._children[id(obj)] = children
        if isinstance(obj, objects.SignatureMap):
            obj._signatures = children
        elif isinstance(obj, list):
            self._fill_list(obj, children)
        elif isinstance(obj, dict):
            obj.update(children)
        elif isinstance(obj, Trackable):
            _set_attributes(obj, children)
        elif obj is self._objects[0] and "signatures" in children:
            obj.signatures = children["signatures"]
        if isinstance(obj, objects.LoadedOptimizer):
            for variable_id, name, slot_id in _slots(node):
                obj._keep_slot(self._get(variable_id), name, self._get(slot_id))
        if node.saveable_objects and isinstance(obj, objects.LoadedObject | objects.LoadedResource):
            state = objects.SavedState(
                {
                    name: (self._get(pair.save_function), self._get(pair.restore_function))
                    for name, pair in node.saveable_objects.items()
                }
            )
            vars(obj).update(
                _serialize_to_tensors=state.serialize, _restore_from_tensors=state.restore
            )

    def _fill_list(self, items: list[Any], children: dict[str, Any]) -> None:
        by_position = {int(name): child for name, child in children.items() if name.isdecimal()}
        length = max(by_position, default=-1) + 1
        self._gaps_left -= length - len(by_position)
        if self._gaps_left < 0:
            raise ValueError(f"its lists have more than {MAX_LIST_GAPS} gaps")
        items.extend(map(by_position.get, range(length)))
        # The fields of a named tuple.
        vars(items).update(
            {n: c for n, c in children.items() if n.isidentifier() and not hasattr(items, n)}
        )

    def restore(self) -> None:
        """Reads the checkpoint, and then fills the resources."""
        variables = [obj for obj in self._objects if isinstance(obj, Variable)]
        has_state = variables or any(node.saveable_objects for node in self._nodes)
        if has_state and not self._options.experimental_skip_checkpoint:
            reader = open_checkpoint(self._export.variables)
            restoration = Restoration(reader, lambda obj: self._children[id(obj)])
            restoration.expect_partial = True
            restoration.restore({0: self._objects[0]})
            missing = [each.name for each in variables if objects.cell_of(each).array is None]
            if missing and not self._options.allow_partial_checkpoint:
                raise AssertionError(
                    f"{reader.path} has no value for these variables:{listing(missing)}\n"
                    "To load the rest, pass LoadOptions(allow_partial_checkpoint=True)."
                )
        for obj in self._objects:
            if isinstance(obj, objects.LoadedResource):
                obj._initialize()


def _slots(node: Any) -> list[Slot]:
    slots = list(map(Slot.from_proto, node.slot_variables))
    for child in node.children:
        if match := objects.SLOT_CHILD.fullmatch(child.local_name):
            slots.append(Slot(int(match[1]), match[2], child.node_id))
    return slots


def _make_user_object(node: Any) -> Any:
    identifier = node.user_object.identifier
    if identifier in (objects.LIST, objects.TUPLE):
        return ListWrapper([])
    if identifier == objects.DICT:
        return wrap({})
    if identifier == objects.SIGNATURE_MAP:
        return objects.SignatureMap({})
    if _slots(node):
        return objects.LoadedOptimizer()
    if any(child.local_name == "__call__" for child in node.children):
        return objects.LoadedCallable()
    return objects.LoadedObject()


def _set_attributes(obj: Trackable, children: dict[str, Any]) -> None:
    """A child never takes the place of what makes the object work."""
    methods = (*objects.RESOURCE_METHODS, "__call__")
    for name, child in children.items():
        if objects.SLOT_CHILD.fullmatch(name):
            continue
        if isinstance(child, Trackable):
            obj._track_trackable(child, name, overwrite=True)
        if name in methods or not (name.startswith("_self_") or hasattr(obj, name)):
            vars(obj)[name] = child
