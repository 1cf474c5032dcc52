"""Describing a graph of objects as a MetaGraphDef."""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Callable
from typing import Any

from tensorbrook._src import version
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.structures import NotEncodableError
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.saving.checkpoints.object_graph import (
    TABLE_ATTRIBUTE,
    TABLE_TENSORS,
    ObjectGraph,
    own_tensors,
)
from tensorbrook._src.saving.graphs.exporting import graph_to_graph_def, stripped_op_list
from tensorbrook._src.saving.models import constants, discovery, objects
from tensorbrook._src.saving.models.binding import flat_specs
from tensorbrook._src.saving.models.functions import LoadedFunction
from tensorbrook._src.saving.models.meta_graphs import tensor_info
from tensorbrook._src.saving.models.options import SaveOptions
from tensorbrook._src.saving.models.serving_graph import ServingGraph, is_constant, untracked
from tensorbrook._src.saving.models.signatures import flat_keywords
from tensorbrook._src.saving.models.write_functions import (
    ModelFunctions,
    argument_order,
    function_spec,
)
from tensorbrook._src.state.asset import Asset
from tensorbrook._src.state.resource import TrackableResource
from tensorbrook._src.state.trackable import _TupleWrapper
from tensorbrook._src.tracing.concrete import ConcreteFunction
from tensorbrook._src.tracing.function import Function

_IDENTIFIERS = [
    (objects.SignatureMap, objects.SIGNATURE_MAP),
    (list, objects.LIST),
    (_TupleWrapper, objects.TUPLE),
    (dict, objects.DICT),
]


def traces_of(function: Any) -> list[ConcreteFunction]:
    if isinstance(function, ConcreteFunction):
        return [function]
    return list(function._trackable_children("savedmodel").values())


def _trace(function: Callable[..., Any], *specs: Any) -> ConcreteFunction:
    return Function(function, autograph=False).get_concrete_function(*specs)


def _state_functions(obj: Any, tensors: dict[str, Tensor]) -> tuple[str, Any, Any]:
    """The name, and the two functions, through which a loader checkpoints an object."""
    specs = {name: TensorSpec(None, tensor.dtype) for name, tensor in tensors.items()}

    def save_fn() -> dict[str, Tensor]:
        return own_tensors(obj)

    def restore_fn(restored_tensors: dict[str, Tensor]) -> None:
        obj._restore_from_tensors(restored_tensors)

    if tuple(tensors) != TABLE_TENSORS:
        return objects.ALL_TENSORS, _trace(save_fn), _trace(restore_fn, specs)

    def save_table(checkpoint_key: Tensor) -> list[dict[str, Tensor]]:
        return [
            {"name": checkpoint_key + name, "slice_spec": convert(""), "tensor": tensor}
            for name, tensor in save_fn().items()
        ]

    def restore_table(keys: Tensor, values: Tensor) -> None:
        restore_fn(dict(zip(TABLE_TENSORS, (keys, values), strict=True)))

    key = TensorSpec((), dtypes.string)
    return TABLE_ATTRIBUTE, _trace(save_table, key), _trace(restore_table, *specs.values())


