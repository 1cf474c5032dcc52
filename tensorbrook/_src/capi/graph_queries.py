"""Walking a graph, and what is known of its tensors."""

from __future__ import annotations

from tensorbrook._src.capi import memory, op_defs
from tensorbrook._src.capi.boundary import CData, c, export, fill, require_pointer
from tensorbrook._src.capi.graphs import Graph, Input, Operation, Output
from tensorbrook._src.core import shapes
from tensorbrook._src.core.op import Effect
from tensorbrook._src.graph.replay import nodes_needed
from tensorbrook._src.runtime.interpreter import Interpreter
from tensorbrook._src.saving.graphs.pruning import prune
from tensorbrook._src.saving.graphs.schedule import role


@export
def TF_GraphOperationByName(graph: Graph, name: str) -> Operation | None:
    with graph.lock:
        return graph.by_name.get(name)


@export
def TF_GraphNextOperation(graph: Graph, position: CData) -> Operation | None:
    index: int = require_pointer(position)[0]
    if index >= len(graph.operations):
        return None
    position[0] = index + 1
    return graph.operations[index]


@export
def TF_GraphToGraphDef(graph: Graph, buffer: CData) -> None:
    memory.write_buffer(buffer, graph.to_proto())


@export
def TF_GraphVersions(graph: Graph, buffer: CData) -> None:
    memory.write_buffer(buffer, graph.versions)


@export
def TF_GraphGetOpDef(graph: Graph, op_type: str, buffer: CData) -> None:
    memory.write_buffer(buffer, graph.functions.op_def(op_type))


@export
def TF_GraphGetTensorNumDims(graph: Graph, output: Output) -> int:
    rank = graph.tensors([output])[0].fact.rank
    return -1 if rank is None else rank


@export
def TF_GraphGetTensorShape(graph: Graph, output: Output, dims: CData, rank: int) -> None:
    if rank != (actual := TF_GraphGetTensorNumDims(graph, output)):
        raise ValueError(f"The rank of {output.edge!r} is {actual}, not {rank}")
    fill(dims, rank, memory.extents_of(output.tensor.fact.shape or ()))


@export
def TF_GraphSetTensorShape(graph: Graph, output: Output, dims: CData, rank: int) -> None:
    with graph.lock:
        graph.tensors([output])[0].set_shape(shapes.wrap_shape(memory.as_shape(dims, rank)))


@export
def TF_TryEvaluateConstant(graph: Graph, output: Output, result: CData) -> bool:
    fill(result, 1, [c.ffi.NULL])
    (tensor,) = graph.tensors([output])
    value = tensor.fact.value
    if value is None:
        with graph.lock:
            needed = nodes_needed(graph.dataflow, [tensor])
            if tensor.dtype.is_opaque or any(
                node.effect is not Effect.NONE or role(node) or node.type.startswith("Placeholder")
                for node in needed
            ):
                return False
            pruned = prune(graph.dataflow, [], [tensor])
        if not pruned.is_pure() or pruned.captures:  # What a control edge has brought in.
            return False
        (value,) = Interpreter.of_graph(pruned).run([])
    memory.fill_tensors(result, [(value, tensor.dtype)])
    return True


@export
def TF_OperationName(operation: Operation) -> CData:
    return operation.lend(operation.name)


@export
def TF_OperationOpType(operation: Operation) -> CData:
    return operation.lend(operation.node_def.op)


@export
def TF_OperationDevice(operation: Operation) -> CData:
    return operation.lend(operation.node_def.device)


@export
def TF_OperationToNodeDef(operation: Operation, buffer: CData) -> None:
    memory.write_buffer(buffer, operation.node_def)


@export
def TF_OperationNumInputs(operation: Operation) -> int:
    return len(operation.inputs)


@export
def TF_OperationNumOutputs(operation: Operation) -> int:
    return len(operation.output_types)


@export
def TF_OperationInputType(port: Input) -> int:
    return port.type


@export
def TF_OperationOutputType(port: Output) -> int:
    return port.type


@export
def TF_OperationInputListLength(operation: Operation, name: str) -> int:
    return op_defs.length_by_name(operation.op_def.input_arg, name, operation.node_def.attr)


@export
def TF_OperationOutputListLength(operation: Operation, name: str) -> int:
    return op_defs.length_by_name(operation.op_def.output_arg, name, operation.node_def.attr)


@export
def TF_OperationInput(port: Input) -> Output:
    return port.source


@export
def TF_OperationAllInputs(operation: Operation, inputs: CData, room: int) -> None:
    fill(inputs, room, operation.inputs)


@export
def TF_OperationOutputNumConsumers(output: Output) -> int:
    return TF_OperationOutputConsumers(output, c.ffi.NULL, 0)


@export
def TF_OperationOutputConsumers(output: Output, consumers: CData, room: int) -> int:
    with output.op.graph.lock:
        found = [port for port in output.op.consumers if port.source == output]
    return fill(consumers, room, found)


@export
def TF_OperationNumControlInputs(operation: Operation) -> int:
    return len(operation.control_inputs)


@export
def TF_OperationGetControlInputs(operation: Operation, earlier: CData, room: int) -> int:
    return fill(earlier, room, operation.control_inputs)


@export
def TF_OperationNumControlOutputs(operation: Operation) -> int:
    return len(operation.control_outputs)


@export
def TF_OperationGetControlOutputs(operation: Operation, later: CData, room: int) -> int:
    return fill(later, room, operation.control_outputs)
