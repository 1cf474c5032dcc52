"""Eager training records the same ops step after step, so their backward pass is traced once.

It then runs as any function does: without Python's overhead for each op, and in time compiled.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import Gradient, Record, backpropagate
from tensorbrook._src.autodiff.graph_gradient import Backward
from tensorbrook._src.core import dtypes, errors, nest, settings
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
        positions = {}
        for position, tensor in enumerate(tensors):
            if id(tensor) in inside:
                continue
            if id(tensor) in constants:
                inside[id(tensor)] = graph.constant(tensor._value, tensor.dtype)
            else:
                inside[id(tensor)] = graph.add_argument(signature_fact(tensor))
                positions[graph.arguments[-1].op] = position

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
        used = set(graph.nodes)
        graph.arguments = [tensor for tensor in graph.arguments if tensor.op in used]
        self._positions = [positions[tensor.op] for tensor in graph.arguments]
        captures: list[Any] = graph.captures
        self._captured = [tensor._value for tensor in captures]
        self._backward, self._function = Backward(graph, gradients), GraphFunction(graph)
        self._all_dense = all(isinstance(gradient, Tensor) for gradient in gradients)
        self._dtypes = [tensor.dtype for tensor in graph.outputs]

    def run(self, tensors: list[Any]) -> list[Gradient]:
        values = [tensors[position]._value for position in self._positions]
        results = self._function.run(values + self._captured)
        outputs: list[Any] = list(map(EagerTensor, results, self._dtypes))
        return outputs if self._all_dense else self._backward.unflatten(outputs)


# By the form of a tape: how often it has been seen, its backward pass, or None if it has none.
_seen: dict[Hashable, int | _TracedBackward | None] = {}


def _form(records: list[Record], tensors: list[Any]) -> Hashable:
    """All that a backward pass depends on but values. It appends the records' tensors to `tensors`.

    None if Python code or state might make the pass differ from one time to the next.
    """
    form: list[Any] = []
    for op, inputs, outputs, attrs in records:
        private = len(attrs) - len(op.signature.attrs)
        if private and (private > 1 or not hasattr(attrs.get("_gradient"), "is_stateless")):
            return None
        if op.effect not in _PURE_ENOUGH or not op.is_memoized:
            return None
        form += op, op.gradient, *attrs.values()
        if op.constants:
            constants: Any = itertools.compress(inputs, op.constant_mask(attrs))
            form += [tensor._value.tobytes() for tensor in constants]
        tensors += inputs
        tensors += outputs
    first_uses: dict[int, int] = {}
    form += map(first_uses.setdefault, map(id, tensors), itertools.count())
    for position in first_uses.values():
        tensor = tensors[position]
        if type(tensor) is not EagerTensor:
            if tensor is not None:
                return None
            form.append(None)
        elif not tensor.dtype.is_opaque:
            form += tensor.dtype.code, tensor._value.shape
        elif tensor.dtype is dtypes.resource:
            form.append(tensor._value.handle_data)
        else:
            return None
    return tuple(form)


def backpropagate_eagerly(
    records: list[Record],
    targets: Sequence[Tensor],
    seeds: Sequence[Gradient],
    sources: Sequence[Tensor],
) -> list[Gradient]:
    """`backpropagate`, through a traced function where the same tape keeps coming back."""
    state = local.state
    tensors: list[Any] = [*targets, *seeds, *sources]
    is_plain = state.handler is None and state.placer is None and not state.recorders
    form = _form(records, tensors) if is_plain else None
    form = form and (len(targets), form)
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


def _trace(tensors: list[Any], records: list[Record], *ends: Any) -> _TracedBackward | None:
    # A user's gradient function may have side effects, or read Python state.
    has_user_code = any(hasattr(op.gradient, "is_user_code") for op, *_ in records)
    if has_user_code or settings.jit_mode() == "off":
        return None
    try:
        return _TracedBackward(tensors, records, *ends)
    except (
        TypeError,
        ValueError,
        LookupError,
        AttributeError,
        NotImplementedError,
        errors.OpError,
    ):
        return None  # Some gradient function needs values, or will report its fault eagerly.
