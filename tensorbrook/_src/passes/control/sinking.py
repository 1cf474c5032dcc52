"""Moves after a loop the products that no later step waits for, as one product for all steps.

The gradient of a recurrent weight is a sum over steps of `transpose(a) @ b`, which is that product
of all the `a` and all the `b`. The gradient of the input sequence is a stack of products.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

import numpy as np

from tensorbrook._src.core import dispatch
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.graph.replay import Environment, nodes_needed, replay_nodes
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.passes.control import batching, rows
from tensorbrook._src.passes.control.rows import extents
from tensorbrook._src.passes.control.structure import LOOP, Loop, Revision, is_view
from tensorbrook._src.passes.driver import rewrite

# Ops that are linear in one input, given by its position, when the others are constants.
_LINEAR = {
    **dict.fromkeys((*batching.RESHAPES, "Transpose", "Pad", "Neg", "Slice", "StridedSlice"), 0),
    "SplitV": 0,
    "Split": 1,
    "StridedSliceGrad": 4,
}
# A product that sums over more rows than this is as fast by itself as joined with others.
_MOST_SUMMED_ROWS = 1024


class _After:
    """Builds, after a loop, what its body computed. The loop must stack `self.needed`."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.needed: dict[int, SymbolicTensor] = {}
        self.fixed = {id(inside) for _, inside in loop.fixed}
        for node in loop.body.nodes:
            if is_view(node) and not any(self.varying(node)):
                self.fixed.add(id(node.outputs[0]))
        # A fixed tensor itself, and the stack of any other.
        self.outer: Environment = {id(inner): outer for outer, inner in loop.scanned + loop.fixed}

    def varies(self, tensor: Tensor) -> bool:
        return id(tensor) not in self.fixed

    def varying(self, node: Node) -> list[bool]:
        return list(map(self.varies, node.inputs))

    def need(self, tensor: SymbolicTensor) -> None:
        if self.varies(tensor) and id(tensor) not in self.outer:
            self.needed[id(tensor)] = tensor

    def close(self, revision: Revision, stacked: Sequence[SymbolicTensor]) -> dict[int, Tensor]:
        stacked = [*stacked, *self.needed.values()]
        finals = revision.close(stacked)
        self.outer |= {id(t): revision.stack_of(revision[t]) for t in stacked}
        patterns = [n for n in self.loop.body.nodes if n.outputs and not self.varies(n.outputs[0])]
        replay_nodes(patterns, self.outer)
        return finals

    def stack(self, tensor: Tensor) -> Tensor:
        whole = self.outer[id(tensor)]
        return whole if self.varies(tensor) else rows.repeated(whole, self.loop.steps)


def _is_outer_product(node: Node, steps: int) -> bool:
    """Whether it sums over rows so few that keeping them costs less than adding up its results."""
    if node.type != "MatMul" or not node.attrs["transpose_a"] or node.attrs["transpose_b"]:
        return False
    kept = sum(map(rows.byte_size, node.inputs))
    return (
        kept * steps <= batching.LARGEST_STACK and extents(node.inputs[0])[0] <= _MOST_SUMMED_ROWS
    )


def _linear_inputs(node: Node, after: _After) -> list[SymbolicTensor]:
    """The inputs whose sums over the steps give the sum of the node's result; none if none do."""
    varying = [t for t in node.inputs if after.varies(t)]
    if node.type in ("AddV2", "Add", "Sub", "ConcatV2"):
        operands = node.inputs[: -1 if node.type == "ConcatV2" else None]
        return varying if len(varying) == len(operands) else []
    if node.type == "Mul" or (node.type in _LINEAR and after.varying(node)[_LINEAR[node.type]]):
        return varying if len(varying) == 1 else []
    return []


class _Sums:
    """The carried values that only add up terms, some of which are outer products."""

    def __init__(self, loop: Loop, after: _After) -> None:
        self._loop, self._after = loop, after
        self.products = {node for node in loop.body.nodes if _is_outer_product(node, loop.steps)}
        # Sums of rows that are stacked in any case, as a bias's gradient is, count as products.
        stacked = {id(tensor) for node in self.products for tensor in node.inputs}
        stacked.update(map(id, loop.stacked))
        self._has_product: set[int] = set()
        for node in loop.body.nodes:
            is_sum = node.type == "Sum" and id(node.inputs[0]) in stacked
            if is_sum and batching.can_batch(node, after.varying(node), loop.steps):
                self.products.add(node)
            inputs = _linear_inputs(node, after)
            if node in self.products or any(id(tensor) in self._has_product for tensor in inputs):
                self._has_product.update(map(id, node.outputs))
        self.terms = {
            position: term
            for position in range(len(loop.carried))
            if (term := self._term(position)) is not None and id(term) in self._has_product
        }

    def _term(self, position: int) -> SymbolicTensor | None:
        before, after = self._loop.carried[position].inside, self._loop.nexts[position]
        add = rows.producer(after, "AddV2", "Add")
        if add is None or self._loop.users(before) != [add] or len(self._loop.users(after)) > 1:
            return None
        return add.inputs[add.inputs[0] is before]

    def walk(self) -> tuple[list[Node], list[SymbolicTensor]]:
        """The nodes that are applied to sums, and the terms that the loop must still add up."""
        wanted = {id(term): term for term in self.terms.values()}
        nodes = []
        for node in reversed(self._loop.body.nodes):
            keys = wanted.keys() & map(id, node.outputs)
            if keys & self._has_product:
                for key in keys:
                    del wanted[key]
                nodes.append(node)
                if node not in self.products:
                    wanted |= {id(t): t for t in _linear_inputs(node, self._after)}
        return nodes[::-1], list(wanted.values())


