"""An op of a loop's body, applied to all steps at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dispatch
from tensorbrook._src.core.slicing import MASKS
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.passes.control import rows
from tensorbrook._src.passes.control.rows import extents

# No stack larger than this is made for the sake of speed.
LARGEST_STACK = 128 << 20
# A product with more rows than this gains nothing from being joined with others.
_MOST_ROWS = 256

RESHAPES = ("Reshape", "ExpandDims", "Squeeze")
REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "All", "Any")


class _Batch:
    """A node's inputs, of which those that `vary` are stacks of one row for each step."""

    def __init__(
        self, node: Node, inputs: Sequence[Tensor], vary: Sequence[bool], steps: int
    ) -> None:
        self.node, self.inputs, self.vary, self.steps = node, inputs, vary, steps
        self.shape = steps, *extents(node.outputs[0])

    def again(self, *inputs: Tensor, **attrs: Any) -> Tensor:
        return dispatch.apply(self.node.definition, inputs, {**self.node.attrs, **attrs})[0]

    def constant(self, position: int, change: Callable[[Any], Any]) -> Tensor:
        tensor = self.inputs[position]
        return int_vector(change(static_value(tensor)), tensor.dtype)

    def axes(self, position: int) -> Tensor:
        return self.constant(position, lambda axes: axes + (axes >= 0))

    def led_by(self, position: int, first: int) -> Tensor:
        return self.constant(position, lambda vector: [first, *vector])


def _elementwise(batch: _Batch) -> Tensor:
    def aligned(x: Tensor) -> Tensor:
        missing = len(batch.shape) - len(extents(x))
        return rows.reshaped(x, (batch.steps, *[1] * missing, *extents(x)[1:]))

    pairs = zip(batch.inputs, batch.vary, strict=True)
    return batch.again(*(aligned(x) if varies else x for x, varies in pairs))


def as_matrix(stack: Tensor) -> Tensor:
    """A stack of matrices, one below the other."""
    steps, height, width = extents(stack)
    return rows.reshaped(stack, (steps * height, width))


def _product(batch: _Batch) -> Tensor:
    return rows.reshaped(batch.again(as_matrix(batch.inputs[0]), batch.inputs[1]), batch.shape)


def _gather(batch: _Batch) -> Tensor:
    table, indices, axis = batch.inputs
    along = int(static_value(axis)) % len(extents(table))
    if len(extents(indices)) == 1:
        return rows.rows_at(table, indices, along)
    return rows.moved_axis(batch.again(*batch.inputs), along, 0)


def _concat(batch: _Batch) -> Tensor:
    pairs = zip(batch.inputs[:-1], batch.vary, strict=False)
    stacks = [x if varies else rows.repeated(x, batch.steps) for x, varies in pairs]
    return batch.again(*stacks, batch.axes(-1))


def _strided_slice(batch: _Batch) -> Tensor:
    masks = {name: batch.node.attrs[name] << 1 for name in MASKS}
    bounds = batch.led_by(1, 0), batch.led_by(2, batch.steps), batch.led_by(3, 1)
    return batch.again(batch.inputs[0], *bounds, **masks)


# For ops of which only the first input varies, and the others are constants.
_OF_FIRST: dict[str, Callable[[_Batch], Tensor]] = {
    **dict.fromkeys(RESHAPES, lambda b: rows.reshaped(b.inputs[0], b.shape)),
    **dict.fromkeys(REDUCTIONS, lambda b: b.again(b.inputs[0], b.axes(1))),
    "Transpose": lambda b: b.again(
        b.inputs[0], b.constant(1, lambda order: [0, *(order % len(order) + 1)])
    ),
    "Tile": lambda b: b.again(b.inputs[0], b.led_by(1, 1)),
    "Slice": lambda b: b.again(b.inputs[0], b.led_by(1, 0), b.led_by(2, b.steps)),
    "StridedSlice": _strided_slice,
}


def is_thin_product(node: Node) -> bool:
    return (
        node.type == "MatMul"
        and not node.attrs["transpose_a"]
        and extents(node.outputs[0])[0] <= _MOST_ROWS
    )


def _rule(node: Node, vary: Sequence[bool]) -> Callable[[_Batch], Tensor] | None:
    if node.definition.elementwise or node.type in ("Cast", "SelectV2"):
        return _elementwise
    if node.type == "MatMul":
        return _product if is_thin_product(node) and not vary[1] else None
    known = [tensor.fact.value is not None for tensor in node.inputs]
    if node.type == "GatherV2":
        return _gather if not vary[0] and known[2] and not node.attrs["batch_dims"] else None
    if node.type == "ConcatV2":
        return _concat if known[-1] else None
    return _OF_FIRST.get(node.type) if all(known[1:]) else None


def can_batch(node: Node, vary: Sequence[bool], steps: int) -> bool:
    """`vary` says which inputs differ from step to step."""
    if _rule(node, vary) is None:
        return False
    stacked = [tensor for tensor, varies in zip(node.inputs, vary, strict=True) if varies]
    largest = max(map(rows.byte_size, [*stacked, *node.outputs]))
    return largest * steps <= max(LARGEST_STACK, *map(rows.byte_size, node.inputs))


def batched(node: Node, inputs: Sequence[Tensor], vary: Sequence[bool], steps: int) -> Tensor:
    """The stack of a node's result, from stacks of the inputs that vary."""
    rule = _rule(node, vary)
    assert rule is not None
    return rule(_Batch(node, inputs, vary, steps))
