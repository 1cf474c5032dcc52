"""TF_NewWhile. A loop's two graphs become functions, and the loop one While operation."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.capi.boundary import (
    CData,
    as_text,
    c,
    export,
    fill,
    items_of,
    require_pointer,
    to_c,
)
from tensorbrook._src.capi.building import Description
from tensorbrook._src.capi.functions import cut_function
from tensorbrook._src.capi.graphs import Graph, Output, require_valid_name, unused_name
from tensorbrook._src.capi.op_defs import digest
from tensorbrook._src.core import dtypes
from tensorbrook._src.formats.protos.messages import pb


class _Part(Graph):
    """A loop's condition or body, which starts with a placeholder for each of its variables."""

    def __init__(self, parent: Graph, initial: list[Output]) -> None:
        super().__init__()
        self.parent, self.initial = parent, initial
        self.extend([], list(parent.functions.declared.values()))
        self.inputs = [self._argument(index, source) for index, source in enumerate(initial)]
        self.input_array = c.ffi.new("TF_Output[]", list(map(to_c, self.inputs)))
        self.output_array = c.ffi.new("TF_Output[]", len(initial))

    def _argument(self, index: int, source: Output) -> Output:
        description = Description(self, "Placeholder", f"loop_variable_{index}")
        description.set("dtype", type=source.tensor.dtype.code)
        return Output(description.finish(), 0)

    def as_functions(self, name: str, outputs: list[Output]) -> list[Any]:
        """Its own FunctionDef, and then those that it may call."""
        definition = cut_function(self, name, self.inputs, outputs)
        definition.signature.name += f"_{digest(definition):x}"
        return [definition, *self.functions.declared.values()]


@export
def TF_NewWhile(graph: Graph, initial: list[Output]) -> dict[str, Any]:
    if not graph.tensors(initial):
        raise ValueError("A loop needs at least one variable")
    with graph.lock:
        condition, body = _Part(graph, initial), _Part(graph, initial)
    return {
        "ninputs": len(initial),
        "cond_graph": condition.to_c(),
        "cond_inputs": condition.input_array,
        "cond_output": (c.ffi.NULL, -1),
        "body_graph": body.to_c(),
        "body_inputs": body.input_array,
        "body_outputs": body.output_array,
        "name": c.ffi.NULL,
    }


def _finish(loop: CData, condition: _Part, body: _Part) -> list[Output]:
    updates = items_of(loop.body_outputs, len(body.inputs))
    if not (loop.name and loop.cond_output.oper and all(update.oper for update in updates)):
        raise ValueError("A loop's name, cond_output and body_outputs must all be set")
    graph, name, test = body.parent, as_text(loop.name), Output.from_c(loop.cond_output)
    require_valid_name(name)
    if test.type != dtypes.bool.code:
        raise ValueError(f"The condition of the loop {name!r} must be of dtype bool")
    tests = condition.as_functions("condition", [test])
    steps = body.as_functions("body", list(map(Output.from_c, updates)))
    attrs = {
        "T": {"list": {"type": [source.tensor.dtype.code for source in body.initial]}},
        "cond": {"func": {"name": tests[0].signature.name}},
        "body": {"func": {"name": steps[0].signature.name}},
    }
    with graph.lock:
        name = unused_name(name, graph.scopes)
        inputs = [source.edge for source in body.initial]
        node_def = pb.NodeDef(name=name, op="While", input=inputs, attr=attrs)
        graph.extend([node_def], tests + steps)
    return [Output(graph.by_name[name], index) for index in range(len(updates))]


@export
def TF_FinishWhile(loop: CData, results: CData) -> None:
    condition, body = _Part.from_c(require_pointer(loop).cond_graph), _Part.from_c(loop.body_graph)
    try:
        fill(results, loop.ninputs, _finish(loop, condition, body))
    finally:
        TF_AbortWhile(loop)


@export
def TF_AbortWhile(loop: CData) -> None:
    for part in (require_pointer(loop).cond_graph, loop.body_graph):
        if part:
            _Part.from_c(part).release()
