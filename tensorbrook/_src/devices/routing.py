"""Decides where each node of a graph runs, and rewrites what a device lacks into what it has."""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.op import Effect, Op, bind_attrs
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.all_reduce import ALL_REDUCE
from tensorbrook._src.devices.base import FIRST_CPU, Device, HostDevice, RemoteDevice, is_index_like
from tensorbrook._src.devices.interface import PluggableDevice
from tensorbrook._src.devices.pluggable import PluggedDevice
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.passes.driver import Rewrite, RewritingGraph
from tensorbrook._src.runtime.interpreter import is_computed

# A device runs what these hold, while the host decides what to run.
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
LOOPS = ("While", "StatelessWhile")


class Way(enum.Enum):
    HOST = enum.auto()  # With its neighbours, as a function on a CPU.
    COMPILED = enum.auto()  # With its neighbours, in a segment that the device compiles.
    ALONE = enum.auto()  # As an eager op on the device.


class Route(NamedTuple):
    device: Device
    way: Way
    # The device that it was meant for, if that cannot run it.
    instead_of: Device | None = None


def device_named(name: str) -> Device | None:
    return catalog.resolve(placement.as_spec(name))


def _waits_for_data(node: Node) -> bool:
    """Whether its shape rule looks at something that only running the graph will tell."""
    pairs = zip(node.inputs, node.definition.constant_mask(node.attrs), strict=True)
    return any(
        not shapes.is_static(t.fact.shape) or (is_constant and t.fact.value is None)
        for t, is_constant in pairs
    )


def _is_known(node: Node) -> bool:
    variables = (t.fact.handle for t in node.inputs if t.dtype is dtypes.resource)
    return not _waits_for_data(node) and all(h and shapes.is_static(h.shape) for h in variables)


def _is_bookkeeping(node: Node) -> bool:
    """Whether it works only on what belongs on the host: shapes, counters, text, lists."""
    return all(
        is_index_like(t.dtype, t.fact.shape) or t.dtype.is_opaque or t.dtype is dtypes.string
        for t in (*node.inputs, *node.outputs)
    )


def _joins_segment(device: PluggedDevice, node: Node) -> bool:
    op, attrs = node.definition, node.attrs
    if node.type in ("ReadVariableOp", "AssignVariableOp"):
        return node.inputs[0].op.definition is ops.Placeholder and device.has_kernel(op, attrs)
    is_plain = node.effect is Effect.NONE and op.is_memoized and device.holds_all(op, attrs)
    return is_plain and device.hardware.can_compile(node)


def _way_on(device: PluggedDevice, node: Node) -> Way | None:
    """How the device runs a node, if it can."""
    op, attrs = node.definition, node.attrs
    if node.type in (*CALLS, *BRANCHES, *LOOPS) or op is ALL_REDUCE:
        return Way.ALONE
    compiles = type(device.hardware).can_compile is not PluggableDevice.can_compile
    if compiles and _is_known(node) and _joins_segment(device, node):
        return Way.COMPILED
    if device.has_kernel(op, attrs):
        return Way.ALONE
    # Once its shapes are known, it may turn out to compile, or to expand into what does.
    may_yet = (compiles or op.expand or op.update) and op.is_memoized and _waits_for_data(node)
    return Way.ALONE if may_yet and not _is_bookkeeping(node) else None


def _expansion(op: Op, inputs: Sequence[Tensor], attrs: Any) -> Any:
    if op.update is None:
        assert op.expand is not None
        return op.call_rule(op.expand, inputs, attrs)
    handle, *others = inputs
    contents = handle._fact.handle
    if contents is None:
        return NotImplemented
    new = bind_attrs(op.update, attrs)(ops.ReadVariableOp(handle, dtype=contents.dtype), *others)
    return new if new is NotImplemented else ops.AssignVariableOp.many(handle, new)


class Router:
    """For a graph that is called on `default`, with its inputs on `sources`."""

    def __init__(self, default: Device, sources: Sequence[Device]) -> None:
        self._default = default
        self._sources = sources
        self._named = functools.cache(device_named)
        self._positions: dict[Node, int] = {}
        # The ops that are being expanded, so that two which expand to each other come to an end.
        self._expanding: list[Op] = []
        self.lower = Rewrite(self._lower)

    def source_of(self, tensor: SymbolicTensor) -> Device | None:
        """The device of one of the graph's inputs; None for any other tensor."""
        if not self._positions:
            self._positions = {t.op: index for index, t in enumerate(tensor.graph.inputs)}
        position = self._positions.get(tensor.op)
        return None if position is None else self._sources[position]

    def _wanted(self, node: Node) -> Device:
        if node.definition.is_memoized:
            for tensor in node.inputs:
                if tensor.dtype is dtypes.resource and (source := self.source_of(tensor)):
                    return source
        is_named = node.device in node.graph.devices_named
        return (self._named(node.device) if is_named else None) or self._default

    def route(self, node: Node) -> Route:
        device = self._wanted(node)
        if not isinstance(device, PluggedDevice):
            is_cpu = isinstance(device, HostDevice | RemoteDevice)
            return Route(device, Way.HOST if is_cpu else Way.ALONE)
        if (way := _way_on(device, node)) is not None:
            return Route(device, way)
        return Route(FIRST_CPU, Way.HOST, None if _is_bookkeeping(node) else device)

    def _lower(self, node: Node) -> Any:
        device = self._wanted(node)
        return self._lower_for(device, node) if isinstance(device, PluggedDevice) else None

    def _lower_for(self, device: PluggedDevice, node: Node) -> Any:
        """A node's expansion, if the device cannot run the node and can run all of that."""
        op = node.definition
        if not (op.expand or op.update) or op in self._expanding or not _is_known(node):
            return None
        if _way_on(device, node) is not None:
            return None
        self._expanding.append(op)
        try:
            if not self._expansion_runs(device, node):
                return None
            with node.graph.setting(device_name=device.name):
                node.graph.devices_named.add(device.name)
                return _expansion(op, node.inputs, node.attrs)
        finally:
            self._expanding.pop()

    def _expansion_runs(self, device: PluggedDevice, node: Node) -> bool:
        trial = RewritingGraph("trial", [Rewrite(functools.partial(self._lower_for, device))])
        with trial.as_default():
            arguments = [trial.add_argument(tensor.fact) for tensor in node.inputs]
            results = _expansion(node.definition, arguments, node.attrs)
            if results is NotImplemented:
                return False
            nodes = filter(is_computed, trial.finish(results).nodes)
        return all(_way_on(device, each) or _is_bookkeeping(each) for each in nodes)