def _summed_product(node: Node, after: _After) -> Tensor:
    if node.type == "Sum":
        axes = np.ravel(static_value(node.inputs[1])) % len(extents(node.inputs[0]))
        total = ops.Sum(after.stack(node.inputs[0]), int_vector([0, *(axes + 1)]))
        return rows.reshaped(total, extents(node.outputs[0]))
    matrices = [batching.as_matrix(after.stack(tensor)) for tensor in node.inputs]
    return dispatch.apply(node.definition, matrices, node.attrs)[0]


@rewrite(LOOP.name)
def sum_products_once(node: Node) -> Sequence[Tensor] | None:
    loop = Loop(node)
    after = _After(loop)
    sums = _Sums(loop, after) if loop.steps else None
    if sums is None or not sums.terms:
        return None
    nodes, others = sums.walk()
    revision = Revision(loop, sums.terms)
    revision.copy(loop.body.nodes)
    partial = [revision.carry(rows.zeros(extents(term), term.dtype)) for term in others]
    with revision.graph.as_default():
        for argument, term in zip(partial, others, strict=True):
            revision.update(argument, argument + revision[term])
    for tensor in (t for each in nodes if each in sums.products for t in each.inputs):
        after.need(tensor)
    finals = after.close(revision, loop.stacked)
    totals = {key: tensor for key, tensor in after.outer.items() if key in after.fixed}
    totals |= {id(term): revision.final(a) for a, term in zip(partial, others, strict=True)}
    for each in nodes:
        if each in sums.products:
            totals[id(each.outputs[0])] = _summed_product(each, after)
        else:
            replay_nodes([each], totals)
    for position, term in sums.terms.items():
        initial, total = loop.carried[position].outside, totals[id(term)]
        is_first = rows.is_zeros(initial) and initial._dims == total._dims
        finals[position] = total if is_first else initial + total
    return revision.outputs(finals)


def _awaited(loop: Loop) -> set[Node]:
    """The nodes that a later step, or an effect, waits for."""
    return set(nodes_needed(loop.body, loop.nexts, effects=True))


@rewrite(LOOP.name)
def sink_stacked_products(node: Node) -> Sequence[Tensor] | None:
    loop = Loop(node)
    if not loop.stacked:
        return None
    after, awaited, free = _After(loop), _awaited(loop), set[Node]()
    for each in reversed(loop.body.nodes):
        if each in awaited or not any(varying := after.varying(each)):
            continue
        users = {user for tensor in each.outputs for user in loop.users(tensor)} - {None}
        is_safe = each.type != "GatherV2" and each.outputs[0].dtype.is_floating
        if is_safe and users <= free and batching.can_batch(each, varying, loop.steps):
            free.add(each)
    sunk: dict[Node, None] = {}
    for each in loop.body.nodes:
        if each in free and (each.type == "MatMul" or any(t.op in sunk for t in each.inputs)):
            sunk[each] = None
    if not sunk:
        return None
    for tensor in (t for each in sunk for t in each.inputs if t.op not in sunk):
        after.need(tensor)
    revision = Revision(loop)
    revision.copy(loop.body.nodes)
    finals = after.close(revision, [tensor for tensor in loop.stacked if tensor.op not in sunk])
    for each in sunk:
        inputs = [after.outer[id(tensor)] for tensor in each.inputs]
        whole = batching.batched(each, inputs, after.varying(each), loop.steps)
        after.outer[id(each.outputs[0])] = whole
    return [*finals.values(), *(after.outer[id(tensor)] for tensor in loop.stacked)]


@rewrite(LOOP.name)
def split_divided_product(node: Node) -> Sequence[Tensor] | None:
    """A product whose columns are split becomes one for each part, if no step waits for some."""
    loop = Loop(node)
    after, awaited = _After(loop), _awaited(loop)
    chosen = {}
    for each in loop.body.nodes:
        if each.type not in ("Split", "SplitV") or each not in awaited:
            continue
        whole, axis = each.inputs[:: -1 if each.type == "Split" else 2]
        if (
            whole.op.type == "MatMul"
            and axis.fact.scalar() in (1, -1)
            and not after.varies(whole.op.inputs[1])
            and len(loop.users(whole)) == 1
            and not all(_is_awaited(loop, part, awaited) for part in each.outputs)
        ):
            chosen[each] = whole.op
    if not chosen:
        return None
    revision = Revision(loop)
    for each in loop.body.nodes:
        if each in chosen:
            product = chosen[each]
            left, right = (revision[tensor] for tensor in product.inputs)
            ends = itertools.accumulate(extents(part)[1] for part in each.outputs)
            with revision.graph.as_default():
                for part, end in zip(each.outputs, ends, strict=True):
                    width, along = extents(part)[1], int(not product.attrs["transpose_b"])
                    operands = [left, rows.sliced(right, along, end - width, width)]
                    (result,) = dispatch.apply(product.definition, operands, product.attrs)
                    revision.environment[id(part)] = result
        revision.copy([each])
    return revision.outputs(revision.close(loop.stacked))


def _is_awaited(loop: Loop, tensor: Tensor, awaited: Collection[Node]) -> bool:
    return any(tensor is each for each in loop.nexts) or any(
        user in awaited for user in loop.users(tensor)
    )
