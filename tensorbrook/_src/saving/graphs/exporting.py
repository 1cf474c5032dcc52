"""Graphs to GraphDefs and FunctionDefs that TensorFlow can run."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, registry
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.signature import Attr
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.tensors import shape_to_proto
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, signature_fact
from tensorbrook._src.saving.graphs import attributes, versions
from tensorbrook._src.saving.graphs.portable import portable_form
from tensorbrook._src.saving.graphs.unrunnable import UnrunnableOp

Annotate = Callable[[Node, Any], None]

_SHAPES = Attr("_output_shapes", "shape", True, (), None, None)
# TensorFlow differentiates a loop only if its first two variables count and limit its steps.
_COUNTERS = (Fact((), dtypes.int32),) * 2
_function_numbers = itertools.count()


def _shapes_attr(facts: Iterable[Fact]) -> Any:
    return attributes.encode(_SHAPES, [fact.shape for fact in facts])


def _effect_order(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """For each node with an effect, the nodes that it must wait for to keep program order."""
    waits: dict[Node, list[Node]] = {}
    last_write: list[Node] = []
    reads: list[Node] = []
    for node in nodes:
        if node.effect is Effect.READS:
            waits[node] = last_write
            reads.append(node)
        elif node.effect is not Effect.NONE:
            waits[node] = reads or last_write
            last_write, reads = [node], []
    return waits


class _NodeWriter:
    """Writes the nodes of one graph, into a GraphDef."""

    def __init__(self, functions: FunctionWriter, node_defs: Any, add_shapes: bool) -> None:
        self._functions, self._node_defs, self._add_shapes = functions, node_defs, add_shapes
        self.names: dict[Node, str] = {}
        # By id, for the tensors that go by another name than their node gives them.
        self.aliases: dict[int, str] = {}
        self._expansions: list[Graph] = []

    def name_of(self, node: Node) -> str:
        return self.names.get(node, node.name)

    def edge(self, tensor: SymbolicTensor) -> str:
        return self.aliases.get(id(tensor)) or self._own_edge(tensor)

    def _own_edge(self, tensor: SymbolicTensor) -> str:
        name = self.name_of(tensor.op)
        return f"{name}:{tensor.value_index}" if tensor.value_index else name

    def add(self, name: str, op_name: str, inputs: Iterable[str], **attrs: Any) -> Any:
        node_def = self._node_defs.add(name=name, op=op_name, input=inputs)
        for key, value in attrs.items():
            node_def.attr[key].CopyFrom(
                attributes.encode(getattr(ops, op_name).signature.attrs[key], value)
            )
        return node_def

    def write(self, node: Node, waits: Sequence[Node] = ()) -> Any:
        op = node.definition
        after = ["^" + self.name_of(each) for each in dict.fromkeys([*node.control_inputs, *waits])]
        if (written := self._write_expansion(node, after)) is not None:
            return written
        node_def = self.add(self.name_of(node), op.name, [*map(self.edge, node.inputs), *after])
        node_def.device = node.device
        if isinstance(op, UnrunnableOp):
            self._functions.copy_original(op, node_def)
        else:
            self._write_attrs(node, node_def)
        for name, value in node.annotations.items():
            node_def.attr[name].ParseFromString(value)
        if self._add_shapes and node.outputs and not isinstance(op, UnrunnableOp):
            node_def.attr["_output_shapes"].CopyFrom(_shapes_attr(t.fact for t in node.outputs))
        self._functions.annotate(node, node_def)
        return node_def

    def _write_attrs(self, node: Node, node_def: Any) -> None:
        for name, attr in node.definition.signature.attrs.items():
            value = node.attrs[name]
            if attr.kind == "func":
                value = self._function_names(node, attr)
            elif name == "output_shapes" and not value and not node.definition.is_memoized:
                value = [tensor.fact.shape for tensor in node.outputs]
            node_def.attr[name].CopyFrom(attributes.encode(attr, value))

    def _function_names(self, node: Node, attr: Attr) -> Any:
        value, add = node.attrs[attr.name], self._functions.add
        return [add(callee.graph) for callee in value] if attr.is_list else add(value.graph)

    def _write_expansion(self, node: Node, after: list[str]) -> Any:
        """Writes a node in terms of others, if TensorFlow needs that."""
        if (expand := portable_form(node)) is None:
            return None
        name, scratch = self.name_of(node), Graph("expansion")
        with scratch.as_default():
            arguments = [scratch.add_argument(tensor.fact) for tensor in node.inputs]
            results = expand(arguments)
        if results is NotImplemented:
            return None
        self._expansions.append(scratch)  # Its tensors' ids must stay theirs.
        start = self.add(f"{name}/expanded", "NoOp", after)
        for argument, given in zip(arguments, node.inputs, strict=True):
            self.aliases[id(argument)] = self.edge(given)
        body, waits = scratch.nodes[len(arguments) :], _effect_order(scratch.nodes)
        self.names |= {inner: f"{name}/expanded/{inner.name}" for inner in body}
        for inner in body:
            self.write(inner, waits.get(inner, ())).input.append("^" + start.name)
        ends = [f"^{start.name}", *("^" + self.names[inner] for inner in waits)]
        if not results:
            return self.add(name, "NoOp", ends)
        for tensor in node.outputs:
            self._alias_expanded(tensor)
        types = [result.dtype for result in results]
        return self.add(name, "IdentityN", [*map(self.edge, results), *ends], T=types)

    def _alias_expanded(self, tensor: SymbolicTensor) -> None:
        """Outputs go by number, which an expansion keeps."""


class _BodyWriter(_NodeWriter):
    """Writes the nodes of one graph into a FunctionDef, where outputs go by name."""

    def __init__(self, functions: FunctionWriter, node_defs: Any) -> None:
        super().__init__(functions, node_defs, add_shapes=True)
        self._taken: set[str] = set()

    def free_name(self, wanted: str, forbidden: str = r"[^A-Za-z0-9_./-]") -> str:
        base = name = re.sub(forbidden, "_", wanted).lstrip("_/-.0123456789") or "node"
        numbers = itertools.count(len(self._taken))
        while name in self._taken:
            name = f"{base}_{next(numbers)}"
        self._taken.add(name)
        return name

    def _own_edge(self, tensor: SymbolicTensor) -> str:
        node, position = tensor.op, tensor.value_index
        for arg in node.definition.signature.outputs:
            if position < (length := arg.length(node.attrs)):
                break
            position -= length
        return f"{self.name_of(node)}:{arg.name}:{position + len(_COUNTERS) * _is_loop(node)}"

    def _alias_expanded(self, tensor: SymbolicTensor) -> None:
        self.aliases[id(tensor)] = f"{self.name_of(tensor.op)}:output:{tensor.value_index}"

    def integer(self, name: str, value: int) -> str:
        name = self.free_name(name)
        self.add(name, "Const", (), value=np.array(value, np.int32), dtype=dtypes.int32)
        return f"{name}:output:0"

    def _function_names(self, node: Node, attr: Attr) -> Any:
        if _is_loop(node):
            return self._functions.add(node.attrs[attr.name].graph, part_of_loop=attr.name)
        return super()._function_names(node, attr)

    def write(self, node: Node, waits: Sequence[Node] = ()) -> Any:
        if not _is_loop(node):
            return super().write(node, waits)
        name = self.name_of(node)
        counters = self.integer(f"{name}/counter", 0), self.integer(f"{name}/no_limit", -1)
        node_def = super().write(node, waits)
        node_def.input[:0] = counters
        node_def.attr["T"].list.type[:0] = [fact.dtype.code for fact in _COUNTERS]
        facts = [*_COUNTERS, *(tensor.fact for tensor in node.outputs)]
        for attr in ("output_shapes", "_output_shapes"):
            node_def.attr[attr].CopyFrom(_shapes_attr(facts))
        return node_def


def _is_loop(node: Node) -> bool:
    return node.definition is ops.While or node.definition is ops.StatelessWhile


class FunctionWriter:
    """Collects graphs in a FunctionDefLibrary. `annotate` sees each node with its NodeDef."""

    def __init__(self, annotate: Annotate | None = None) -> None:
        self.library = pb.FunctionDefLibrary()
        self.annotate: Annotate = annotate or (lambda node, node_def: None)
        self._names: dict[tuple[Graph, str | None], str] = {}
        self._copied: set[str] = set()

    def name_for(self, graph: Graph) -> str:
        return function_name(graph)

    def add(self, graph: Graph, part_of_loop: str | None = None) -> str:
        """The name of the function whose inputs are a graph's arguments and then its captures."""
        if (graph, part_of_loop) not in self._names:
            name = self.name_for(graph) + f"_{part_of_loop}" * bool(part_of_loop)
            self._names[graph, part_of_loop] = name
            self.library.function.append(self._function_def(graph, name, part_of_loop))
        return self._names[graph, part_of_loop]

    def copy_original(self, op: UnrunnableOp, node_def: Any) -> None:
        if op.original is None:
            raise op.failure
        original, library = op.original
        for name, value in original.attr.items():
            if not name.startswith("_"):
                node_def.attr[name].CopyFrom(value)
        for definition in library.used_by(original):
            if definition.signature.name not in self._copied:
                self._copied.add(definition.signature.name)
                self.library.function.append(definition)

    def _function_def(self, graph: Graph, name: str, part_of_loop: str | None) -> Any:
        function = pb.FunctionDef(signature={"name": name, "is_stateful": not graph.is_pure()})
        body = _BodyWriter(self, function.node_def)
        counters = [_add_input(function, body, "steps", f) for f in _COUNTERS if part_of_loop]
        for tensor in graph.inputs:
            argument = _add_input(function, body, tensor.op.name, signature_fact(tensor))
            body.names[tensor.op] = body.aliases[id(tensor)] = argument
        nodes = [node for node in graph.nodes if node not in body.names]
        body.names |= {node: body.free_name(node.name) for node in nodes}
        waits = _effect_order(nodes)
        for node in nodes:
            body.write(node, waits.get(node, ()))
        results = [(body.edge(tensor), tensor.fact) for tensor in graph.outputs]
        if part_of_loop == "body":
            inputs = counters[0], body.integer("one", 1)
            step = body.add(body.free_name("next_step"), "AddV2", inputs, T=dtypes.int32)
            results[:0] = zip((f"{step.name}:z:0", counters[1]), _COUNTERS, strict=True)
        for edge, fact in results:
            identity = body.add(body.free_name("Identity"), "Identity", [edge], T=fact.dtype)
            identity.attr["_output_shapes"].CopyFrom(_shapes_attr([fact]))
            output = function.signature.output_arg.add(name=body.free_name("output"))
            _describe(output, fact)
            function.ret[output.name] = f"{identity.name}:output:0"
        for node in waits:
            if node.effect is not Effect.READS:
                function.signature.control_output.append(body.names[node])
                function.control_ret[body.names[node]] = body.names[node]
        return function