class _IdentityMap(dict[Any, Any]):
    """Keyed by identity, since variables cannot be hashed."""

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(id(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(id(key), value)


class MetaGraphWriter:
    """Fills a MetaGraphDef. Its nodes start with those of `graph`, under the same numbers."""

    def __init__(self, graph: ObjectGraph, options: SaveOptions, meta_graph: Any) -> None:
        self._graph, self._options, self._meta_graph = graph, options, meta_graph
        self._nodes = meta_graph.object_graph_def.nodes
        self._serving = ServingGraph()
        self._functions = ModelFunctions(meta_graph.object_graph_def, self._node_id, options)
        # By the id of a tensor that functions capture: the tensor, and the node that stands for it.
        self._captured: dict[int, tuple[Tensor, int]] = {}
        self._object_map: dict[Any, Any] = _IdentityMap()
        # The name of each asset's copy, by the path of the original.
        self.assets: dict[str, str] = {}

    def write(self, signatures: objects.SignatureMap) -> None:
        graph, meta_graph = self._graph, self._meta_graph
        for node_id, obj in enumerate(graph.objects):
            # Without Keras, TensorFlow cannot load an object that has slots as such.
            slots = {
                f"_slot_{variable}_{name}": slot for variable, name, slot in graph.slots[node_id]
            }
            graph.children[node_id] |= slots
            graph.link(node_id, node := self._nodes.add())
            node.ClearField("slot_variables")
            if not discovery.is_function(obj):
                self._write_object(node_id, obj)
        for node_id, obj in enumerate(graph.objects):
            node = self._nodes[node_id]
            if isinstance(obj, ConcreteFunction):
                self._write_trace(node, obj)
            elif discovery.is_function(obj):
                self._write_function(node, obj)
            elif not node.HasField("variable") and (tensors := own_tensors(obj)):
                self._write_state_functions(node, *_state_functions(obj, tensors))
        for alias, function in self._options.function_aliases.items():
            for each in function if isinstance(function, list) else [function]:
                names = map(self._functions.add_trace, traces_of(each))
                meta_graph.meta_info_def.function_aliases.update(dict.fromkeys(names, alias))
        self._functions.add_gradients()
        self._write_serving_graph(signatures)

    def _write_object(self, node_id: int, obj: Any) -> None:
        node, tensors = self._nodes[node_id], []
        if hasattr(type(obj), "_export_to_saved_model_graph"):
            tensors = obj._export_to_saved_model_graph(
                object_map=self._object_map, tensor_map={}, options=self._options
            )
        if isinstance(obj, Asset):
            node.asset.asset_file_def_index = len(self._meta_graph.asset_file_def)
            info = tensor_info(self._serving.add_asset(obj.asset_path))
            self._meta_graph.asset_file_def.add(tensor_info=info, filename=self._asset_name(obj))
        elif isinstance(obj, TrackableResource):
            node.resource.SetInParent()
            self._serving.add_resource(
                obj.resource_handle, self._method(node_id, "_create_resource")
            )
        elif hasattr(type(obj), "_write_object_proto"):
            obj._write_object_proto(node, self._options)
        if node.WhichOneof("kind") is None:
            kinds = (name for kind, name in _IDENTIFIERS if isinstance(obj, kind))
            node.user_object.identifier = next(kinds, "_generic_user_object")
            node.user_object.version.producer = node.user_object.version.min_consumer = 1
        for tensor in tensors:
            if id(tensor) not in self._captured:
                self._captured[id(tensor)] = tensor, node_id
                if node.HasField("variable"):
                    self._serving.add_variable(tensor, node.variable.name)

    def _method(self, node_id: int, name: str) -> ConcreteFunction:
        return traces_of(self._graph.objects[self._graph.children[node_id][name]])[0]

    def _asset_name(self, asset: Asset) -> str:
        path = os.fsdecode(asset.asset_path.numpy())
        if path not in self.assets:
            name = os.path.basename(path.rstrip("/"))
            candidates = itertools.chain([name], (f"{name}{n}" for n in itertools.count(1)))
            self.assets[path] = next(c for c in candidates if c not in self.assets.values())
        return self.assets[path]

    def _node_id(self, tensor: Tensor, user: Graph) -> int:
        if id(tensor) not in self._captured:
            if not is_constant(tensor):
                raise untracked(tensor, user)
            self._captured[id(tensor)] = tensor, len(self._nodes)
            self._nodes.add(constant={"operation": self._serving.tensor(tensor, user).op.name})
        return self._captured[id(tensor)][1]

    def _write_function(self, node: Any, function: Any) -> None:
        names = []
        for trace in traces_of(function):
            try:
                # A trace that was made for use inside another function may capture its tensors.
                if all(isinstance(tensor, EagerTensor) for tensor in trace.graph.captures):
                    names.append(self._functions.add_trace(trace))
            except (NotEncodableError, NotImplementedError) as error:
                message = f"A trace of {function._name} is left out of the SavedModel. {error}"
                warnings.warn(message, stacklevel=5)
        if isinstance(function, LoadedFunction):
            spec = function.function_spec
        else:
            spec = function_spec(function._parameters, function.input_signature)
        node.function.CopyFrom(pb.SavedFunction(concrete_functions=names, function_spec=spec))

    def _write_trace(self, node: Any, trace: ConcreteFunction) -> None:
        keywords = flat_keywords(trace)
        positional = len(flat_specs(trace.structured_input_signature[0]))
        saved = pb.SavedBareConcreteFunction(
            concrete_function_name=self._functions.add_trace(trace),
            argument_keywords=[keywords[position] for position in argument_order(trace)],
            allowed_positional_arguments=1 if len(keywords) == 1 else positional,
            function_spec=function_spec(trace._parameters),
        )
        node.bare_concrete_function.CopyFrom(saved)

    def _write_state_functions(self, node: Any, name: str, save: Any, restore: Any) -> None:
        pair = node.saveable_objects[name]
        pair.save_function = len(self._nodes)
        self._write_trace(self._nodes.add(), save)
        pair.restore_function = len(self._nodes)
        self._write_trace(self._nodes.add(), restore)

    def _write_serving_graph(self, signatures: objects.SignatureMap) -> None:
        meta_graph, serving = self._meta_graph, self._serving
        for key, signature in signatures.items():
            meta_graph.signature_def[key].CopyFrom(serving.signature_def(key, signature))
        resources = (
            i for i, obj in enumerate(self._graph.objects) if isinstance(obj, TrackableResource)
        )
        init_op = serving.init_op([self._method(node_id, "_initialize") for node_id in resources])
        key = constants.INIT_OP_SIGNATURE_KEY
        meta_graph.signature_def[key].outputs[key].name = init_op
        meta_graph.collection_def[constants.MAIN_OP_KEY].node_list.value.append(init_op)
        if not self._options.experimental_skip_saver:
            meta_graph.saver_def.CopyFrom(serving.saver_def(self._graph))
        graph_def = graph_to_graph_def(serving.graph, add_shapes=True, writer=self._functions)
        meta_graph.graph_def.CopyFrom(graph_def)
        info = meta_graph.meta_info_def
        info.tags.extend(dict.fromkeys([constants.SERVING, *(self._options.extra_tags or ())]))
        info.stripped_op_list.CopyFrom(stripped_op_list(graph_def))
        info.stripped_default_attrs = True
        info.tensorflow_version, info.tensorflow_git_version = version.VERSION, version.GIT_VERSION
