"""Runs ops and functions on pluggable devices, and functions that span several devices."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tensorbrook._src.core import dispatch, dtypes, kernels
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import require_memory
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.devices import all_reduce, placement
from tensorbrook._src.devices.base import (
    FIRST_CPU,
    Device,
    DeviceOp,
    HostDevice,
    PlacedTensor,
    fact_at_hand,
    place_of,
    settled,
)
from tensorbrook._src.devices.plans import Plan
from tensorbrook._src.devices.pluggable import DeviceCell, PluggedDevice, handle_of
from tensorbrook._src.devices.routing import BRANCHES, CALLS, LOOPS, Router, device_named
from tensorbrook._src.devices.thread_state import suspended
from tensorbrook._src.graph.graph import Callee, Graph
from tensorbrook._src.ops.control_flow import chosen_branch, truth
from tensorbrook._src.passes.pipeline import optimize
from tensorbrook._src.passes.simplify import simplify
from tensorbrook._src.runtime.graph_function import PLANS_KEPT, GraphFunction
from tensorbrook._src.runtime.interpreter import Interpreter

_ROUTES_KEPT = 2048

Tensors = Sequence[EagerTensor]
Runner = Callable[[DeviceOp, Tensors], list[EagerTensor]]


def execute(device: Device, op: DeviceOp, inputs: Tensors) -> list[EagerTensor]:
    """Runs an op by the device's kernel, or as other ops that it has, or else on the CPU."""
    if op.type in (*CALLS, *BRANCHES, *LOOPS):
        return list(map(_afresh, _control(device, op, inputs)))
    if op._definition is all_reduce.ALL_REDUCE:
        return all_reduce.execute(op.attrs, inputs)
    assert isinstance(device, PluggedDevice)
    places = [place_of(tensor) for tensor in inputs if tensor.dtype is dtypes.resource]
    is_special = not op._definition.is_memoized or op._definition is ops.Placeholder
    if is_special or any(place is not device for place in places):
        return FIRST_CPU.execute(op, inputs)
    key = _key(op, inputs)
    if (runner := device.routes.get(key)) is None:
        runner = _route(device, op, inputs)
        if len(device.routes) >= _ROUTES_KEPT:
            device.routes.clear()
        device.routes[key] = runner
    cell = inputs[0]._value if places and op._definition.update else None
    with cell.lock if cell else contextlib.nullcontext():  # An update stays atomic.
        return runner(op, inputs)


def _afresh(tensor: EagerTensor) -> EagerTensor:
    """A plan may give back an input or a constant, but tapes tell results apart by identity."""
    if not isinstance(tensor, PlacedTensor):
        return EagerTensor(tensor._value, tensor.dtype)
    contents = {
        "payload": tensor._payload,
        "host": tensor._host,
        "handle_data": tensor._handle_data,
    }
    return PlacedTensor(tensor._place, tensor.dtype, tensor._shape, **contents)


def _key(op: DeviceOp, inputs: Tensors) -> Hashable:
    definition = op._definition
    key: list[Any] = [definition, kernels.changes, op.attrs.get("_state")]
    key += (op.attrs[name] for name in definition.signature.attrs)
    for tensor, is_constant in zip(inputs, definition.constant_mask(op.attrs), strict=True):
        key += tensor._dims, fact_at_hand(tensor).handle if tensor.dtype.is_opaque else None
        if is_constant:
            key.append(tuple(tensor._value.flat))
    return tuple(key)


def _signature(tensor: EagerTensor) -> Fact:
    return Fact(tensor._dims, tensor.dtype, handle=fact_at_hand(tensor).handle)


def _route(device: PluggedDevice, op: DeviceOp, inputs: Tensors) -> Runner:
    """Checks an op's inputs, and works out how it runs on any that are like them."""
    definition = op._definition
    pairs = zip(inputs, definition.constant_mask(op.attrs), strict=True)
    facts = [tensor.cpu()._fact if on_host else _signature(tensor) for tensor, on_host in pairs]
    try:
        for fact in (results := definition.infer(facts, op.attrs)):
            require_memory(fact)
    except dispatch.KERNEL_ERRORS as error:
        raise op._failure(error, inputs) from None
    if device.has_kernel(definition, op.attrs):
        return device.execute
    graph = Graph(op.type)
    # Without a node's own state, a random op draws from the streams of eager ops.
    attrs = {name: op.attrs[name] for name in definition.signature.attrs}
    attrs |= {"_state": op.attrs.get("_state")} if definition.node_state else {}
    arguments = list(map(graph.add_argument, facts))
    graph.outputs = graph.add_node(definition, arguments, attrs, results).outputs
    plan = _plan(graph, device, inputs, facts, at_once=False)
    if plan is None:
        return FIRST_CPU.execute

    def run(op: DeviceOp, inputs: Tensors) -> list[EagerTensor]:
        plan.require_no_fallback(op._is_pinned)
        if plan.is_all_on_host:
            return FIRST_CPU.execute(op, inputs)
        return list(map(_afresh, plan.run(inputs, op)))

    return run


