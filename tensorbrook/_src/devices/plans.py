"""A graph laid out over devices for one set of inputs: steps, and the copies between them."""

from __future__ import annotations

import bisect
import collections
import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from tensorbrook._src.core import dispatch, errors, shapes
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.accelerator import Accelerator, Step
from tensorbrook._src.devices.all_reduce import ALL_REDUCE, devices_of_terms
from tensorbrook._src.devices.base import FIRST_CPU, Device, DeviceOp, HostDevice, RemoteDevice
from tensorbrook._src.devices.pluggable import PluggedDevice
from tensorbrook._src.devices.routing import Route, Router, Way
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.graph.replay import extract
from tensorbrook._src.passes.variables import to_pure_graph
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.runtime.interpreter import is_computed

# From the op that the plan stands for, if it is only one, and the inputs, to the outputs.
Action = Callable[[DeviceOp | None, list[Any]], Sequence[EagerTensor]]


class _Stage(NamedTuple):
    device: Device
    way: Way
    nodes: list[Node]


def _stages(routes: dict[Node, Route]) -> list[_Stage]:
    """Each node joins the first stage of its kind that it can, so that stages are few and large."""
    stages: list[_Stage] = []
    stage_of: dict[Node, int] = {}
    of_kind: dict[tuple[Device, Way], list[int]] = collections.defaultdict(list)
    last_effect = 0
    for node, (device, way, _) in routes.items():
        has_effect = node.effect is not Effect.NONE
        earliest = max([last_effect * has_effect, *(stage_of.get(t.op, 0) for t in node.inputs)])
        alike = of_kind[device, way]
        position = bisect.bisect_left(alike, earliest)
        if position == len(alike):
            alike.append(len(stages))
            stages.append(_Stage(device, way, []))
        stage_of[node] = alike[position]
        stages[alike[position]].nodes.append(node)
        last_effect = alike[position] if has_effect else last_effect
    return stages


def _listed(nodes: Sequence[Node]) -> str:
    counts = collections.Counter(node.type for node in nodes)
    return ", ".join(name + f" x{count}" * (count > 1) for name, count in counts.items())


def _described(tensor: SymbolicTensor) -> str:
    shape, dtype = tensor.fact.handle or (tensor.fact.shape, tensor.dtype)
    size = f" ({math.prod(shape) * dtype.size:,} bytes)" if shapes.is_static(shape) else ""
    return f"{dtype.name}{shapes.format_shape(shape)}{size}"


