"""Loading what TensorFlow 1 saves: one graph, of which each signature is a part."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from tensorbrook._src.core import dispatch, dtypes, nest
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.checkpoints.reader import checkpoint_exists, open_checkpoint
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.saving.checkpoints.object_graph import TABLE_TENSORS
from tensorbrook._src.saving.graphs.importing import import_nodes
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tensorbrook._src.saving.graphs.resources import Resources, names_resource
from tensorbrook._src.saving.graphs.wrapped import WrappedFunction, tensor_from_info
from tensorbrook._src.saving.models import meta_graphs, objects, sandbox
from tensorbrook._src.saving.models.files import Export
from tensorbrook._src.saving.models.functions import Inputs, LoadedConcreteFunction
from tensorbrook._src.saving.models.gradients import SavedGradients
from tensorbrook._src.saving.models.options import LoadOptions
from tensorbrook._src.state.asset import Asset
from tensorbrook._src.state.resource import TrackableResource
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing import arguments

_SPARSE_PARTS = ("indices", "values", "dense_shape")


class _Table(TrackableResource):
    """Lets a model that holds the loaded one save a table of its graph."""

    def __init__(self, node: Node, handle: Tensor) -> None:
        self._node, self._resource_handle = node, handle

    def _create_resource(self) -> Tensor:
        node = self._node
        attrs = {name: node.attrs[name] for name in node.definition.signature.attrs}
        inputs = [convert(tensor.fact.value) for tensor in node.inputs]
        return dispatch.apply(node.definition, inputs, attrs | {"shared_name": ""})[0]

    def _serialize_to_tensors(self) -> dict[str, Any]:
        if self._node.definition is ops.HashTableV2:  # The init op fills it.
            return {}
        types = {"Tkeys": self._node.attrs["key_dtype"], "Tvalues": self._node.attrs["value_dtype"]}
        exported = ops.LookupTableExportV2.many(self.resource_handle, **types)
        return dict(zip(TABLE_TENSORS, exported, strict=True))

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        ops.LookupTableImportV2.many(
            self.resource_handle, *map(restored_tensors.get, TABLE_TENSORS)
        )


class _Initializer(TrackableResource):
    """Holds the init op. Of a saved model's objects, only a resource can run code on loading."""

    def __init__(self, init_op: Any) -> None:
        self._init_op = init_op

    def _create_resource(self) -> Tensor:
        return ops.VarHandleOp(dtype=dtypes.bool, shape=())

    def _initialize(self) -> None:
        self._init_op()


def _spec(leaf: Any, name: str | None = None) -> Any:
    if isinstance(leaf, Tensor):
        return TensorSpec(leaf.shape, leaf.dtype, name)
    return None if isinstance(leaf, Node) else arguments.spec_of(leaf)


class _Signature(LoadedConcreteFunction):
    """The part of the graph between a SignatureDef's inputs and outputs."""

    def __init__(self, whole: WrappedFunction, key: str, proto: Any) -> None:
        feeds, fetches = (
            {name: tensor_from_info(infos[name], whole.graph) for name in sorted(infos)}
            for infos in (proto.inputs, proto.outputs)
        )

        def inputs() -> Inputs:
            return (), {name: _spec(feed, name) for name, feed in feeds.items()}

        def build() -> tuple[GraphFunction, Any]:
            pruned = WrappedFunction(whole.graph, feeds, fetches, whole.resources, key)
            return pruned._function, nest.map_structure(_spec, fetches)

        super().__init__(inputs, build)
        self.prune = whole.prune
        self.flat_keywords = [each for item in feeds.items() for each in _flat_keywords(*item)]


def _flat_keywords(name: str, feed: Any) -> list[str]:
    if isinstance(feed, SparseTensor):
        return [f"{name}_{part}" for part in _SPARSE_PARTS]
    count = len(nest.flatten(feed, expand_composites=True))
    return [name] if count == 1 else [f"{name}_component_{position}" for position in range(count)]


