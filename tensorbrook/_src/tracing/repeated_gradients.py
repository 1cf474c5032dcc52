"""Eager training records the same ops step after step, so their backward pass is traced once.

It then runs as any function does: without Python's overhead for each op, and in time compiled.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import Gradient, Record, backpropagate
from tensorbrook._src.autodiff.graph_gradient import Backward
from tensorbrook._src.core import errors, nest, settings
from tensorbrook._src.core.context import local
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.graph import Graph, signature_fact
from tensorbrook._src.graph.replay import nodes_needed
from tensorbrook._src.runtime.graph_function import GraphFunction

# Tracing costs about as much as this many backward passes.
REPEATS_BEFORE_TRACING = 16
_COUNTED_KEPT, _TRACED_KEPT = 32, 4
_PURE_ENOUGH = (Effect.NONE, Effect.READS)


class _TracedBackward:
    """The backward pass of one tape, as a function of the tensors on it that it needs."""

    def __init__(
        self,
        tensors: list[Any],
        records: list[Record],
        targets: Sequence[Tensor],
        seeds: Sequence[Gradient],
        sources: Sequence[Tensor],
    ) -> None:
        graph = Graph("gradient")
        constants = {
            id(tensor)
            for op, inputs, _, attrs in records
            for tensor, is_constant in zip(inputs, op.constant_mask(attrs), strict=True)
            if is_constant and not tensor.dtype.is_differentiable
        }
        inside: dict[int, Any] = {id(None): None}
        for tensor in tensors:
            if id(tensor) in constants:
                inside[id(tensor)] = graph.constant(tensor._value, tensor.dtype)
            else:
                inside[id(tensor)] = graph.add_argument(signature_fact(tensor))

        def traced(group: Sequence[Any]) -> list[Any]:
            return [inside[id(tensor)] for tensor in group]

        with graph.as_default():
            replayed: list[Record] = [
                (op, traced(i), traced(o), attrs) for op, i, o, attrs in records
            ]
            gradients = backpropagate(replayed, traced(targets), traced(seeds), traced(sources))
            leaves = nest.flatten(gradients, expand_composites=True)
            graph.outputs = [graph.capture(leaf) for leaf in leaves if leaf is not None]
        graph.nodes = nodes_needed(graph, graph.outputs + graph.capture_placeholders, effects=True)
        used, arguments = set(graph.nodes), set(map(id, graph.arguments))
        self._positions = [
            position
            for position, tensor in enumerate(traced(tensors))
            if id(tensor) in arguments and tensor.op in used
        ]
        graph.arguments = [tensor for tensor in graph.arguments if tensor.op in used]
        captures: list[Any] = graph.captures
        self._captured = [tensor._value for tensor in captures]
        self._backward, self._function = Backward(graph, gradients), GraphFunction(graph)
        self._dtypes = [tensor.dtype for tensor in graph.outputs]

    def run(self, tensors: list[Any]) -> list[Gradient]:
        values = [tensors[position]._value for position in self._positions]
        results = self._function.run(values + self._captured)
        return self._backward.unflatten(list(map(EagerTensor, results, self._dtypes)))


# By the form of a tape: how often it has been seen, its backward pass, or None if it has none.
_seen: dict[Hashable, int | _TracedBackward | None] = {}


def _form(records: list[Record], ends: Sequence[Sequence[Any]], tensors: list[Any]) -> Hashable:
    """All that a backward pass depends on but the values of `tensors`, which this fills in.

    None if Python code or state might make it differ from one time to the next.
    """
    form: list[Any] = []
    groups = list(ends)
    for op, inputs, outputs, attrs in records:
        if (
            op.effect not in _PURE_ENOUGH
            or not op.is_memoized
            or len(attrs) > len(op.signature.attrs)
        ):
            return None
        form += op, op.gradient, *attrs.values()
        if op.constants:
            pairs = zip(inputs, op.constant_mask(attrs), strict=True)
            form += [tensor._value.tobytes() for tensor, is_constant in pairs if is_constant]  # type: ignore[attr-defined]
        groups += inputs, outputs
    numbers = {id(None): -1}
    for group in groups:
        for tensor in group:
            number = numbers.get(id(tensor))
            if number is None:
                if type(tensor) is not EagerTensor or tensor.dtype.name == "variant":
                    return None
                number = numbers[id(tensor)] = len(tensors)
                tensors.append(tensor)
                value = tensor._value
                form += (
                    tensor.dtype.code,
                    value.handle_data if tensor.dtype.is_opaque else value.shape,
                )
            form.append(number)
    return len(ends[0]), *form


def backpropagate_eagerly(
    records: list[Record],
    targets: Sequence[Tensor],
    seeds: Sequence[Gradient],
    sources: Sequence[Tensor],
) -> list[Gradient]:
    """`backpropagate`, through a traced function where the same tape keeps coming back."""
    state = local.state
    tensors: list[Any] = []
    is_plain = state.handler is None and not state.recorders
    form = _form(records, (targets, seeds, sources), tensors) if is_plain else None
    entry = None if form is None else _seen.get(form, 0)
    if type(entry) is int:
        entry += 1
        if entry > REPEATS_BEFORE_TRACING:
            _forget_oldest(_TracedBackward, _TRACED_KEPT)
            entry = _trace(tensors, records, targets, seeds, sources)
        elif entry == 1:
            _forget_oldest(int | None, _COUNTED_KEPT)
        _seen[form] = entry
    if isinstance(entry, _TracedBackward):
        return entry.run(tensors)
    tensors.clear()  # So that each is freed as soon as the backward pass has used it.
    return backpropagate(records, targets, seeds, sources)


def _forget_oldest(kind: Any, kept: int) -> None:
    """Makes room for one more entry of a kind."""
    forms = [form for form, entry in list(_seen.items()) if isinstance(entry, kind)]
    for form in forms[: 1 - kept]:
        _seen.pop(form, None)


def _trace(*tape: Any) -> _TracedBackward | None:
    if settings.jit_mode() == "off":
        return None
    try:
        return _TracedBackward(*tape)
    except (
        TypeError,
        ValueError,
        LookupError,
        AttributeError,
        NotImplementedError,
        errors.OpError,
    ):
        return None  # Some gradient function needs values, or will report its fault eagerly.
