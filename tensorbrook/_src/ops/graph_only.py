"""The dataflow ops of TensorFlow 1's branches and loops. Pruning turns them into If and While."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NoReturn

from tensorbrook._src.core import errors, registry, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Call, Op, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.ops import building, rules


def _refuse(*values: Any) -> NoReturn:
    raise errors.unimplemented("This op runs only in a Session or a pruned function")


class GraphOnlyOp(Op):
    """An op that has no kernel, and a meaning only among the edges of a graph.

    references: the inputs and outputs that stand for a variable itself, not for its value.
    """

    def __init__(
        self, name: str, arguments: str, attributes: str, references: Iterable[str], **rules: Any
    ) -> None:
        super().__init__(name, arguments, attributes, kernel=_refuse, **rules)
        self.references = frozenset(references)
        registry.register(self)


def _forwarded(data: Fact) -> Fact:
    return Fact(data.shape, handle=data.handle)


def _switch_shape(data: Fact, pred: Fact) -> list[Fact]:
    rules.with_rank(pred, 0, "pred")
    return [_forwarded(data)] * 2


def _merge_shape(inputs: list[Fact]) -> list[Any]:
    handles = {fact.handle for fact in inputs}
    shape = functools.reduce(shapes.relax, [fact.shape for fact in inputs])
    return [Fact(shape, handle=handles.pop() if len(handles) == 1 else None), ()]


def _switch_gradient(call: Call, *grads: Tensor) -> list[Tensor | None]:
    return [ops.Merge(list(map(_alive_with, call.outputs, grads))), None]


def _merge_gradient(call: Call, grad: Tensor, unused: None) -> list[Tensor]:
    return [_alive_with(tensor, grad) for tensor in call.inputs]


def _alive_with(tensor: Tensor, value: Tensor) -> Tensor:
    """`value`, in just those runs in which `tensor` is alive."""
    with default_graph().control_dependencies([ops.Identity(tensor)]):
        return ops.Identity(value)


_GRADIENTS = {"Switch": _switch_gradient, "Merge": _merge_gradient}
_FRAME = "frame_name: string; is_constant: bool = False; parallel_iterations: int = 10"
_PASSED_ON = ("data", "inputs", "output", "output_false", "output_true")

for _name, _arguments, _attributes, _shape in [
    ("Switch", "data: T, pred: bool -> output_false: T, output_true: T", "", _switch_shape),
    ("Merge", "inputs: N * T -> output: T, value_index: int32", "N: int >= 1", _merge_shape),
    ("Enter", "data: T -> output: T", _FRAME, _forwarded),
    ("Exit", "data: T -> output: T", "", _forwarded),
    ("NextIteration", "data: T -> output: T", "", _forwarded),
]:
    _rules = {"shape": _shape, "gradient": _GRADIENTS.get(_name)}
    GraphOnlyOp(_name, _arguments, f"T: type; {_attributes}", (), **_rules)
    GraphOnlyOp(f"Ref{_name}", _arguments, f"T: type; {_attributes}", _PASSED_ON, **_rules)

GraphOnlyOp(
    "RefIdentity",
    "input: T -> output: T",
    "T: type",
    ("input", "output"),
    shape=_forwarded,
    gradient=building.passthrough_gradient,
    sparse_gradients=True,
)
GraphOnlyOp(
    "LoopCond",
    "input: bool -> output: bool",
    "",
    (),
    shape=lambda pred: rules.with_rank(pred, 0, "input"),
    gradient=no_gradient,
)
GraphOnlyOp("ControlTrigger", "->", "", (), shape=rules.no_outputs, gradient=no_gradient)