class Plan:
    """`graph` has been through `router.lower`. `same_as` is as for `to_pure_graph`."""

    def __init__(
        self, graph: Graph, router: Router, default: Device, same_as: Sequence[int], at_once: bool
    ) -> None:
        self.report: list[str] = []
        self._at_once = at_once
        inputs = graph.inputs
        self._variable = {id(t): id(inputs[same_as[index]]) for index, t in enumerate(inputs)}
        # For each tensor, by id: its slot on each device that has it, first where it was made.
        self._slots: dict[int, dict[Device, int]] = {}
        self._initial: list[Any] = []
        self._steps: list[tuple[Action, list[int], list[int], list[int]]] = []
        for tensor in inputs:
            self._new_slot(tensor, router.source_of(tensor) or FIRST_CPU)
        routes = {node: router.route(node) for node in graph.nodes if is_computed(node)}
        self._fallbacks = {node: r.instead_of for node, r in routes.items() if r.instead_of}
        self.is_all_on_host = bool(routes) and all(r.way is Way.HOST for r in routes.values())
        stages = _stages(routes)
        stage_of = {node: stage for stage in stages for node in stage.nodes}
        self._crossing = {id(tensor) for tensor in graph.outputs} | {
            id(t)
            for node in routes
            for t in node.inputs
            if stage_of.get(t.op) is not stage_of[node]
        }
        for stage in stages:
            if stage.way is Way.ALONE:
                self._add_ops(stage)
            else:
                self._add_segment(stage)
        self._results = [self._slot_on(default, tensor) for tensor in graph.outputs]
        live = set(self._results)
        for _, reads, writes, dead in reversed(self._steps):
            dead += {*reads, *writes} - live
            live.update(reads)

    def run(self, inputs: Sequence[EagerTensor], op: DeviceOp | None = None) -> list[EagerTensor]:
        slots = [*inputs, *self._initial[len(inputs) :]]
        for action, reads, writes, dead in self._steps:
            for slot, tensor in zip(writes, action(op, [slots[i] for i in reads]), strict=True):
                slots[slot] = tensor
            for slot in dead:
                slots[slot] = None
        return [slots[slot] for slot in self._results]

    def require_no_fallback(self, is_pinned: bool) -> None:
        """With soft placement off, an op must run on the device that the program named."""
        for node, device in () if catalog.soft_placement else self._fallbacks.items():
            if is_pinned or node.device in node.graph.devices_named:
                error = errors.invalid_argument(
                    f"{device.name} has no kernel for this op, and soft device placement is off"
                )
                raise dispatch.run_time_error(error, node.definition, node.inputs, node.location)

    def _new_slot(self, tensor: SymbolicTensor, device: Device, value: Any = None) -> int:
        self._slots.setdefault(id(tensor), {})[device] = len(self._initial)
        self._initial.append(value)
        return len(self._initial) - 1

    def _slot_on(self, device: Device, tensor: SymbolicTensor) -> int:
        """The slot of a tensor's copy on a device, which a new step makes if there is none."""
        slots = self._slots.get(id(tensor), {})
        if device in slots:
            return slots[device]
        if tensor.op.definition is ops.Const:  # Copied by its first use, for all later calls.
            return self._new_slot(tensor, device, device.constant(tensor.fact.value, tensor.dtype))
        source, slot = next(iter(slots.items()))
        is_shared = isinstance(source, HostDevice) and isinstance(device, HostDevice)
        is_variable = tensor.fact.handle is not None and isinstance(source, PluggedDevice)
        is_fetched = is_variable and isinstance(device, HostDevice)
        stays = tensor.dtype.is_opaque or not device.holds(tensor.dtype)
        if is_fetched or not (is_shared or stays):
            what = "variable " * is_fetched + _described(tensor)
            self.report.append(f"copy: {what} from {source.short_name} to {device.short_name}")
        if stays:
            slots[device] = slot
            return slot
        copy = self._new_slot(tensor, device)
        self._steps.append((lambda _, given: [device.adopt(given[0])], [slot], [copy], []))
        return copy

    def _add_step(
        self, action: Action, device: Device, reads: list[int], outputs: Sequence[SymbolicTensor]
    ) -> None:
        self._steps.append((action, reads, [self._new_slot(t, device) for t in outputs], []))

    def _add_ops(self, stage: _Stage) -> None:
        device = stage.device
        for node in stage.nodes:
            if node.definition is ALL_REDUCE:
                self._add_all_reduce(device, node)
                continue
            mask = node.definition.constant_mask(node.attrs)
            reads = [
                self._slot_on(
                    FIRST_CPU if on_host and isinstance(device, PluggedDevice) else device, t
                )
                for t, on_host in zip(node.inputs, mask, strict=True)
            ]
            op = DeviceOp(node.definition, node.attrs, node.location)
            self._add_step(functools.partial(_run_alone, device, op), device, reads, node.outputs)
        self.report.append(f"on {device.short_name}, op by op: {_listed(stage.nodes)}")

    def _add_all_reduce(self, device: Device, node: Node) -> None:
        """Its terms and its totals stay each on its own device."""
        places = devices_of_terms(node.attrs)
        reads = list(map(self._slot_on, places, node.inputs))
        action = functools.partial(
            _run_alone, device, DeviceOp(ALL_REDUCE, node.attrs, node.location)
        )
        self._steps.append((action, reads, list(map(self._new_slot, node.outputs, places)), []))

    def _add_segment(self, stage: _Stage) -> None:
        device, inside = stage.device, set(stage.nodes)
        used = {id(tensor): tensor for node in stage.nodes for tensor in node.inputs}
        inputs = [
            t for t in used.values() if t.op not in inside and t.op.definition is not ops.Const
        ]
        outputs = [t for node in stage.nodes for t in node.outputs if id(t) in self._crossing]
        reads = [self._slot_on(device, tensor) for tensor in inputs]
        action: Action
        if isinstance(device, PluggedDevice):
            variables = [self._variable.get(id(tensor), id(tensor)) for tensor in inputs]
            first = {variable: index for index, variable in reversed([*enumerate(variables)])}
            action = _Segment(device, stage.nodes, inputs, outputs, [first[v] for v in variables])
            self.report.append(f"on {device.short_name}, compiled: {_listed(stage.nodes)}")
        else:
            graph = extract(stage.nodes, inputs, outputs, stage.nodes[0].graph.name)
            graph.devices_named.clear()
            action = functools.partial(_run_on_host, device, GraphFunction(graph, self._at_once))
            self._report_host(stage)
        self._add_step(action, device, reads, outputs)

    def _report_host(self, stage: _Stage) -> None:
        by_reason = collections.defaultdict(list)
        for node in stage.nodes:
            by_reason[self._fallbacks.get(node)].append(node)
        for lacking, nodes in by_reason.items():
            reason = f", for want of a kernel on {lacking.short_name}" if lacking else ""
            self.report.append(f"on {stage.device.short_name}{reason}: {_listed(nodes)}")


