"""TF_Function: a FunctionDef, which may be cut out of a graph."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.capi import memory, op_defs
from tensorbrook._src.capi.boundary import CData, Handle, as_text, c, export, fill, items_of
from tensorbrook._src.capi.graphs import Graph, Operation, Output
from tensorbrook._src.core.op import Effect
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.schema_graphs import REFERENCE_OFFSET


class Function(Handle, deleter="TF_DeleteFunction"):
    def __init__(self, definition: Any) -> None:
        self.definition = op_defs.copy_of(definition)


class _Names:
    """A function's arguments, results and nodes share one space of names."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def exactly(self, name: str) -> str:
        if name in self._taken:
            raise ValueError(f"Two outputs of the function are named {name!r}")
        self._taken.add(name)
        return name

    def like(self, name: str) -> str:
        candidates = itertools.chain([name], (f"{name}_{n}" for n in itertools.count()))
        return self.exactly(next(each for each in candidates if each not in self._taken))

    def for_argument(self, name: str) -> str:
        plain = re.sub("[^a-z0-9]", "_", name.lower()).lstrip("0123456789_")
        return self.like(plain or "unknown")


def _edges_of(operation: Operation, name: str) -> list[str]:
    """How a function names the outputs of a node: by argument, and place in that argument."""
    return [
        f"{name}:{arg.name}:{index}"
        for arg in operation.op_def.output_arg
        for index in range(op_defs.length_of(arg, operation.node_def.attr))
    ]


def _plain_type(output: Output) -> int:
    if output.type > REFERENCE_OFFSET:
        raise ValueError(f"{output.edge!r} is a reference, which a function cannot take or give")
    return output.type


class _Cutter:
    """Writes one FunctionDef. Its methods are called in order."""

    def __init__(self, name: str) -> None:
        self.definition = pb.FunctionDef(signature={"name": name})
        self._signature, self._names = self.definition.signature, _Names()
        self._edges: dict[Output, str] = {}
        self._node_names: dict[Operation, str] = {}

    def declare_outputs(self, outputs: Sequence[Output], names: Sequence[str] | None) -> None:
        for index, output in enumerate(outputs):
            name = (
                self._names.exactly(names[index])
                if names
                else self._names.for_argument(output.op.name)
            )
            self._signature.output_arg.add(name=name, type=_plain_type(output))

    def add_inputs(self, inputs: Sequence[Output]) -> None:
        for index, source in enumerate(inputs):
            if source in self._edges:
                raise ValueError(f"{source.edge!r} is given twice as an input of the function")
            name = self._edges[source] = self._names.for_argument(source.op.name)
            self._node_names[source.op] = name
            self._signature.input_arg.add(name=name, type=_plain_type(source))
            for key, value in source.op.node_def.attr.items():
                if key.startswith("_"):
                    self.definition.arg_attr[index].attr[key].CopyFrom(value)
                elif key == "shape" and value.HasField("shape"):
                    notes = self.definition.arg_attr[index].attr
                    notes["_output_shapes"].CopyFrom(pb.AttrValue(list={"shape": [value.shape]}))

    def add_body(self, body: Sequence[Operation]) -> None:
        for operation in body:
            name = self._node_names[operation] = self._names.like(operation.name)
            for position, edge in enumerate(_edges_of(operation, name)):
                self._edges.setdefault(Output(operation, position), edge)
        for operation in body:
            node_def = self.definition.node_def.add()
            node_def.CopyFrom(operation.node_def)
            node_def.name = self._node_names[operation]
            user = f"Node {operation.name!r}"
            node_def.input[:] = [self._edge(source, user) for source in operation.inputs]
            node_def.input.extend(f"^{self._node(op, user)}" for op in operation.control_inputs)
            self._signature.is_stateful |= operation.node.effect is not Effect.NONE
            self._declare_placeholders(operation)

    def _declare_placeholders(self, operation: Operation) -> None:
        attrs = operation.node_def.attr
        for declared in operation.op_def.attr:
            source = declared.name in attrs and attrs[declared.name].placeholder
            if source and all(attr.name != source for attr in self._signature.attr):
                self._signature.attr.add(name=source, type=declared.type)

    def connect_outputs(self, outputs: Sequence[Output]) -> None:
        for arg, output in zip(self._signature.output_arg, outputs, strict=True):
            self.definition.ret[arg.name] = self._edge(output, f"The output {arg.name!r}")

    def add_controls(self, controls: Sequence[Operation], names: Sequence[str] | None) -> None:
        for index, operation in enumerate(controls):
            name = names[index] if names else operation.name
            if name in self.definition.control_ret:
                raise ValueError(f"Two control outputs of the function are named {name!r}")
            self.definition.control_ret[name] = self._node(operation, f"The output {name!r}")
        self._signature.control_output.extend(sorted(self.definition.control_ret))

    def _edge(self, source: Output, user: str) -> str:
        if source not in self._edges:
            raise ValueError(f"{user} needs {source.edge!r}, which is not in the function")
        return self._edges[source]

    def _node(self, operation: Operation, user: str) -> str:
        if operation not in self._node_names:
            raise ValueError(f"{user} waits for {operation.name!r}, which is not in the function")
        return self._node_names[operation]