def _same_as(inputs: Tensors) -> tuple[int, ...]:
    """For each input, the first that is the same variable, or else itself."""
    first: dict[int, int] = {}
    cells = (getattr(t, "_host", None) if t.dtype.is_opaque else None for t in inputs)
    return tuple(i if c is None else first.setdefault(id(c), i) for i, c in enumerate(cells))


def _plan(
    graph: Graph, default: Device, inputs: Tensors, facts: Sequence[Fact], at_once: bool
) -> Plan | None:
    """None if these inputs make an op break its rule."""
    sources = list(map(place_of, inputs))
    lowered = simplify(graph, facts, Router(default, sources).lower)
    if lowered is None:
        return None
    return Plan(lowered, Router(default, sources), default, _same_as(inputs), at_once)


def _plan_of(function: Callee, default: Device, inputs: Tensors) -> Plan | None:
    graph = function.graph
    facts = list(map(_signature, inputs))
    named = tuple(map(device_named, sorted(graph.devices_named)))
    key = default, named, _same_as(inputs), *map(place_of, inputs)
    key += tuple((fact.shape, fact.handle) for fact in facts)
    # On the graph, so that they go when it does.
    plans: dict[Hashable, Plan | None] = vars(graph).setdefault("_device_plans", {})
    if key not in plans:
        plan = _plan(optimize(graph), default, inputs, facts, function.compile_at_once)
        if len(plans) >= PLANS_KEPT:
            plans.clear()
        return plans.setdefault(key, plan)
    return plans.get(key)


def _call(function: Callee, default: Device, inputs: Tensors, is_pinned: bool) -> list[EagerTensor]:
    plan = _plan_of(function, default, inputs)
    if plan is None:  # The interpreter reports what is wrong.
        values = Interpreter.of_graph(function.graph).run([tensor._value for tensor in inputs])
        return list(map(EagerTensor, values, [t.dtype for t in function.graph.outputs]))
    plan.require_no_fallback(is_pinned)
    return plan.run(inputs)


def _control(device: Device, op: DeviceOp, inputs: Tensors) -> list[EagerTensor]:
    """Only conditions come to the host."""
    attrs = op.attrs
    call = functools.partial(_call, default=device, is_pinned=op._is_pinned)
    if op.type in CALLS:
        return call(attrs["f"], inputs=inputs)
    if op.type in LOOPS:
        while truth(call(attrs["cond"], inputs=inputs)[0]._value):
            inputs = call(attrs["body"], inputs=inputs)
        return list(inputs)
    choice, *rest = inputs
    if "branches" in attrs:
        return call(chosen_branch(choice._value, attrs["branches"]), inputs=rest)
    return call(attrs["then_branch" if truth(choice._value) else "else_branch"], inputs=rest)


def _leaves_the_host(graph: Graph) -> bool:
    devices = map(device_named, graph.devices_named)
    return not all(isinstance(device, HostDevice | None) for device in devices)


def runner_for(function: GraphFunction) -> Callable[[Sequence[Any]], list[Any]] | None:
    """How to call a function on arrays, if any device that it names is not a CPU."""
    if not _leaves_the_host(function.graph):
        return None
    types = [tensor.dtype for tensor in function.graph.inputs]

    def run(values: Sequence[Any]) -> list[Any]:
        inputs = [
            handle_of(value) if isinstance(value, DeviceCell) else EagerTensor(value, dtype)
            for value, dtype in zip(values, types, strict=True)
        ]
        with suspended():
            return [tensor._value for tensor in _call(function, FIRST_CPU, inputs, False)]

    return run


def explain(function: GraphFunction, inputs: Tensors) -> str:
    """Where a call would run each op, and what it would copy."""
    inputs = list(map(settled, inputs))
    device = placement.choose(ops.StatefulPartitionedCall, inputs)
    if not isinstance(device, HostDevice | PluggedDevice):
        return f"the whole call goes to {device.name}"
    with suspended():
        stays = isinstance(device, HostDevice) and not _leaves_the_host(function.graph)
        if stays and all(isinstance(place_of(tensor), HostDevice) for tensor in inputs):
            return function.explain([tensor._value for tensor in inputs])
        plan = _plan_of(function, device, inputs)
    if plan is None:
        return "interpreted: every op (these shapes make one of them fail)"
    return "\n".join(plan.report) or "nothing to compute"
