"""Calling a graph function as one op, and differentiating through that call."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.autodiff.graph_gradient import Differentiated
from tensorbrook._src.core import context, dispatch
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Attrs, Call
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.runtime.graph_function import GraphFunction


def call_function(
    function: GraphFunction, inputs: Sequence[Tensor], **private: Any
) -> list[Tensor]:
    """Applies a function to its arguments followed by its captures."""
    graph = function.graph
    for variable in graph.variables.values():
        context.variable_accessed(variable)
    attrs = {
        "Tin": tuple(tensor.dtype for tensor in inputs),
        "Tout": tuple(tensor.dtype for tensor in graph.outputs),
        "f": function,
        **private,
    }
    return dispatch.apply(ops.StatefulPartitionedCall, inputs, attrs)


class _RecordedForm:
    """The runnable forward and backward functions of one function."""

    def __init__(self, function: GraphFunction, wanted: Sequence[bool]) -> None:
        self._split = Differentiated(function.graph, wanted)
        make = functools.partial(GraphFunction, compile_at_once=function.compile_at_once)
        self._runnable = functools.cache(make)
        self.forward = self._runnable(self._split.forward)

    def gradient(self, call: Call, *grads: Any) -> list[Any]:
        seeded = [position for position, grad in enumerate(grads) if grad is not None]
        backward = self._split.backward(seeded, call.needs)
        inputs = [convert(grads[position]) for position in seeded]
        inputs += self._split.captured_values(backward, call.inputs, call.outputs)
        return backward.unflatten(call_function(self._runnable(backward.graph), inputs))


def _call_under_tape(inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    function: Any = attrs["f"]
    wanted = tuple(map(dispatch.is_tracked, inputs))
    forms = function.__dict__.setdefault("_recorded_forms", {})
    if wanted not in forms:
        forms[wanted] = _RecordedForm(function, wanted)
    form = forms[wanted]
    outputs = call_function(form.forward, inputs, _gradient=form.gradient)
    return outputs[: len(function.graph.outputs)]


ops.PartitionedCall.when_recorded = ops.StatefulPartitionedCall.when_recorded = _call_under_tape
