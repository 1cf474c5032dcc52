"""The gradient of While: a loop that runs the gradient of the body from the last step back."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import total, zeros_for
from tensorbrook._src.autodiff.graph_gradient import Backward, Differentiated
from tensorbrook._src.core import dispatch, dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Attrs, Call
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Callee, Graph, SymbolicTensor, signature_fact
from tensorbrook._src.graph.replay import replay
from tensorbrook._src.ops import building
from tensorbrook._src.ops.lists import shape_argument
from tensorbrook._src.tracing.control import functional, zero_gradients

_RESIZES = "resize_if_index_out_of_bounds"


def _is_constant(before: SymbolicTensor, after: SymbolicTensor) -> bool:
    """Whether a body passes this input on as it is. A resource is always passed on."""
    while after.op.definition is ops.Identity:
        after = after.op.inputs[0]
    return after is before or before.dtype is dtypes.resource


def _dependent_inputs(body: Graph, sources: Sequence[bool]) -> list[bool]:
    """For each input of a body, whether at some step it may have a gradient for `sources`."""
    flags = list(sources)
    while True:
        reached = {id(tensor) for tensor, flag in zip(body.inputs, flags, strict=True) if flag}
        for node in body.nodes:
            if any(id(tensor) in reached for tensor in node.inputs):
                reached.update(id(t) for t in node.outputs if t.dtype.is_differentiable)
        wider = [flag or id(t) in reached for t, flag in zip(body.outputs, flags, strict=True)]
        if wider == flags:
            return flags
        flags = wider


def _is_only_written(items: SymbolicTensor) -> bool:
    """Whether it is a list to which a step only adds, so that no gradient needs its history."""
    if items.dtype is not dtypes.variant:
        return False
    users = items.consumers()
    while len(users) == 1:
        (node,) = users
        writes = node.type in ("Identity", "TensorListSetItem", "TensorListPushBack")
        if not writes or node.inputs[0] is not items or node.attrs.get(_RESIZES):
            return False
        items = node.outputs[0]
        if not (users := items.consumers()):
            return True
    return False


def _empty_list(dtype: dtypes.DType) -> Tensor:
    return ops.EmptyTensorList(shape_argument(None), -1, element_dtype=dtype)


def _saved_value(history: Tensor, step: Tensor, like: Tensor) -> Tensor:
    shape = shape_argument(like._dims)
    value = ops.TensorListGetItem(history, step, shape, element_dtype=like.dtype)
    known = like._fact.partial
    if known is None or like._fact.rank != 1 or set(known) <= {None}:
        return value
    # What is known of a shape, or of the bounds of a slice, stays known.
    return ops.Pack(
        [value[i] if n is None else building.int_vector(n, like.dtype) for i, n in enumerate(known)]
    )


class _DenseSum:
    """Adds up, over all steps, the gradient of an input that the loop does not change."""

    def __init__(self, loop: functional.Loop, source: Tensor, like: Tensor) -> None:
        self._loop = loop
        self._sum = loop.carry(zeros_for(source, like.dtype))

    def add(self, gradient: Tensor) -> None:
        self._loop.update(self._sum, total([self._sum, gradient]))

    def result(self) -> Tensor:
        return self._loop.result(self._sum)


class _SparseSum:
    """The same for IndexedSlices, whose rows are collected in lists and joined once."""

    def __init__(self, loop: functional.Loop, source: Tensor, like: IndexedSlices) -> None:
        self._loop, self._source = loop, source
        self._empty = zero_gradients.no_rows(source, like.dtype, like.indices.dtype)
        self._lists = [loop.carry(_empty_list(part.dtype)) for part in self._empty]

    def add(self, gradient: IndexedSlices) -> None:
        for rows, part in zip(self._lists, (gradient.values, gradient.indices), strict=True):
            self._loop.update(rows, ops.TensorListPushBack(rows, part))

    def result(self) -> IndexedSlices:
        # The last element has no rows, and gives the shape where the loop takes no step.
        values, indices = (
            ops.TensorListConcat(
                ops.TensorListPushBack(self._loop.result(rows), part),
                element_dtype=part.dtype,
                element_shape=part._dims,
            )
            for rows, part in zip(self._lists, self._empty, strict=True)
        )
        return IndexedSlices(values, indices, zero_gradients.dense_shape(self._source))


class _RecordedLoop:
    """A loop that also counts its steps, and pushes what its gradient keeps onto lists.

    Those are outputs like any other, so that the gradient can be differentiated in its turn.
    """

    def __init__(self, cond: Callee, body: Callee, tracked: Sequence[bool]) -> None:
        self._cond, self._body = cond.graph, body.graph
        self._compile_at_once = body.compile_at_once
        pairs = enumerate(zip(self._body.inputs, self._body.outputs, strict=True))
        # The positions of the inputs that change from step to step.
        self._carried = [position for position, pair in pairs if not _is_constant(*pair)]
        step = copy.copy(self._body)
        step.outputs = [self._body.outputs[position] for position in self._carried]
        self._split = Differentiated(step, _dependent_inputs(self._body, tracked))
        forward = self._split.forward
        used = {id(tensor) for node in forward.nodes for tensor in node.inputs}
        state = [forward.arguments[position] for position in self._carried]
        # The tensors of `forward` that have a list each.
        self._saved = [t for t in state if id(t) in used or t.dtype.is_differentiable]
        self._saved = [t for t in self._saved if not _is_only_written(t)]
        self._saved += forward.outputs[len(self._carried) :]

    def apply(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        forward, count = self._split.forward, len(inputs)
        extra = [building.int_vector(0), *(_empty_list(t.dtype) for t in self._saved)]
        facts = [t.fact for t in forward.arguments] + [Fact((), t.dtype) for t in extra]
        cond = functional.graph_taking(self._cond.name, facts, self._compile_at_once)
        with cond.as_default():
            cond.outputs = list(map(cond.capture, replay(self._cond, cond.arguments[:count])))
        body = functional.graph_taking(forward.name, facts, self._compile_at_once)
        state: list[Tensor] = list(body.arguments[:count])
        steps, *lists = body.arguments[count:]
        with body.as_default():
            results = replay(forward, state)
            originals = map(id, forward.arguments + forward.outputs)
            values = dict(zip(originals, state + results, strict=True))
            for position, result in zip(self._carried, results, strict=False):
                state[position] = result
            pairs = zip(lists, self._saved, strict=True)
            pushed = [ops.TensorListPushBack(history, values[id(t)]) for history, t in pairs]
            body.outputs = list(map(body.capture, [*state, steps + 1, *pushed]))
        outputs = functional.apply_while(cond, body, [*inputs, *extra], _gradient=self.gradient)
        return outputs[:count]

    def _plan(
        self, needs: Sequence[bool], grads: Sequence[Any], list_grads: Mapping[int, Tensor]
    ) -> tuple[list[int], list[int], Backward]:
        """Finds the inputs whose gradient passes from step to step, and the kept outputs that get
        one from their lists, and gives the gradient of a step for those."""
        forward, carried = self._split.forward, self._carried
        kept = [i for i, tensor in enumerate(forward.outputs) if id(tensor) in list_grads]
        flowing = {
            position
            for position in carried
            if needs[position]
            and (grads[position] is not None or id(forward.arguments[position]) in list_grads)
        }
        while True:
            seeded = [i for i, position in enumerate(carried) if position in flowing]
            backward = self._split.backward(seeded + kept, needs)
            reached = {position for position in carried if backward.gradients[position] is not None}
            if reached <= flowing:
                return sorted(flowing), kept, backward
            flowing |= reached

    def gradient(self, call: Call, *grads: Any) -> list[Any]:
        forward = self._split.forward
        count = len(forward.arguments)
        steps, *lists = call.outputs[count:]
        list_grads = {
            id(tensor): grad
            for tensor, grad in zip(self._saved, grads[count + 1 :], strict=True)
            if grad is not None and tensor.dtype.is_differentiable
        }
        needs = _dependent_inputs(self._body, call.needs[:count])
        flowing, kept, backward = self._plan(needs, grads, list_grads)

        loop = functional.Loop(steps > 0)
        loop.graph.compile_at_once = self._compile_at_once
        remaining = loop.carry(steps)
        carried = {
            i: loop.carry(
                ops.ZerosLike(call.outputs[i]) if grads[i] is None else convert(grads[i]),
                signature_fact(forward.arguments[i]),
            )
            for i in flowing
        }
        sums: dict[int, Any] = {
            i: (_SparseSum if isinstance(like, IndexedSlices) else _DenseSum)(
                loop, call.inputs[i], like
            )
            for i, like in enumerate(backward.gradients)
            if like is not None and i not in carried
        }
        with loop.graph.as_default():
            loop.update(remaining, step := remaining - 1)
            pairs = zip(self._saved, lists, strict=True)
            values = {id(t): _saved_value(history, step, t) for t, history in pairs}
            seeds = {key: _saved_value(g, step, values[key]) for key, g in list_grads.items()}
            pairs = zip(forward.arguments, call.inputs, strict=False)
            inputs = [values.get(id(tensor), given) for tensor, given in pairs]
            outputs: list[Any] = [values.get(id(tensor)) for tensor in forward.outputs]
            arguments = [*carried.values(), *(seeds[id(forward.outputs[i])] for i in kept)]
            arguments += self._split.captured_values(backward, inputs, outputs)
            found = backward.unflatten(replay(backward.graph, arguments))
            for i, argument in carried.items():
                parts = [
                    g for g in (found[i], seeds.get(id(forward.arguments[i]))) if g is not None
                ]
                loop.update(argument, convert(total(parts)) if parts else ops.ZerosLike(inputs[i]))
            for i, accumulator in sums.items():
                accumulator.add(found[i])
            go = step > 0
        loop.finish(go)

        results: list[Any] = [None] * len(call.inputs)
        for i in range(count):
            if i in carried:
                results[i] = loop.result(carried[i])
                results[i].set_shape(call.inputs[i].shape)
            elif i not in self._carried:
                parts = [
                    g for g in (grads[i], sums[i].result() if i in sums else None) if g is not None
                ]
                results[i] = total(parts) if parts else None
        return results


def _loop_under_tape(inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    tracked = [dispatch.is_tracked(tensor) for tensor in inputs]
    return _RecordedLoop(attrs["cond"], attrs["body"], tracked).apply(inputs)


def install() -> None:
    ops.While.when_recorded = ops.StatelessWhile.when_recorded = _loop_under_tape
