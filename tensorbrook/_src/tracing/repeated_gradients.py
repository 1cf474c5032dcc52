"""Eager training records the same ops step after step, so their backward pass is traced once.

It then runs as any function does: without Python's overhead for each op, and in time compiled.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import Gradient, Record, backpropagate
from tensorbrook._src.autodiff.graph_gradient import Backward
from tensorbrook._src.core import dtypes, errors, nest, settings
from tensorbrook._src.core.context import local
from tensorbrook._src.core.op import Attrs, Effect, Op
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.graph import Graph, signature_fact
from tensorbrook._src.graph.replay import nodes_needed
from tensorbrook._src.runtime.graph_function import GraphFunction

# Tracing costs about as much as this many backward passes.
REPEATS_BEFORE_TRACING = 16
_COUNTED_KEPT, _TRACED_KEPT = 32, 4
_PURE_ENOUGH = (Effect.NONE, Effect.READS)

Form = list[Any]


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


class _Seen:
    """A form of tape, with how often it has come and, once that is traced, its backward pass."""

    __slots__ = ("backward", "count", "form")

    def __init__(self, form: Form) -> None:
        self.form, self.count = form, 0
        self.backward: _TracedBackward | None = None


# The last used is first. Comparing forms stops at a difference, and so costs less than hashing one.
_seen: list[_Seen] = []


def _form(records: list[Record], tensors: list[Any]) -> Form | None:
    """All that a backward pass depends on but values, if it is of plain eager tensors alone.

    It appends the records' tensors to `tensors`.
    """
    form: Form = []
    for op, inputs, outputs, attrs in records:
        form += op, op.gradient, attrs
        tensors += inputs
        tensors += outputs
        if op.constants:
            for tensor, is_constant in zip(inputs, op.constant_mask(attrs), strict=True):
                if is_constant and type(tensor) is EagerTensor:
                    form.append(tensor._value.tobytes())
    first_uses: dict[int, int] = {}
    form += map(first_uses.setdefault, map(id, tensors), itertools.count())
    for position in first_uses.values():
        tensor = tensors[position]
        if type(tensor) is EagerTensor:
            dtype = tensor.dtype
            form += dtype, tensor._value.handle_data if dtype.is_opaque else tensor._value.shape
        elif tensor is None:
            form.append(None)
        else:
            return None
    return form


def _is_repeatable(
    op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
) -> bool:
    """Whether no Python code or state can make its gradient differ from one time to the next."""
    private = len(attrs) - len(op.signature.attrs)
    if private and (private > 1 or not hasattr(attrs.get("_gradient"), "is_stateless")):
        return False
    if any(tensor.dtype is dtypes.variant for tensor in (*inputs, *outputs)):
        return False
    return op.effect in _PURE_ENOUGH and op.is_memoized


def _entry_for(form: Form, records: list[Record]) -> _Seen | None:
    seen = _seen
    if seen and seen[0].form == form:
        return seen[0]
    entry = next((each for each in seen[1:] if each.form == form), None)
    if entry is None:
        if not all(itertools.starmap(_is_repeatable, records)):
            return None
        entry = _Seen(form)
    _put_first(entry)
    return entry


def _put_first(entry: _Seen) -> None:
    global _seen
    seen = [entry, *(each for each in _seen if each is not entry)]
    traced = [each for each in seen if each.backward is not None][:_TRACED_KEPT]
    counted = [each for each in seen if each.backward is None][:_COUNTED_KEPT]
    _seen = [each for each in seen if each in traced or each in counted]


def backpropagate_eagerly(
    records: list[Record],
    targets: Sequence[Tensor],
    seeds: Sequence[Gradient],
    sources: Sequence[Tensor],
) -> list[Gradient]:
    """`backpropagate`, through a traced function where the same tape keeps coming back."""
    state = local.state
    if state.handler is None and state.placer is None and not state.recorders:
        tensors: list[Any] = [*targets, *seeds, *sources]
        form = _form(records, tensors)
        if (
            form is not None
            and (entry := _entry_for([len(targets), len(sources), *form], records)) is not None
        ):
            entry.count += 1
            if entry.count == REPEATS_BEFORE_TRACING + 1:
                entry.backward = _trace(tensors, records, targets, seeds, sources)
                _put_first(entry)
            if entry.backward is not None:
                return entry.backward.run(tensors)
        del tensors  # So that each is freed as soon as the backward pass has used it.
    return backpropagate(records, targets, seeds, sources)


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
