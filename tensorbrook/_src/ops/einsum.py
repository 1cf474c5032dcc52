"""The Einsum op, on one or two operands."""

from __future__ import annotations

import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.ops import building, einsum_plan, matrices
from tensorbrook._src.ops.einsum_plan import ELLIPSIS, ellipsis_shape, unique
from tensorbrook._src.ops.matmul import multiply_matrices
from tensorbrook._src.ops.reductions import accurate_sum

Actions = Mapping[str, Callable[[Any, Any], Any]]


_ON_ARRAYS: Actions = {
    "transpose": np.ndarray.transpose,
    "reshape": lambda x, shape: x.reshape(shape),
    "sum": lambda x, axes: np.asarray(accurate_sum(x, axes)),
    "take": lambda x, indices: x.take(indices, axis=-1),
    "mask": lambda x, mask: np.where(mask, x, np.zeros((), x.dtype)),
    "multiply": np.multiply,
    "matmul": multiply_matrices,
}

_ON_TENSORS: Actions = {
    "transpose": lambda x, axes: ops.Transpose(x, building.int_vector(axes)),
    "reshape": lambda x, shape: ops.Reshape(x, building.int_vector(shape)),
    "sum": lambda x, axes: ops.Sum(x, building.int_vector(axes)),
    "take": lambda x, indices: ops.GatherV2(x, indices, x.ndim - 1),
    "mask": lambda x, mask: ops.SelectV2(mask, x, np.zeros((), x.dtype.numpy)),
    "multiply": lambda x, y: ops.Mul(x, y),
    "matmul": matrices.product,
}


def _follow_plan(actions: Actions, plan: einsum_plan.Plan, inputs: Sequence[Any]) -> Any:
    def run(steps: Sequence[einsum_plan.Step], value: Any) -> Any:
        for action, argument in steps:
            value = actions[action](value, argument)
        return value

    operands = list(map(run, plan.prepare, inputs))
    if plan.swapped:
        operands.reverse()
    return run(plan.finish, actions[plan.combine](*operands) if plan.combine else operands[0])


def _einsum_shape(inputs: list[Fact], *, equation: str) -> Shape:
    if len(inputs) > 2:
        raise ValueError(f"Expected 1 or 2 inputs, but got {len(inputs)}")
    if not inputs[0].dtype.is_numeric:
        raise TypeError(f"The inputs must be numbers, not {inputs[0].dtype.name}")
    return einsum_plan.output_shape(equation, [fact.shape for fact in inputs])


def _einsum(inputs: list[Array], *, equation: str) -> Any:
    plan = einsum_plan.plan(equation, tuple(x.shape for x in inputs))
    return _follow_plan(_ON_ARRAYS, plan, inputs)


def _expand_einsum(inputs: list[Tensor], *, equation: str) -> Any:
    operand_shapes = tuple(map(dims, inputs))
    if inputs[0].dtype is dtypes.int8 or not all(map(shapes.is_static, operand_shapes)):
        return NotImplemented
    return _follow_plan(_ON_TENSORS, einsum_plan.plan(equation, operand_shapes), inputs)


def contract(operands: Sequence[Tensor], terms: Sequence[str], output: str) -> Tensor:
    """An Einsum op from its terms, unless it would do nothing."""
    if list(terms) == [output] == [unique(output)]:
        return operands[0]
    return ops.Einsum(operands, equation=einsum_plan.format_equation(terms, output))


def _contract_batch(
    x: Tensor, term: str, operands: list[Tensor], terms: list[str], kept: str
) -> Tensor:
    """Contracts to the labels `kept` of `x`, summing the ellipsis where `x` was broadcast."""
    own, full = ellipsis_shape(term, dims(x)), ellipsis_shape(terms[0], dims(operands[0]))
    if ellipsis_shape(terms[1], dims(operands[1])) == () or (shapes.is_static(own) and own == full):
        return contract(operands, terms, kept)
    if own == () and full is not None:
        # Naming the axes lets the product itself sum over them.
        spare = [label for label in string.ascii_letters if label not in "".join(terms)]
        names = "".join(spare[: len(full)])
        return contract(operands, [t.replace(ELLIPSIS, names) for t in terms], kept)
    leading = ELLIPSIS + kept.replace(ELLIPSIS, "")
    summed = building.unbroadcast(
        contract(operands, terms, leading), contract([x], [term], leading)
    )
    return contract([summed], [leading], kept)


def _operand_gradient(x: Tensor, term: str, operands: list[Tensor], terms: list[str]) -> Tensor:
    """The gradient for `x`, from the output's gradient and the other operand, if there is one."""
    elsewhere = ELLIPSIS + "".join(terms)
    kept = unique(label for label in term if label in elsewhere)
    if len(operands) == 1:
        result = contract(operands, terms, kept)
    else:
        result = _contract_batch(x, term, operands, terms, kept)
    summed = unique(label for label in term if label not in elsewhere)
    if not summed:
        return contract([result], [kept], term)
    extents = [building.extent(x, einsum_plan.label_axis(term, label)) for label in summed]
    ones = ops.Fill(extents, np.ones((), x.dtype.numpy))
    return contract([result, ones], [kept, summed], term)


def _einsum_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    terms, output = einsum_plan.parse(call.attrs["equation"])
    grads: list[Tensor | None] = [None] * len(terms)
    for position, (x, term) in enumerate(zip(call.inputs, terms, strict=True)):
        if call.needs[position]:
            others = [other for other in range(len(terms)) if other != position]
            operands = [grad, *(building.conj(call.inputs[other]) for other in others)]
            known_terms = [output, *(terms[other] for other in others)]
            grads[position] = _operand_gradient(x, term, operands, known_terms)
    return grads


define(
    "Einsum",
    "inputs: N * T -> output: T",
    "equation: string; N: int >= 1; T: type",
    shape=_einsum_shape,
    kernel=_einsum,
    expand=_expand_einsum,
    gradient=_einsum_gradient,
)