class GraphLoader:
    """Imports the graph, and wraps its variables, tables and signatures in objects."""

    def __init__(self, export: Export, meta_graph: Any, options: LoadOptions) -> None:
        self._export, self._meta_graph, self._options = export, meta_graph, options
        self._root: Any = objects.LoadedObject()
        self._resources = Resources()
        self._graph = Graph("saved_model")
        self._graph.keeps_program_order = False
        # By the name of its node.
        self._variables: dict[str, Variable] = {}

    def build(self) -> Any:
        """The root. Raises ValueError, TypeError or LookupError if the graph makes no sense."""
        root, graph, meta_graph = self._root, self._graph, self._meta_graph
        paths = meta_graphs.asset_feeds(self._export, meta_graph)
        root.asset_paths = [Asset(path) for path in paths.values()]
        fed = {
            name: graph.capture(asset.asset_path)
            for name, asset in zip(paths, root.asset_paths, strict=True)
        }
        guard, gradients = sandbox.guard(self._options), SavedGradients(meta_graph.graph_def)
        library = FunctionLibrary(meta_graph.graph_def, guard, gradients.adjust)
        import_nodes(meta_graph.graph_def, graph, input_map=fed, library=library)
        self._wrap_state()
        whole = WrappedFunction(graph, {}, [], self._resources)
        root.graph = whole.graph = graph
        root.prune = whole.prune
        signatures = meta_graphs.public_signatures(meta_graph)
        root.signatures = objects.SignatureMap(
            {key: _Signature(whole, key, proto) for key, proto in signatures.items()}
        )
        root.restore = functools.partial(_restore, whole, meta_graph.saver_def, self._variables)
        init_op = meta_graphs.init_op_name(meta_graph)
        tables = meta_graphs.collection(meta_graph, "table_initializer", "node_list")
        root.initializer = _Initializer(whole.prune([], [init_op] if init_op else tables))
        return root

    def _wrap_state(self) -> None:
        declared = {}
        for key in ("variables", "local_variables", "trainable_variables"):
            for data in meta_graphs.collection(self._meta_graph, key, "bytes_list"):
                proto = parsing.parse_binary(pb.VariableDef, data, self._export.path)
                proto.trainable |= key == "trainable_variables"
                declared[proto.variable_name.partition(":")[0]] = proto
        tables = {}
        for node in filter(names_resource, self._graph.nodes):
            handle = self._resources.handle(node)
            if "dtype" not in node.attrs:
                tables[id(handle)] = _Table(node, handle)
            elif id(handle) not in self._resources.variables:
                trainable = node.name in declared and declared[node.name].trainable
                variable = objects.empty_variable(
                    node.attrs["shape"], node.attrs["dtype"], name=node.name, trainable=trainable
                )._with_handle(handle)
                self._variables[node.name] = self._resources.variables[id(handle)] = variable
        self._root._tables = list(tables.values())

    def restore(self) -> None:
        """Reads the checkpoint, and then runs the init op."""
        root, prefix = self._root, self._export.variables
        # A graph's variables may all be set by its init op, and then it comes with no checkpoint.
        is_needed = self._meta_graph.HasField("saver_def") and self._variables
        if (
            is_needed or checkpoint_exists(prefix)
        ) and not self._options.experimental_skip_checkpoint:
            root.restore(prefix)
        root.initializer._initialize()
        variables = self._variables.values()
        root.variables = [each for each in variables if objects.cell_of(each).array is not None]


def _restore(
    whole: WrappedFunction, saver: Any, variables: Mapping[str, Variable], path: Any
) -> None:
    """Restores the graph's variables from a checkpoint, with its saver or else by their names."""
    if saver.restore_op_name:
        whole.prune([saver.filename_tensor_name], [saver.restore_op_name])(convert(path))
        return
    reader = open_checkpoint(path)
    for name in variables.keys() & reader.tensors:
        variables[name].assign(reader.read(name))