def _run_alone(device: Device, op: DeviceOp, whole: DeviceOp | None, inputs: list[Any]) -> Any:
    if whole is not None:  # The plan outlives the line that it was made for.
        op = DeviceOp(op._definition, op.attrs, whole._location)
    return placement.run_on(device, op, inputs)


def _run_on_host(device: Device, function: GraphFunction, _: Any, inputs: list[Any]) -> Any:
    if isinstance(device, RemoteDevice):
        return device.call(function, inputs)
    values = function.run([tensor._value for tensor in inputs])
    return list(map(device.constant, values, [t.dtype for t in function.graph.outputs]))


class _Segment:
    """Nodes that a device compiles as one pure function, when they first run."""

    def __init__(
        self,
        device: PluggedDevice,
        nodes: Sequence[Node],
        inputs: Sequence[SymbolicTensor],
        outputs: Sequence[SymbolicTensor],
        same_as: Sequence[int],
    ) -> None:
        self._device = device
        self._graph, self._written = to_pure_graph(nodes, inputs, outputs, same_as)
        self._output_count = len(outputs)
        used = {id(t) for node in self._graph.nodes for t in node.inputs}
        used.update(map(id, self._graph.outputs))
        # A variable that is only assigned to may have no value yet.
        self._read = [index for index, t in enumerate(self._graph.arguments) if id(t) in used]
        unused = {t.op for t in self._graph.arguments if id(t) not in used}
        self._graph.arguments = [self._graph.arguments[index] for index in self._read]
        self._graph.nodes = [node for node in self._graph.nodes if node not in unused]
        place = {index: position for position, index in enumerate(self._read)}
        self._variables = {place[i]: i for i in self._read if inputs[i].fact.handle}
        news = enumerate(self._written, self._output_count)
        self._updates = {output: place[index] for output, index in news if index in place}

    @functools.cached_property
    def _function(self) -> Callable[..., Sequence[Any]]:
        hardware, context = self._device.hardware, self._device.memory
        if isinstance(hardware, Accelerator):
            return hardware.compile_step(self._graph, context, self._variables, self._updates)
        return hardware.compile(self._graph, context)

    def __call__(self, whole: DeviceOp | None, inputs: list[Any]) -> list[EagerTensor]:
        cells = {
            index: inputs[index]._value for index in (*self._variables.values(), *self._written)
        }
        with contextlib.ExitStack() as held:
            for cell in sorted(cells.values(), key=id) if self._written else ():
                held.enter_context(cell.lock)
            return self._run(whole, inputs)

    def _run(self, whole: DeviceOp | None, inputs: list[Any]) -> list[EagerTensor]:
        device, function = self._device, self._function
        if isinstance(hardware := device.hardware, Accelerator):
            duplicate = functools.partial(hardware.duplicate, context=device.memory)
            for position in cast(Step, function).overwritten:
                inputs[self._variables[position]]._value.own_buffer(duplicate)
        given = [inputs[index] for index in self._read]
        buffers = [device.buffer_of(t._value.load() if t.dtype.is_opaque else t) for t in given]
        try:
            made = function(*buffers)
        except dispatch.KERNEL_ERRORS as error:
            last = self._graph.nodes[-1]
            op = whole or DeviceOp(ops.StatefulPartitionedCall, {}, last.location)
            raise op._failure(error, given) from error.__cause__
        results = device.wrap_all(made, [tensor.dtype for tensor in self._graph.outputs])
        for index, buffer in zip(self._written, made[self._output_count :], strict=True):
            inputs[index]._value.store(buffer)
        return results[: self._output_count]
