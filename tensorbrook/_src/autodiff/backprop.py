"""Reverse-mode differentiation over a list of recorded ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import context, dispatch, dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Attrs, Call, Op, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building

Gradient = Tensor | IndexedSlices | None
Record = tuple[Op, Sequence[Tensor], Sequence[Tensor], Attrs]

# A weight that a long loop uses gets a gradient from each step. So many wait to be added, at most.
_PARTS_KEPT = 8


class Tape:
    """Records the ops that depend on watched tensors.

    A node's private `_gradient` attribute takes the place of its op's gradient function.
    """

    def __init__(self, watch_variables: bool = False) -> None:
        self.records: list[Record] = []
        self.variables: dict[int, Any] = {}
        self._watch_variables = watch_variables
        # By id. Holding the tensors keeps their ids from being reused.
        self._tracked: dict[int, Tensor] = {}

    def watch(self, tensor: Tensor) -> None:
        self._tracked[id(tensor)] = tensor

    def watch_variable(self, variable: Any) -> None:
        self.variables[id(variable)] = variable
        handle = variable.handle
        if context.local.state.substitutes:
            handle = dispatch.substitute(handle)
        self._tracked[id(handle)] = handle

    def tracks(self, tensor: Tensor) -> bool:
        return id(tensor) in self._tracked

    def variable_accessed(self, variable: Any) -> None:
        if self._watch_variables and id(variable) not in self.variables and variable.trainable:
            self.watch_variable(variable)

    def record(
        self, op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
    ) -> None:
        tracked = self._tracked
        for tensor in inputs:
            if id(tensor) in tracked:
                break
        else:
            return
        if op.gradient is no_gradient and "_gradient" not in attrs:
            return
        for output in outputs:
            if output.dtype.is_differentiable:
                tracked[id(output)] = output
        self.records.append((op, inputs, outputs, attrs))

    def take_records(self) -> list[Record]:
        """Empties the tape, so that backpropagation can free each value as it passes it."""
        records, self.records, self._tracked = self.records, [], {}
        return records


def zeros_for(tensor: Tensor, dtype: DType | None = None) -> Tensor:
    """A zero gradient for a tensor, or for the variable, perhaps of `dtype`, whose handle it is."""
    if tensor.dtype is dtypes.resource:
        handle = tensor._fact.handle
        if dtype := dtype or (handle and handle.dtype):
            return ops.Fill(ops.VariableShape(tensor), np.zeros((), dtype.numpy))
    return ops.ZerosLike(tensor)


def total(parts: list[Any]) -> Any:
    """The sum of gradients. It stays sparse if all of them are."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, IndexedSlices) for part in parts):
        index_dtype = max((part.indices.dtype for part in parts), key=lambda dtype: dtype.size)
        return IndexedSlices(
            ops.ConcatV2([part.values for part in parts], 0),
            ops.ConcatV2([building.cast(part.indices, index_dtype) for part in parts], 0),
            parts[0].dense_shape,
        )
    dense = [convert(part) for part in parts]
    return dense[0] + dense[1] if len(dense) == 2 and dense[0].dtype.is_numeric else ops.AddN(dense)


def backpropagate(
    records: list[Record],
    targets: Sequence[Tensor],
    target_gradients: Sequence[Gradient],
    sources: Sequence[Tensor],
) -> list[Gradient]:
    """The gradient for each source, or None. `records` is emptied on the way.

    A target whose gradient is None starts from ones.
    """
    kept = {id(source) for source in sources}
    reached = set(kept)
    for _, inputs, outputs, _ in records:
        for tensor in inputs:
            if id(tensor) in reached:
                for output in outputs:
                    if output.dtype.is_differentiable:
                        reached.add(id(output))
                break

    # Each list starts with its tensor, which is thus alive for as long as its id is a key.
    pending: dict[int, list[Any]] = {}
    for target, seed in zip(targets, target_gradients, strict=True):
        if id(target) in reached and target.dtype.is_differentiable:
            first = ops.OnesLike(target) if seed is None else seed
            pending.setdefault(id(target), [target]).append(first)

    def collect(tensor: Tensor) -> Any:
        parts = pending.pop(id(tensor), None)
        if parts is None:
            return None
        gradient = parts[1] if len(parts) == 2 else total(parts[1:])
        if id(tensor) in kept:
            pending[id(tensor)] = [tensor, gradient]
        return gradient

    while records:
        op, inputs, outputs, attrs = records.pop()
        for output in outputs:
            if id(output) in pending:
                break
        else:
            continue
        grads = [collect(outputs[0])] if len(outputs) == 1 else list(map(collect, outputs))
        results: Sequence[Gradient] = grads
        # Every read of a variable is such an op, so it is worth a short cut.
        if op.gradient is not building.passthrough_gradient or "_gradient" in attrs:
            needs = [id(tensor) in reached for tensor in inputs]
            if True not in needs:
                continue
            results = input_gradients(op, Call(op, inputs, outputs, attrs, needs), grads)
        for tensor, result in zip(inputs, results, strict=True):
            if result is not None and id(tensor) in reached:
                parts = pending.setdefault(id(tensor), [tensor])
                parts.append(result)
                if len(parts) > _PARTS_KEPT and type(result) is not IndexedSlices:
                    parts[1:] = [total(parts[1:])]
    return [collect(source) for source in sources]


def input_gradients(op: Op, call: Call, grads: list[Any]) -> Sequence[Gradient]:
    """Runs the gradient function of one op."""
    function: Callable[..., Any] | None = call.attrs.get("_gradient", op.gradient)
    if function is None:
        if op.expand is None:
            raise LookupError(f"No gradient is defined for op {op.name}.")
        return _gradient_of_expansion(op, call, grads)
    if not op.sparse_gradients:
        for position, grad in enumerate(grads):
            if type(grad) is IndexedSlices:
                grads[position] = convert(grad)
            elif grad is None and call.outputs[position].dtype.is_differentiable:
                grads[position] = zeros_for(call.outputs[position])
    results: Sequence[Any] = function(call, *grads)
    if not isinstance(results, (list, tuple)):
        results = [results]
    if len(results) != len(call.inputs):
        raise ValueError(
            f"The gradient of {op.name} gave {len(results)} values for {len(call.inputs)} inputs."
        )
    return results


def _gradient_of_expansion(op: Op, call: Call, grads: list[Any]) -> list[Gradient]:
    assert op.expand is not None
    # Fresh tensors, since one tensor may be several of the inputs.
    inputs = [
        ops.Identity(t) if need else t for t, need in zip(call.inputs, call.needs, strict=True)
    ]
    tape = Tape()
    for tensor, needed in zip(inputs, call.needs, strict=True):
        if needed:
            tape.watch(tensor)
    with context.scoped(recorders=(tape, *context.local.state.recorders)):
        outputs = op.call_rule(op.expand, inputs, call.attrs)
    if outputs is NotImplemented:
        raise LookupError(f"No gradient is defined for op {op.name} with these arguments.")
    used = [position for position, grad in enumerate(grads) if grad is not None]
    targets, seeds = [outputs[i] for i in used], [grads[i] for i in used]
    return backpropagate(tape.take_records(), targets, seeds, inputs)
