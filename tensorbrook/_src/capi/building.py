"""Adding one operation to a graph, and the few changes that it allows afterwards."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.capi import op_defs
from tensorbrook._src.capi.attribute_setters import Attributed
from tensorbrook._src.capi.boundary import encoded, export, export_as
from tensorbrook._src.capi.graphs import Graph, Operation, Output, require_valid_name
from tensorbrook._src.core import errors
from tensorbrook._src.formats.protos.schema_graphs import REFERENCE_OFFSET
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.saving.graphs.importing import COLOCATION, LOCATION_PREFIX
from tensorbrook._src.saving.graphs.unrunnable import UnrunnableOp


class Description(Attributed):
    def __init__(self, graph: Graph, op_type: str, name: str) -> None:
        super().__init__(op_type)
        self.graph, self.name = graph, name
        # One item for each input that the op declares.
        self.inputs: list[Output | list[Output]] = []
        self.control_inputs: list[Operation] = []

    def finish(self) -> Operation:
        require_valid_name(self.name)
        node_def = self.node_def
        node_def.name = self.name
        try:
            self._connect(self.graph.functions.op_def(node_def.op))
        except (errors.NotFoundError, errors.OutOfRangeError, ValueError) as error:
            raise ValueError(f"Node {self.name!r} of op {node_def.op}: {error}") from None
        if COLOCATION in node_def.attr:
            groups = node_def.attr[COLOCATION].list.s
            groups[:] = sorted(set(groups))
            if not groups:
                del node_def.attr[COLOCATION]
        if any(value.placeholder for value in node_def.attr.values()):
            self.graph.extend([node_def], strict=False)  # It can run only in a function.
        else:
            self.graph.extend([node_def], vet=_require_runnable)
        return self.graph.by_name[self.name]

    def _connect(self, op_def: Any) -> None:
        if len(self.inputs) != len(op_def.input_arg):
            raise ValueError(f"It has {len(self.inputs)} inputs, not {len(op_def.input_arg)}")
        for arg, given in zip(op_def.input_arg, self.inputs, strict=True):
            if isinstance(given, list) != op_defs.is_list(arg):
                call = "TF_AddInputList" if op_defs.is_list(arg) else "TF_AddInput"
                raise ValueError(f"The input {arg.name!r} must be given with {call}")
            sources = given if isinstance(given, list) else [given]
            codes = [tensor.dtype.code for tensor in self.graph.tensors(sources)]
            if arg.is_ref and any(source.type < REFERENCE_OFFSET for source in sources):
                raise ValueError(f"The input {arg.name!r} must be a reference to a variable")
            op_defs.infer_attrs(arg, codes, self.node_def.attr)
            self.node_def.input.extend(source.edge for source in sources)
        self.graph.require_own(self.control_inputs)
        self.node_def.input.extend(f"^{op.name}" for op in dict.fromkeys(self.control_inputs))


def _require_runnable(nodes: dict[str, Node]) -> None:
    for node in nodes.values():
        if isinstance(node.definition, UnrunnableOp):
            raise ValueError(node.definition.failure.message)


@export_as("TF_NewOperation", "TF_NewOperationLocked")
def new_operation(graph: Graph, op_type: str, name: str) -> Description:
    return Description(graph, op_type, name)


@export_as("TF_FinishOperation", "TF_FinishOperationLocked")
def finish_operation(description: Description) -> Operation:
    try:
        return description.finish()
    finally:
        description.release()


@export
def TF_AddInput(description: Description, source: Output) -> None:
    description.inputs.append(source)


@export
def TF_AddInputList(description: Description, sources: list[Output]) -> None:
    description.inputs.append(sources)


@export
def TF_AddControlInput(description: Description, earlier: Operation) -> None:
    description.control_inputs.append(earlier)


@export
def TF_SetDevice(description: Description, device: str) -> None:
    description.node_def.device = device


@export
def TF_ColocateWith(description: Description, other: Operation) -> None:
    description.node_def.attr[COLOCATION].list.s.append(LOCATION_PREFIX + encoded(other.name))


@export
def TF_SetRequestedDevice(graph: Graph, operation: Operation, device: str) -> None:
    graph.require_own([operation])
    operation.node_def.device = operation.node.device = device


@export
def TF_AddOperationControlInput(graph: Graph, operation: Operation, earlier: Operation) -> None:
    graph.require_own([operation, earlier])
    with graph.lock:
        if earlier not in operation.control_inputs:
            operation.wait_for(earlier)
            operation.node_def.input.append(f"^{earlier.name}")
            operation.node.control_inputs.append(earlier.node)


@export
def TF_RemoveAllControlInputs(graph: Graph, operation: Operation) -> None:
    graph.require_own([operation])
    with graph.lock:
        for earlier in operation.control_inputs:
            earlier.control_outputs.remove(operation)
        operation.control_inputs.clear()
        operation.node.control_inputs.clear()
        operation.node_def.input[:] = [source.edge for source in operation.inputs]