def _all_but(graph: Graph, inputs: Sequence[Output]) -> list[Operation]:
    left_out = {source.op for source in inputs}
    for operation in left_out:
        if len(operation.output_types) != 1:
            raise ValueError(
                f"The input {operation.name!r} has several outputs, so the function's operations "
                "must be listed"
            )
    return [operation for operation in graph.operations if operation not in left_out]


def cut_function(
    graph: Graph,
    name: str,
    inputs: Sequence[Output],
    outputs: Sequence[Output],
    body: Sequence[Operation] | None = None,
    output_names: Sequence[str] | None = None,
    controls: Sequence[Operation] = (),
    control_names: Sequence[str] | None = None,
) -> Any:
    """The FunctionDef of some of a graph's operations, or of all but its inputs."""
    with graph.lock:
        graph.tensors([*inputs, *outputs])
        graph.require_own([*(body or ()), *controls])
        cutter = _Cutter(name)
        cutter.declare_outputs(outputs, output_names)
        cutter.add_inputs(inputs)
        cutter.add_body(_all_but(graph, inputs) if body is None else list(dict.fromkeys(body)))
        cutter.connect_outputs(outputs)
        cutter.add_controls(controls, control_names)
        return cutter.definition


def _names(array: CData, count: int) -> list[str] | None:
    return list(map(as_text, items_of(array, count))) if array else None


@export
def TF_GraphToFunctionWithControlOutputs(
    graph: Graph,
    name: str,
    appends_hash: bool,
    op_count: int,
    operations: CData,
    inputs: list[Output],
    outputs: list[Output],
    output_names: CData,
    controls: list[Operation],
    control_names: CData,
    options: CData,
    description: str | None,
) -> Function:
    body = None if op_count == -1 else list(map(Operation.from_c, items_of(operations, op_count)))
    names, waits = _names(output_names, len(outputs)), _names(control_names, len(controls))
    definition = cut_function(graph, name, inputs, outputs, body, names, controls, waits)
    definition.signature.description = description or ""
    if appends_hash:
        definition.signature.name += f"_{op_defs.digest(definition):x}"
    return Function(definition)


@export
def TF_GraphToFunction(
    graph: Graph,
    name: str,
    appends_hash: bool,
    op_count: int,
    operations: CData,
    inputs: list[Output],
    outputs: list[Output],
    output_names: CData,
    options: CData,
    description: str | None,
) -> Function:
    shared = graph, name, appends_hash, op_count, operations, inputs, outputs, output_names
    return TF_GraphToFunctionWithControlOutputs(*shared, [], c.ffi.NULL, options, description)


@export
def TF_FunctionImportFunctionDef(proto: bytes) -> Function:
    return Function(memory.parse(pb.FunctionDef, proto))


@export
def TF_FunctionName(function: Function) -> CData:
    return function.lend(function.definition.signature.name)


@export
def TF_FunctionToFunctionDef(function: Function, buffer: CData) -> None:
    memory.write_buffer(buffer, function.definition)


@export
def TF_FunctionSetAttrValueProto(function: Function, name: str, proto: bytes) -> None:
    value = memory.parse(pb.AttrValue, proto)
    function.definition.attr[name].CopyFrom(value)


@export
def TF_FunctionGetAttrValueProto(function: Function, name: str, buffer: CData) -> None:
    definition = function.definition
    if name not in definition.attr:
        raise ValueError(f"The function {definition.signature.name!r} has no attribute {name!r}")
    memory.write_buffer(buffer, definition.attr[name])


@export
def TF_GraphCopyFunction(graph: Graph, function: Function, gradient: Function | None) -> None:
    if gradient is None:
        graph.extend([], [function.definition])
        return
    name, new = function.definition.signature.name, gradient.definition.signature.name
    with graph.lock:
        if (old := graph.gradient_functions.get(name, new)) != new:
            raise ValueError(f"The function {name!r} already has the gradient {old!r}")
        graph.extend([], [function.definition, gradient.definition])
        graph.gradient_functions[name] = new


@export
def TF_GraphNumFunctions(graph: Graph) -> int:
    return len(graph.functions.declared)


@export
def TF_GraphGetFunctions(graph: Graph, functions: CData, room: int) -> int:
    with graph.lock:
        definitions = list(graph.functions.declared.values())[: max(room, 0)]
    return fill(functions, room, list(map(Function, definitions)))