def function_name(graph: Graph) -> str:
    """A name that no other graph of this process has. TensorFlow's loader expects this form."""
    if "_function_name" not in vars(graph):
        stem = re.sub(r"^__inference_|_\d+$|[^A-Za-z0-9_]", "", graph.name)
        vars(graph)["_function_name"] = f"__inference_{stem}_{next(_function_numbers)}"
    return str(vars(graph)["_function_name"])


def _describe(arg_def: Any, fact: Fact) -> None:
    arg_def.type = fact.dtype.code
    if fact.handle is not None and fact.dtype is dtypes.resource:
        shape = shape_to_proto(fact.handle.shape)
        arg_def.handle_data.add(dtype=fact.handle.dtype.code, shape=shape)


def _add_input(function: Any, body: _BodyWriter, wanted: str, fact: Fact) -> str:
    attrs = function.arg_attr[len(function.signature.input_arg)].attr
    attrs["_user_specified_name"].s = wanted.encode()
    attrs["_output_shapes"].CopyFrom(_shapes_attr([fact]))
    function.attr["_input_shapes"].list.shape.append(shape_to_proto(fact.shape))
    name = body.free_name(wanted.lower(), forbidden=r"[^a-z0-9_]")
    _describe(function.signature.input_arg.add(name=name), fact)
    return name


