"""Importing a GraphDef: its nodes are renamed and rewired as the options say, and then added."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.capi import memory, op_defs
from tensorbrook._src.capi.boundary import CData, Handle, c, encoded, export, fill, to_c
from tensorbrook._src.capi.graphs import (
    CONTROL,
    Graph,
    Operation,
    Output,
    require_valid_name,
    unused_name,
)
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.saving.graphs import versions
from tensorbrook._src.saving.graphs.edges import Edge, parse_edge
from tensorbrook._src.saving.graphs.importing import COLOCATION, LOCATION_PREFIX, colocated_with


class Options(Handle, deleter="TF_DeleteImportGraphDefOptions"):
    def __init__(self) -> None:
        self.prefix = self.default_device = ""
        self.uniquifies_names = self.uniquifies_prefix = False
        self.validates_colocation = True
        self.input_map: dict[Edge, Output] = {}
        self.control_inputs: list[Operation] = []
        self.return_outputs: list[Edge] = []
        self.return_operations: list[str] = []


class Results(Handle, deleter="TF_DeleteImportGraphDefResults"):
    def __init__(self, outputs: list[Output], operations: list[Operation], unused: list[Edge]):
        self.outputs, self.operations, self.unused = outputs, operations, unused
        self._arrays: list[CData] = []

    def lend_array(self, place: CData, values: list[Any]) -> None:
        """Points `place` to an array that lasts as long as this object."""
        item_type = c.ffi.typeof(place).item.item
        self._arrays.append(c.ffi.new(c.ffi.getctype(item_type, "[]"), list(map(to_c, values))))
        fill(place, 1, self._arrays[-1:])


class _Import:
    def __init__(self, graph: Graph, graph_def: Any, options: Options) -> None:
        self._graph, self._options = graph, options
        self._node_defs = {node_def.name: node_def for node_def in graph_def.node}
        if len(self._node_defs) < len(graph_def.node):
            raise ValueError("The names of the GraphDef's nodes are not unique")
        self._prefix = self._choose_prefix()
        self.names = self._choose_names()

    def _choose_prefix(self) -> str:
        prefix = self._options.prefix.removesuffix("/")
        if not prefix:
            return ""
        require_valid_name(prefix)
        is_uniquified = self._options.uniquifies_prefix
        return (unused_name(prefix, self._graph.scopes) if is_uniquified else prefix) + "/"

    def _choose_names(self) -> dict[str, str]:
        names = {name: self._prefix + name for name in self._node_defs}
        if self._options.uniquifies_names:
            scopes, taken = self._graph.scopes, set(names.values())
            for name, wanted in names.items():
                if wanted in scopes:
                    names[name] = unused_name(wanted, scopes, taken)
                    taken.add(names[name])
        return names

    def check(self) -> None:
        """All that can be checked before the nodes are read."""
        options = self._options
        self._graph.require_own(options.control_inputs)
        for edge, source in options.input_map.items():
            self._graph.require_own([source.op])
            if edge.is_control != (source.position == CONTROL):
                raise ValueError(f"The mapping for {edge.node!r} mixes a control edge and a tensor")
        asked = [edge.node for edge in options.return_outputs if edge not in options.input_map]
        for name in (*asked, *options.return_operations):
            if name not in self._node_defs:
                raise ValueError(f"{name!r} is to be returned, but the GraphDef has no such node")
        for name, node_def in self._node_defs.items():
            if not name.startswith("_"):  # TensorFlow's own rewrites make such names.
                require_valid_name(name)
            for other in colocated_with(node_def) if options.validates_colocation else ():
                if other not in self._node_defs:
                    raise ValueError(
                        f"Node {name!r} expects to be colocated with unknown node {other!r}"
                    )

    def vet(self, nodes: dict[str, Node]) -> None:
        options = self._options
        for edge in (*options.input_map, *options.return_outputs):
            if edge.node in self.names and not edge.is_control:
                outputs = nodes[self.names[edge.node]].outputs
                if edge.position >= len(outputs):
                    raise ValueError(f"Node {edge.node!r} has no output {edge.position}")

    def _input(self, text: str) -> str:
        edge = parse_edge(text)
        if edge in self._options.input_map:
            return self._options.input_map[edge].edge
        if edge.node not in self.names:
            raise ValueError(f"The input {text!r} is not in the GraphDef")
        return text.replace(edge.node, self.names[edge.node], 1)

    def rewritten(self, node_def: Any) -> Any:
        result, options = op_defs.copy_of(node_def), self._options
        result.name = self.names[node_def.name]
        result.device = node_def.device or options.default_device
        inputs = list(map(self._input, node_def.input))
        # The others wait through their inputs.
        if all(parse_edge(text) in options.input_map for text in node_def.input):
            inputs += [f"^{operation.name}" for operation in options.control_inputs]
        waits = dict.fromkeys(text for text in inputs if text.startswith("^"))
        result.input[:] = [*(text for text in inputs if text not in waits), *waits]
        if others := colocated_with(node_def):
            renamed = (self.names.get(other, other) for other in others)
            result.attr[COLOCATION].list.s[:] = [LOCATION_PREFIX + encoded(n) for n in renamed]
        if node_def.op in ("Enter", "RefEnter") and "frame_name" in result.attr:
            frame = result.attr["frame_name"]
            frame.s = encoded(self._prefix) + frame.s
        return result

    def results(self) -> Results:
        graph, names, options = self._graph, self.names, self._options
        outputs = [
            options.input_map.get(edge) or graph.output(edge._replace(node=names[edge.node]))
            for edge in options.return_outputs
        ]
        operations = [graph.by_name[names[name]] for name in options.return_operations]
        used = {parse_edge(text) for each in self._node_defs.values() for text in each.input}
        unused = [edge for edge in options.input_map if edge.node not in names and edge not in used]
        return Results(outputs, operations, sorted(unused))


def import_graph_def(
    graph: Graph, graph_def: Any, options: Options, strict: bool = True
) -> Results:
    """Unless `strict`, a node that cannot run fails only in a run that reaches it."""
    versions.require_readable(graph_def.versions)
    functions, library = graph.functions, graph_def.library
    with graph.lock:
        job = _Import(graph, graph_def, options)
        job.check()
        own_types = {function.signature.name for function in library.function}
        for op_type in {node.op for node in graph_def.node if strict} - own_types:
            # An op of TensorFlow's that we lack fails only if it is run.
            if not op_defs.is_op_of_tensorflow(op_type) and not op_type.startswith("_"):
                functions.op_def(op_type)
        node_defs = list(map(job.rewritten, graph_def.node))
        current, functions.producer = functions.producer, graph_def.versions.producer
        try:
            graph.extend(node_defs, library.function, strict, job.vet)
        finally:
            functions.producer = current
        for node_def in node_defs:
            node_def.attr.pop("_output_shapes", None)  # The graph knows them now.
        graph.gradient_functions |= {g.function_name: g.gradient_func for g in library.gradient}
        graph.versions.producer = min(graph.versions.producer, graph_def.versions.producer)
        graph.versions.min_consumer = max(
            graph.versions.min_consumer, graph_def.versions.min_consumer
        )
        return job.results()


@export
def TF_GraphImportGraphDefWithResults(graph: Graph, buffer: CData, options: Options) -> Results:
    return import_graph_def(graph, memory.read_buffer(pb.GraphDef, buffer), options)


@export
def TF_GraphImportGraphDef(graph: Graph, buffer: CData, options: Options) -> None:
    TF_GraphImportGraphDefWithResults(graph, buffer, options)


@export
def TF_GraphImportGraphDefWithReturnOutputs(
    graph: Graph, buffer: CData, options: Options, outputs: CData, count: int
) -> None:
    if count != len(options.return_outputs) or (count and not outputs):
        raise ValueError(f"There must be room for just {len(options.return_outputs)} outputs")
    fill(outputs, count, TF_GraphImportGraphDefWithResults(graph, buffer, options).outputs)


@export
def TF_NewImportGraphDefOptions() -> Options:
    return Options()


@export
def TF_ImportGraphDefOptionsSetPrefix(options: Options, prefix: str) -> None:
    options.prefix = prefix


@export
def TF_ImportGraphDefOptionsSetDefaultDevice(options: Options, device: str) -> None:
    options.default_device = device


@export
def TF_ImportGraphDefOptionsSetUniquifyNames(options: Options, is_on: bool) -> None:
    options.uniquifies_names = is_on


@export
def TF_ImportGraphDefOptionsSetUniquifyPrefix(options: Options, is_on: bool) -> None:
    options.uniquifies_prefix = is_on


@export
def TF_ImportGraphDefOptionsSetValidateColocationConstraints(options: Options, is_on: bool) -> None:
    options.validates_colocation = is_on


@export
def TF_ImportGraphDefOptionsAddInputMapping(
    options: Options, name: str, index: int, source: Output
) -> None:
    options.input_map[Edge(name, index)] = source


@export
def TF_ImportGraphDefOptionsRemapControlDependency(
    options: Options, name: str, source: Operation
) -> None:
    options.input_map[Edge(name, CONTROL)] = Output(source, CONTROL)


@export
def TF_ImportGraphDefOptionsAddControlDependency(options: Options, earlier: Operation) -> None:
    options.control_inputs.append(earlier)


@export
def TF_ImportGraphDefOptionsAddReturnOutput(options: Options, name: str, index: int) -> None:
    options.return_outputs.append(Edge(name, index))


@export
def TF_ImportGraphDefOptionsAddReturnOperation(options: Options, name: str) -> None:
    options.return_operations.append(name)


@export
def TF_ImportGraphDefOptionsNumReturnOutputs(options: Options) -> int:
    return len(options.return_outputs)


@export
def TF_ImportGraphDefOptionsNumReturnOperations(options: Options) -> int:
    return len(options.return_operations)


@export
def TF_ImportGraphDefResultsReturnOutputs(results: Results, count: CData, outputs: CData) -> None:
    fill(count, 1, [len(results.outputs)])
    results.lend_array(outputs, results.outputs)


@export
def TF_ImportGraphDefResultsReturnOperations(
    results: Results, count: CData, operations: CData
) -> None:
    fill(count, 1, [len(results.operations)])
    results.lend_array(operations, results.operations)


@export
def TF_ImportGraphDefResultsMissingUnusedInputMappings(
    results: Results, count: CData, names: CData, indices: CData
) -> None:
    fill(count, 1, [len(results.unused)])
    results.lend_array(names, [results.lend(edge.node) for edge in results.unused])
    results.lend_array(indices, [edge.position for edge in results.unused])
