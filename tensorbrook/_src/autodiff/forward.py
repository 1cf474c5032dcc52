"""Forward-mode differentiation.

An op's gradient function is linear in the gradient that it is given. Differentiating it for that
gradient transposes it, and yields the op's Jacobian-vector product: so ops need no forward rules.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.autodiff import operands
from tensorbrook._src.autodiff.backprop import Tape, backpropagate, input_gradients, zeros_for
from tensorbrook._src.autodiff.operands import UnconnectedGradients
from tensorbrook._src.core import context, nest
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Attrs, Call, Op, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building


def _output_tangents(op: Op, call: Call, tangents: Sequence[Tensor | None]) -> list[Any]:
    probes = [_probe(output) if output.dtype.is_differentiable else None for output in call.outputs]
    watched = [probe for probe in probes if probe is not None]
    tape = Tape()
    for probe in watched:
        tape.watch(probe)
    with context.scoped(recorders=(tape, *local.state.recorders)):
        grads = input_gradients(op, call, list(probes))
        pairs = [
            (convert(grad), tangent)
            for grad, tangent in zip(grads, tangents, strict=True)
            if grad is not None and tangent is not None
        ]
    targets, seeds = [grad for grad, _ in pairs], [tangent for _, tangent in pairs]
    found = iter(backpropagate(tape.take_records(), targets, seeds, watched))
    return [None if probe is None else next(found) for probe in probes]


def _probe(output: Tensor) -> Tensor:
    """A stand-in for the gradient of an output. Its value does not matter."""
    return zeros_for(output) if output.dtype.is_opaque else ops.OnesLike(output)


class _Tangents:
    """The recorder: it gives a tangent to each tensor that depends on one that has a tangent."""

    def __init__(self) -> None:
        # By id. An entry goes when its tensor does, so that a long run needs no more memory.
        self._entries: dict[int, tuple[weakref.ref[Tensor], Tensor]] = {}

    def get(self, tensor: Tensor) -> Tensor | None:
        entry = self._entries.get(id(tensor))
        return None if entry is None else entry[1]

    def set(self, tensor: Tensor, tangent: Tensor) -> None:
        key, owner = id(tensor), weakref.ref(self)

        def forget(_: Any) -> None:
            if (tangents := owner()) is not None:
                tangents._entries.pop(key, None)

        self._entries[key] = weakref.ref(tensor, forget), tangent

    def tracks(self, tensor: Tensor) -> bool:
        return id(tensor) in self._entries

    def variable_accessed(self, variable: Any) -> None:
        pass

    def record(
        self, op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
    ) -> None:
        needs = [self.tracks(tensor) for tensor in inputs]
        if True not in needs or attrs.get("_gradient", op.gradient) is no_gradient:
            return
        if not any(output.dtype.is_differentiable for output in outputs):
            return
        # Only the recorders before this one have seen the op, and so can follow what uses it.
        recorders = local.state.recorders
        with context.scoped(recorders=recorders[: recorders.index(self)]):
            call = Call(op, inputs, outputs, attrs, needs)
            found = _output_tangents(op, call, [self.get(tensor) for tensor in inputs])
            for output, tangent in zip(outputs, found, strict=True):
                if tangent is not None:
                    self.set(output, convert(tangent))


class ForwardAccumulator:
    """Inside its `with` block, computes how each result changes as `primals` move by `tangents`."""

    def __init__(self, primals: Any, tangents: Any) -> None:
        nest.assert_same_structure(primals, tangents, check_types=False)
        self._tangents = _Tangents()
        for primal, tangent in zip(nest.flatten(primals), nest.flatten(tangents), strict=True):
            tensor = operands.source_tensor(primal)
            if self._tangents.tracks(tensor):
                raise ValueError(f"{primal!r} is among `primals` twice. Add up its tangents.")
            direction = convert(operands.values_of(tangent), primal.dtype)
            if direction.shape != operands.values_of(primal).shape:
                direction = ops.BroadcastTo(direction, building.shape_of(zeros_for(tensor)))
            if tensor.dtype.is_differentiable:
                self._tangents.set(tensor, direction)

    def __enter__(self) -> ForwardAccumulator:
        if self._tangents in local.state.recorders:
            raise ValueError("This accumulator is already recording; it cannot be entered again.")
        local.state.recorders += (self._tangents,)
        return self

    def __exit__(self, typ: Any, value: Any, traceback: Any) -> None:
        state = local.state
        state.recorders = tuple(each for each in state.recorders if each is not self._tangents)

    def jvp(self, primals: Any, unconnected_gradients: Any = UnconnectedGradients.NONE) -> Any:
        """The directional derivative of each of these tensors, nested as they are."""
        zeros = operands.wants_zeros(unconnected_gradients)
        leaves = nest.flatten(primals)
        found = [self._tangents.get(operands.source_tensor(leaf)) for leaf in leaves]
        return nest.fill(primals, iter(operands.finish_gradients(leaves, found, zeros)))