def version_def() -> Any:
    return pb.VersionDef(producer=versions.PRODUCER)


def graph_to_graph_def(
    graph: Graph, add_shapes: bool = False, writer: FunctionWriter | None = None
) -> Any:
    """The GraphDef of a graph, with the functions that it calls and all others in `writer`."""
    functions = writer or FunctionWriter()
    graph_def = pb.GraphDef(versions=version_def())
    nodes = _NodeWriter(functions, graph_def.node, add_shapes)
    waits = _effect_order(graph.nodes) if graph.keeps_program_order else {}
    constants = {
        inside.op: outside._value
        for inside, outside in zip(graph.capture_placeholders, graph.captures, strict=True)
        if isinstance(outside, EagerTensor) and not outside.dtype.is_opaque
    }
    last_write: list[Node] = []
    results = {tensor.op for tensor in graph.outputs if tensor.op.definition is ops.Identity}
    for node in graph.nodes:
        if node in constants:
            nodes.add(node.name, "Const", (), value=constants[node], dtype=node.outputs[0].dtype)
        else:
            nodes.write(node, last_write if node in results else waits.get(node, ()))
        if node in waits and node.effect is not Effect.READS:
            last_write = [node]
    if graph.keeps_program_order:
        _add_results(graph, nodes, last_write)
    if functions.library.function:
        graph_def.library.CopyFrom(functions.library)
        graph_def.versions.min_consumer = versions.MIN_CONSUMER_OF_FUNCTIONS
    return graph_def


def _add_results(graph: Graph, nodes: _NodeWriter, last_write: list[Node]) -> None:
    """Programs fetch a function's results as "Identity", "Identity_1" and so on."""
    names = (f"Identity_{number}" if number else "Identity" for number in itertools.count())
    free = (name for name in names if not graph.has_operation(name))
    for tensor in graph.outputs:
        if tensor.op.definition is not ops.Identity:
            inputs = [nodes.edge(tensor), *(f"^{node.name}" for node in last_write)]
            nodes.add(next(free), "Identity", inputs, T=tensor.dtype)


def function_def(graph: Graph) -> Any:
    writer = FunctionWriter()
    writer.add(graph)
    return writer.library.function[-1]


def node_def_of(node: Node) -> Any:
    return _NodeWriter(FunctionWriter(), pb.GraphDef().node, add_shapes=False).write(node)


def attr_of(node: Node, name: str) -> Any:
    attrs = node_def_of(node).attr
    if name not in attrs:
        raise ValueError(f"Operation {node.name!r} has no attribute {name!r}.")
    return attributes.python_value(attrs[name])


def stripped_op_list(graph_def: Any) -> Any:
    """The OpList of the ops that a GraphDef uses."""
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    used = map(registry.find, sorted({node.op for body in bodies for node in body}))
    return pb.OpList(op=[attributes.op_def(op) for op in used if op is not None])


def op_def_of(node: Node) -> Any:
    return attributes.op_def(node.definition)
