"""Rewrites a GraphDef so that some of its variables are constants."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.tensors import array_to_proto
from tensorbrook._src.saving.graphs.edges import parse_edge

_FORWARDING = "Identity", "Switch", "Merge", "Enter", "Exit", "NextIteration"
_LOOPS = "While", "StatelessWhile"
_BRANCHES = "If", "StatelessIf", "Case", "StatelessCase"
_CALLS = "PartitionedCall", "StatefulPartitionedCall"

# A node's name and the position of one of its outputs.
_Output = tuple[str, int]


class _Value(NamedTuple):
    """The constant that now flows where a variable's handle or reference did."""

    dtype: int
    shape: Any


def _become(node: Any, op: str, inputs: Iterable[str], **attrs: Any) -> None:
    waits = [name for name in node.input if name.startswith("^")]
    node.op, node.input[:] = op, [*inputs, *waits]
    node.ClearField("attr")
    for name, value in attrs.items():
        node.attr[name].CopyFrom(pb.AttrValue(**value))


def _become_constant(node: Any, array: Any, dtype: dtypes.DType) -> _Value:
    tensor = array_to_proto(np.asarray(array), dtype)
    _become(node, "Const", (), dtype={"type": dtype.code}, value={"tensor": tensor})
    return _Value(dtype.code, tensor.tensor_shape)


def _data_inputs(node: Any) -> list[_Output]:
    return [edge[:2] for edge in map(parse_edge, node.input) if not edge.is_control]


def _passed_on(node: Any, position: int) -> list[int]:
    """The outputs that are the same handle as an input."""
    if node.op in (*_LOOPS, "IdentityN"):
        return [position]
    kind = node.op.removeprefix("Ref")
    is_handle = kind != node.op or node.attr.get("T") == pb.AttrValue(type=dtypes.resource.code)
    return [0, 1][: 1 + (kind == "Switch")] if kind in _FORWARDING and is_handle else []


def _spread(nodes: Iterable[Any], values: dict[_Output, _Value]) -> None:
    """Adds to `values` all the outputs that pass one of them on."""
    consumers = collections.defaultdict(list)
    for node in nodes:
        for position, source in enumerate(_data_inputs(node)):
            consumers[source].append((node, position))
    pending = list(values)
    while pending:
        for node, position in consumers[source := pending.pop()]:
            reached = [(node.name, index) for index in _passed_on(node, position)]
            pending += [output for output in reached if output not in values]
            values |= dict.fromkeys(reached, values[source])


def _functions_of(node: Any) -> Iterator[Any]:
    for attr in node.attr.values():
        yield from [attr.func] if attr.HasField("func") else attr.list.func


