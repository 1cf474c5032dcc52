"""tf.vectorized_map: a function is traced for one example, and its ops are replayed on a batch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import input_gradients
from tensorbrook._src.core import context, dispatch, nest, shapes
from tensorbrook._src.core.conversion import convert, wrap_constant
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Call, Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, Subgraph, current_graph
from tensorbrook._src.graph.replay import nodes_needed, replay_nodes
from tensorbrook._src.library.flow.batching_rules import RULES, Batch, NoRule, Value, broadcasting
from tensorbrook._src.library.flow.branches import cond
from tensorbrook._src.library.flow.loops import while_loop
from tensorbrook._src.ops import building
from tensorbrook._src.ops.lists import shape_argument
from tensorbrook._src.tracing.autograph.conversion import DEFAULT_CONVERTER
from tensorbrook._src.tracing.control.rows import Rows


def _is_repeatable(node: Node) -> bool:
    """Whether one run of a node stands for any number of them."""
    if callees := node.callees():
        return all(_is_repeatable(inner) for callee in callees for inner in callee.graph.nodes)
    return node.effect in (Effect.NONE, Effect.READS)


def _has_custom_gradient(node: Node) -> bool:
    return "_gradient" in node.attrs and node.definition.when_recorded is None


class _Vectorizer:
    """Replays graphs for `size` examples. A batch of variants or resources is a list of them."""

    def __init__(self, size: Any, may_loop: bool, known: dict[int, Value] | None = None) -> None:
        self._size, self._may_loop = size, may_loop
        # By the id of a tensor of one example.
        self._values = known or {}
        self._shared: dict[int, Tensor] = {}

    def _inner(self) -> _Vectorizer:
        return _Vectorizer(self._size, self._may_loop, dict(self._values))

    def _value(self, tensor: Tensor) -> Value:
        return self._values.get(id(tensor)) or Value(tensor, False)

    def _set(self, tensor: Tensor, value: Value) -> None:
        self._values[id(tensor)] = value
        if not value.is_batched:
            self._shared[id(tensor)] = value.tensor

    def run(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        """The outputs, for the graph's arguments and optionally its captures."""
        inputs = [*inputs, *map(self._value, graph.captures)][: len(graph.inputs)]
        outside = zip(graph.captures, inputs[len(graph.arguments) :], strict=True)
        for tensor, value in [*zip(graph.inputs, inputs, strict=True), *outside]:
            self._set(tensor, value)
        # A custom gradient may use any tensor.
        keeps_all = any(map(_has_custom_gradient, graph.nodes))
        nodes = graph.nodes if keeps_all else nodes_needed(graph, graph.outputs, effects=True)
        wanted = [t for node in nodes for t in (node.outputs if keeps_all else node.inputs)]
        used = set(map(id, wanted + graph.outputs))
        for node in nodes:
            if node.definition is not ops.Placeholder:
                for tensor, result in zip(node.outputs, self._run_node(node, used), strict=True):
                    if result is not None:
                        self._set(tensor, result)
        return [self._value(tensor) for tensor in graph.outputs]

    def _run_node(self, node: Node, used: set[int]) -> Sequence[Value | None]:
        batch = Batch(node, [self._value(tensor) for tensor in node.inputs], self._size)
        if _is_repeatable(node) and not any(value.is_batched for value in batch.values):
            replay_nodes([node], self._shared)
            return [Value(self._shared[id(tensor)], False) for tensor in node.outputs]
        facts = [tensor.fact for tensor in node.outputs]
        if node.effect is Effect.NONE and not any(
            fact.value is None or fact.dtype.is_differentiable for fact in facts
        ):
            return [Value(wrap_constant(f.value, f.dtype), False) for f in facts]  # type: ignore[arg-type]
        try:
            found = self._by_rule(batch)
        except NoRule:
            found = self._by_loop(batch, used)
        results = [Value(r, True) if isinstance(r, Tensor) else r for r in found]
        for fact, result in zip(facts, results, strict=True):
            if result and result.is_batched and fact.shape is not None and not fact.dtype.is_opaque:
                size = self._size if isinstance(self._size, int) else None
                result.tensor.set_shape((size, *fact.shape))
        return self._with_gradient(batch, results) if _has_custom_gradient(node) else results

    def _by_rule(self, batch: Batch) -> Sequence[Any]:
        node, op = batch.node, batch.node.definition
        if op in (ops.PartitionedCall, ops.StatefulPartitionedCall):
            return self._inner().run(node.attrs["f"].graph, batch.values)
        if op is ops.IdentityN:
            return batch.values
        pairs = zip(node.inputs, batch.values, strict=True)
        varying = [tensor for tensor, value in pairs if value.is_batched] + node.outputs
        if any(tensor.dtype.is_opaque for tensor in varying):
            raise NoRule
        if op in (ops.If, ops.StatelessIf):
            then, other = (functools.partial(self._run_branch, f, batch) for f in node.callees())
            return cond(batch.shared(0), then, other)  # type: ignore[no-any-return]
        rule = RULES.get(op.name, broadcasting if op.elementwise else None)
        try:
            return (rule or self._by_expansion)(batch)
        except NoRule:
            if rule is None:
                raise
        return self._by_expansion(batch)

    def _run_branch(self, branch: Any, batch: Batch) -> list[Tensor]:
        results = self._inner().run(branch.graph, batch.values[1:])
        return [value.stacked(self._size) for value in results]

    def _by_expansion(self, batch: Batch) -> list[Value]:
        node, op = batch.node, batch.node.definition
        pairs = zip(node.inputs, op.constant_mask(node.attrs), strict=True)
        is_static = all(
            shapes.is_static(tensor._dims) and (tensor.fact.value is not None or not is_constant)
            for tensor, is_constant in pairs
        )
        if op.expand is None or not is_static or node.callees() or not _is_repeatable(node):
            raise NoRule
        graph = Graph(node.type)
        with graph.as_default():
            inputs = [graph.add_argument(tensor.fact) for tensor in node.inputs]
            results = op.call_rule(op.expand, inputs, node.attrs)
        if results is NotImplemented:
            raise NoRule
        graph.outputs = [graph.capture(result) for result in results]
        return self._inner().run(graph, batch.values)

    def _by_loop(self, batch: Batch, used: set[int]) -> list[Tensor | None]:
        node = batch.node
        if not self._may_loop:
            raise ValueError(
                f"The op {node.type} cannot be vectorized for these inputs. "
                "Set fallback_to_while_loop=True to run it once for each example."
            )
        wanted = [tensor for tensor in node.outputs if id(tensor) in used]
        rows = {
            position: Rows(value.tensor)
            for position, value in enumerate(batch.values)
            if value.is_batched and not node.inputs[position].dtype.is_opaque
        }

        def example(position: int, index: Tensor) -> Tensor:
            tensor, is_batched = batch.values[position]
            if position in rows or not is_batched:
                return rows[position][index] if is_batched else tensor
            dtype = node.inputs[position].dtype
            return ops.TensorListGetItem(tensor, index, shape_argument(()), element_dtype=dtype)

        def step(index: Tensor, lists: list[Tensor]) -> Any:
            outputs = batch.apply(*(example(i, index) for i in range(len(node.inputs))))
            pairs = zip(lists, [outputs[tensor.value_index] for tensor in wanted], strict=True)
            return index + 1, [ops.TensorListPushBack(*pair) for pair in pairs]

        empty = [
            ops.EmptyTensorList(shape_argument(t._dims), -1, element_dtype=t.dtype) for t in wanted
        ]
        _, lists = while_loop(lambda index, _: index < self._size, step, (convert(0), empty))
        results: list[Tensor | None] = [None] * len(node.outputs)
        for tensor, items in zip(wanted, lists, strict=True):
            if not tensor.dtype.is_opaque:
                shape = shape_argument(tensor._dims)
                items = ops.TensorListStack(items, shape, element_dtype=tensor.dtype)
            results[tensor.value_index] = items
        return results

    def _with_gradient(self, batch: Batch, results: Sequence[Any]) -> list[Value]:
        """Gives the results the node's custom gradient, itself vectorized."""
        node, count = batch.node, len(results)
        batched = [not tensor.dtype.is_opaque for tensor in node.outputs]
        pairs = zip(results, batched, strict=True)
        outputs = [value.stacked(self._size) if flag else value.tensor for value, flag in pairs]

        def gradient(call: Call, *grads: Any) -> list[Any]:
            graph, grads = Graph("custom_gradient"), grads[:count]
            with graph.as_default():
                seeds = [
                    None if grad is None else graph.add_argument(Fact(output._dims, output.dtype))
                    for grad, output in zip(grads, node.outputs, strict=True)
                ]
                one = Call(
                    node.definition, node.inputs, node.outputs, node.attrs, call.needs[count:]
                )
                found = input_gradients(node.definition, one, seeds)
                graph.outputs = [graph.capture(convert(g)) for g in found if g is not None]
            given = [Value(convert(grad), True) for grad in grads if grad is not None]
            flat = iter(self._inner().run(graph, given))
            totals: list[Any] = [
                None if g is None else next(flat).stacked(self._size) for g in found
            ]
            return [None] * count + [
                total if total is None or value.is_batched else ops.Sum(total, 0)
                for total, value in zip(totals, batch.values, strict=True)
            ]

        inputs = outputs + [value.tensor for value in batch.values]
        attrs = {"T": tuple(tensor.dtype for tensor in inputs), "_gradient": gradient}
        return list(map(Value, dispatch.apply(ops.IdentityN, inputs, attrs), batched))


