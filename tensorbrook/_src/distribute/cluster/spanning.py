"""Functions whose ops on resources go through a `Transaction`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes, errors, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Attrs, Effect, Op, Rule
from tensorbrook._src.core.registry import ops
from tensorbrook._src.distribute.cluster.shipping import FlatGraph, FlatNode
from tensorbrook._src.distribute.cluster.store import Application, Handle, StepId
from tensorbrook._src.distribute.cluster.tasks import this_client
from tensorbrook._src.distribute.cluster.transactions import Loan, Proxy, Transaction, target_of
from tensorbrook._src.graph.graph import Callee, Graph, Node
from tensorbrook._src.graph.replay import must_run
from tensorbrook._src.runtime.graph_function import GraphFunction

_INCREMENTS = {"Add": "Add", "AddV2": "Add", "Sub": "Sub"}


class _Redirected(Op):
    """An op on resources that the passes and the compiler know nothing about."""

    def __init__(self, original: Op) -> None:
        rules = {name: getattr(original, name) for name in ("shape", "constants", "effect")}
        super().__init__(f"Remote{original.name}", *original._declaration, **rules)
        self._original = original

    def bind_kernel(
        self, attrs: Attrs, kernel: Rule | None = None, inputs: Sequence[Fact] = ()
    ) -> Rule:
        local, node = self._original.bind_kernel(attrs), attrs.get("_node")
        if node is None:  # Only its inputs are being checked.
            return local
        own_attrs = {name: value for name, value in attrs.items() if name != "_node"}

        def run(*values: Any) -> Any:
            for value in values:
                if isinstance(value, Proxy):
                    call = Application(self._original, own_attrs, values, node.location)
                    results = value.transaction.apply(node, call)
                    return results[0] if self.signature.has_one_output else results
            return local(*values)

        return run


_redirected_op = functools.cache(_Redirected)


def _increments(graph: Graph) -> dict[Node, tuple[Op, int]]:
    """For each `v.assign(v + x)` or `v.assign(v - x)`: its op as an increment, and where `x` is.

    Keras counts steps and sums metrics that way, and workers would overwrite each other's results.
    """
    found = {}
    # Since the last write: the handle that each value was read from, by id.
    sources: dict[int, Any] = {}
    for node in graph.nodes:
        if node.type == "ReadVariableOp":
            sources[id(node.outputs[0])] = node.inputs[0]
        elif node.type == "Identity" and id(node.inputs[0]) in sources:
            sources[id(node.outputs[0])] = sources[id(node.inputs[0])]
        elif node.type == "AssignVariableOp" and (kind := _INCREMENTS.get(node.inputs[1].op.type)):
            handle, operands = node.inputs[0], node.inputs[1].op.inputs
            shape = operands[0]._dims
            is_plain = shapes.is_static(shape) and shape == operands[1]._dims
            for position in (1, 0) if kind == "Add" else (1,):
                is_own = sources.get(id(operands[1 - position])) is handle
                if is_own and is_plain and operands[0].dtype.is_numeric:
                    found[node] = getattr(ops, f"Assign{kind}VariableOp"), position
        if must_run(node):
            sources.clear()
    return found


def _redirected(function: Callee, device: str = "") -> GraphFunction:
    def redirect(value: Any) -> Any:
        return (
            tuple(map(redirect, value)) if isinstance(value, list | tuple) else _redirected(value)
        )

    def change(node: Node, flat: FlatNode) -> FlatNode:
        flats[node] = flat = flat._replace(
            device=node.device if node.device in graph.devices_named else device
        )
        if not any(tensor.dtype is dtypes.resource for tensor in node.inputs):
            return flat
        held = [name for name, attr in flat.op.signature.attrs.items() if attr.kind == "func"]
        if held:
            return flat._replace(attrs=flat.attrs | {n: redirect(flat.attrs[n]) for n in held})
        if node.effect is Effect.NONE:
            return flat
        if node in increments:
            op, position = increments[node]
            delta = flats[node.inputs[1].op].inputs[position]
            flat = flat._replace(op=op, inputs=[flat.inputs[0], delta])
            flat = flat._replace(attrs={"dtype": node.attrs["dtype"]})
        return flat._replace(op=_redirected_op(flat.op), attrs=flat.attrs | {"_node": node})

    graph = function.graph
    increments, flats = _increments(graph), dict[Node, FlatNode]()
    return GraphFunction(FlatGraph.of(graph, change).build(), function.compile_at_once)


class SpanningFunction(GraphFunction):
    """Also takes handles and loans. Its ops that name no device go to `device`."""

    def __init__(self, graph: Graph, compile_at_once: bool = False, device: str = "") -> None:
        super().__init__(graph, compile_at_once)
        self._device = device
        self._wanted: set[int] = set()

    @classmethod
    def of(cls, function: Callee, device: str = "") -> SpanningFunction:
        made = vars(function).setdefault("_spanning_forms", {})
        if device not in made:
            made[device] = cls(function.graph, function.compile_at_once, device)
        return made[device]  # type: ignore[no-any-return]

    @functools.cached_property
    def _redirected(self) -> GraphFunction:
        return _redirected(self, self._device)

    def _stays_here(self, values: Sequence[Any]) -> bool:
        return not self._device and not any(isinstance(v, Handle | Loan) for v in values)

    def run(self, values: Sequence[Any]) -> list[Any]:
        if self._stays_here(values):
            return super().run(values)
        number = this_client.open_step()
        try:
            return self.run_step(values, this_client.step_id(number))[0]
        finally:
            this_client.close_step(number)

    def run_step(self, values: Sequence[Any], step: StepId) -> tuple[list[Any], list[Application]]:
        """The results, and the writes to loans."""
        if self._stays_here(values):
            return super().run(values), []
        transaction = Transaction(step, self._wanted)
        inputs = [transaction.proxy(position, value) for position, value in enumerate(values)]
        transaction.synchronize()
        try:
            results = self._redirected.run(inputs)
        except errors.OpError as error:
            # As on one machine, the writes before a failing op stand.
            if not isinstance(error, errors.UnavailableError):
                transaction.commit()
            raise
        transaction.commit()
        return list(map(target_of, results)), transaction.returned_writes