class _Freezer:
    def __init__(self, library: Any) -> None:
        self._library = library
        self._functions = {function.signature.name: function for function in library.function}

    def rewrite(self, nodes: Any, values: dict[_Output, _Value], in_function: bool) -> set[str]:
        """Returns the names of the nodes that became other ops."""
        _spread(nodes, values)
        changed = set()
        for node in list(nodes):
            sources = enumerate(_data_inputs(node))
            given = {position: values[source] for position, source in sources if source in values}
            if given:
                op = node.op
                self._rewrite_node(node, given, nodes, ":output:0" * in_function)
                changed |= {node.name} if node.op != op else set()
        return changed

    def _rewrite_node(self, node: Any, given: dict[int, _Value], nodes: Any, suffix: str) -> None:
        value, inputs = next(iter(given.values())), list(node.input)
        dtype = {"type": value.dtype}
        if node.op == "ReadVariableOp":
            _become(node, "Identity", inputs[:1], T=dtype)
        elif node.op in ("VarIsInitializedOp", "IsVariableInitialized"):
            _become_constant(node, True, dtypes.bool)
        elif node.op == "VariableShape":
            _become(node, "Shape", inputs[:1], T=dtype, out_type=_type(node, "out_type"))
        elif node.op == "ResourceGatherNd":
            _become(node, "GatherNd", inputs[:2], Tparams=dtype, Tindices=_type(node, "Tindices"))
        elif node.op == "ResourceGather":
            batch_dims, axis = node.attr["batch_dims"].i, nodes.add(name=f"{node.name}/axis")
            _become_constant(axis, np.int32(batch_dims), dtypes.int32)
            axis.input.append("^" + parse_edge(inputs[1]).node)  # To be in the same loop.
            types = {"Tindices": _type(node, "Tindices"), "Taxis": {"type": dtypes.int32.code}}
            edges = [*inputs[:2], axis.name + suffix]
            _become(node, "GatherV2", edges, Tparams=dtype, batch_dims={"i": batch_dims}, **types)
        elif node.op in (*_LOOPS, *_BRANCHES, *_CALLS, "IdentityN"):
            self._rewrite_call(node, given)
        elif _passed_on(node, 0):
            node.op, node.attr["T"].type = node.op.removeprefix("Ref"), value.dtype
            node.attr.pop("_output_shapes", None)
        elif "Resource" in node.op or node.op.endswith("VariableOp"):
            raise ValueError(
                f"Cannot freeze the variable {inputs[next(iter(given))]!r}, since the results "
                f"need {node.name!r} ({node.op}), which changes it."
            )

    def _rewrite_call(self, node: Any, given: dict[int, _Value]) -> None:
        arguments = {position - (node.op in _BRANCHES): value for position, value in given.items()}
        for position, value in arguments.items():
            node.attr["Tin" if "Tin" in node.attr else "T"].list.type[position] = value.dtype
            if node.op in _LOOPS and (shapes := node.attr["output_shapes"].list.shape):
                shapes[position].CopyFrom(value.shape)
        for hint in ("_output_shapes", "_read_only_resource_inputs", "_gradient_op_type"):
            node.attr.pop(hint, None)
        for function in _functions_of(node):
            function.name = self._specialized(function.name, arguments)

    def _specialized(self, name: str, given: Mapping[int, _Value]) -> str:
        """The name of a copy of a function that takes values in place of these handles."""
        frozen_name = f"{name}_frozen_{'_'.join(map(str, sorted(given)))}"
        if frozen_name in self._functions:
            return frozen_name
        function = self._functions[frozen_name] = self._library.function.add()
        function.CopyFrom(self._functions[name])
        signature = function.signature
        signature.name = frozen_name
        function.attr.pop("_input_shapes", None)
        values = {(signature.input_arg[position].name, 0): v for position, v in given.items()}
        for position, value in given.items():
            _retype(signature.input_arg[position], value)
            function.arg_attr.pop(position, None)
        changed = self.rewrite(function.node_def, values, in_function=True)

        def rewired(edge: str) -> str:
            node = parse_edge(edge).node
            return f"{node}:output:0" if node in changed and not edge.startswith("^") else edge

        for node in function.node_def:
            node.input[:] = map(rewired, list(node.input))
        for output in signature.output_arg:
            edge = function.ret[output.name] = rewired(function.ret[output.name])
            if (source := parse_edge(edge)[:2]) in values:
                _retype(output, values[source])
        return frozen_name


def _type(node: Any, attr: str) -> dict[str, int]:
    return {"type": node.attr[attr].type or dtypes.int32.code}


def _retype(argument: Any, value: _Value) -> None:
    argument.type = value.dtype
    argument.ClearField("handle_data")


def drop_unused_functions(graph_def: Any) -> None:
    library = graph_def.library
    functions = {function.signature.name: function for function in library.function}
    gradients = {entry.function_name: entry.gradient_func for entry in library.gradient}
    used: set[str] = set()
    pending = list(graph_def.node)
    while pending:
        node = pending.pop()
        names = {node.op, *(function.name for function in _functions_of(node))}
        for name in (
            names | {gradients.get(each, each) for each in names}
        ) & functions.keys() - used:
            used.add(name)
            pending += functions[name].node_def
    for position in reversed(range(len(library.function))):
        if library.function[position].signature.name not in used:
            del library.function[position]


def freeze(graph_def: Any, values: Mapping[str, EagerTensor]) -> None:
    """Makes each node that `values` names, a variable or a handle's placeholder, a constant."""
    frozen = {
        (node.name, 0): _become_constant(node, values[node.name]._value, values[node.name].dtype)
        for node in graph_def.node
        if node.name in values
    }
    _Freezer(graph_def.library).rewrite(graph_def.node, frozen, in_function=False)
    drop_unused_functions(graph_def)