def _batch_size(tensors: Sequence[Tensor]) -> Any:
    """The first extent of the inputs. Those where it is 1 are broadcast."""
    if not tensors or any(tensor._dims == () for tensor in tensors):
        raise ValueError("`elems` must hold tensors of rank 1 or more.")
    extents = [building.extent(tensor, 0) for tensor in tensors]
    known = {extent for extent in extents if isinstance(extent, int)} - {1}
    if len(known) > 1:
        raise ValueError(f"The tensors in `elems` have different lengths: {sorted(known)}.")
    if known or all(isinstance(extent, int) for extent in extents):
        return known.pop() if known else 1
    return functools.reduce(ops.Maximum, extents)


def _as_batch(tensor: Tensor, size: Any, is_alone: bool) -> Tensor:
    if is_alone or (isinstance(size, int) and tensor.shape[0] == size):
        return tensor
    return ops.BroadcastTo(tensor, building.joined([size], building.extents(tensor, 1)))


def _as_dense(leaf: Any) -> Any:
    return None if leaf is None or isinstance(leaf, Node) else convert(leaf)


def vectorized_map(
    fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """`fn` of each row of `elems`, stacked, and computed by ops that work on all rows at once."""
    tensors = [_as_dense(leaf) for leaf in nest.flatten(elems)]
    size = _batch_size(tensors)
    graph = Subgraph("vectorized_map")
    if current_graph() is None:
        graph.building_function, graph.convert_callable = True, DEFAULT_CONVERTER.convert
    with graph.as_default():
        shapes_of_one = (shapes.as_dims(t.shape[1:]) for t in tensors)
        facts = map(Fact, shapes_of_one, (tensor.dtype for tensor in tensors))
        example = nest.fill(elems, map(graph.add_argument, facts))
        result = nest.map_structure(_as_dense, graph.convert_callable(fn)(example))
    leaves = nest.flatten(result)
    graph.outputs = [graph.capture(leaf) for leaf in leaves if leaf is not None]
    for variable in graph.variables.values():
        context.variable_accessed(variable)
    inputs = [Value(_as_batch(tensor, size, len(tensors) == 1), True) for tensor in tensors]
    values = iter(_Vectorizer(size, fallback_to_while_loop).run(graph, inputs))
    return nest.fill(
        result, (leaf if leaf is None else next(values).stacked(size) for leaf in leaves)
    )
