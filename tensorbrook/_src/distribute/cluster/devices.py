"""The CPU of another task, as a device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.base import (
    FIRST_CPU,
    DeviceOp,
    PlacedTensor,
    RemoteDevice,
    fact_at_hand,
)
from tensorbrook._src.distribute.cluster import calls, store
from tensorbrook._src.distribute.cluster.spanning import SpanningFunction
from tensorbrook._src.distribute.cluster.store import Application, Handle, Session
from tensorbrook._src.distribute.cluster.tasks import this_client
from tensorbrook._src.graph.graph import Callee, Graph
from tensorbrook._src.ops.variable_cell import VariableCell
from tensorbrook._src.runtime.graph_function import GraphFunction


def _run_op(session: Session, address: str, call: Application) -> list[Any]:
    if call.op is ops.AssignVariableOp and call.values[0].key not in session.store.values:
        # So that a checkpoint can be restored into the variables of a task that has restarted.
        handle = call.values[0]
        session.keep(VariableCell(None, *handle.handle_data), address, handle.key)
    return calls.kept(session, address, call.run(session.resolve))


def _function_of(op: DeviceOp, inputs: Sequence[EagerTensor]) -> Callee:
    if op.type.endswith("PartitionedCall"):
        return op.attrs["f"]  # type: ignore[no-any-return]
    graph = Graph(op.type)
    arguments = [graph.add_argument(fact_at_hand(tensor)) for tensor in inputs]
    graph.outputs = list(map(graph.capture, graph.execute(op._definition, arguments, op.attrs)))
    return GraphFunction(graph)


def _holds_function(op: DeviceOp) -> bool:
    return any(attr.kind == "func" for attr in op._definition.signature.attrs.values())


class TaskDevice(RemoteDevice):
    """A tensor's payload is its `Handle`. That of a resource also serves as its value."""

    def __init__(self, spec: DeviceSpec, address: str) -> None:
        super().__init__(spec)
        self.address = address

    def _results(
        self, values: Sequence[Any], types: Sequence[DType], inputs: Sequence[EagerTensor]
    ) -> list[EagerTensor]:
        resources = [tensor for tensor in inputs if tensor.dtype is dtypes.resource]
        given = {getattr(tensor._value, "key", None): tensor for tensor in resources}

        def wrap(value: Any, dtype: DType) -> EagerTensor:
            if not isinstance(value, Handle):
                return (FIRST_CPU if dtype is dtypes.resource else self).constant(value, dtype)
            if value.key in given:
                return given[value.key]
            this_client.task(self.address).own(value)
            host = value if dtype is dtypes.resource else None
            return PlacedTensor(
                self, dtype, value.shape, payload=value, host=host, handle_data=value.handle_data
            )

        return list(map(wrap, values, types))

    def execute(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        if _holds_function(op):
            return self.call(_function_of(op, inputs), inputs)
        task = this_client.task(self.address)

        def attempt() -> Any:
            values = [
                tensor._value if tensor.dtype is dtypes.resource else calls.argument(task, tensor)
                for tensor in inputs
            ]
            attrs = {name: value for name, value in op.attrs.items() if name != "_gradient"}
            call = Application(op._definition, attrs, values, op._location)
            return task.request(_run_op, self.address, call)

        try:
            self._require_own_resources(inputs)
            values = calls.with_placed(task, attempt)
        except errors.UnavailableError as error:
            failure = errors.UnavailableError(None, None, f"{self.name}: {error.message}")
            raise op._failure(failure, inputs) from None
        return self._results(values, op._definition.signature.output_dtypes(op.attrs), inputs)

    def _require_own_resources(self, inputs: Sequence[EagerTensor]) -> None:
        for tensor in inputs:
            is_resource = tensor.dtype is dtypes.resource
            if is_resource and getattr(tensor._value, "address", None) != self.address:
                raise errors.invalid_argument(
                    f"An op's variables must be on one task, not {self.name} and {tensor.device}."
                )

    def call(self, function: Callee, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        named = {catalog.resolve(placement.as_spec(n)) for n in function.graph.devices_named}
        if any(isinstance(device, RemoteDevice) for device in named - {self}):
            return self._coordinate(SpanningFunction.of(function, self.name), inputs)
        if not all(map(calls.can_send, inputs)):
            return self._coordinate(SpanningFunction.of(function), inputs)
        task, step = this_client.task(self.address), this_client.open_step()
        try:
            values = calls.call(task, function, lambda: inputs, step, keeps_results=True)
        finally:
            this_client.close_step(step)
        return self._results(values, [tensor.dtype for tensor in function.graph.outputs], inputs)

    def execute_on_host(self, op: DeviceOp, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        if not _holds_function(op):
            return self.execute(op, inputs)
        return self._coordinate(SpanningFunction.of(_function_of(op, inputs)), inputs)

    def _coordinate(self, function: Callee, inputs: Sequence[EagerTensor]) -> list[EagerTensor]:
        """Runs a function in this process, from where it reaches the tasks that it needs."""
        values = function.run([tensor._value for tensor in inputs])
        given = {id(tensor._value): tensor for tensor in inputs if tensor.dtype is dtypes.resource}
        pairs = zip(values, function.graph.outputs, strict=True)
        return [given[id(v)] if id(v) in given else EagerTensor(v, t.dtype) for v, t in pairs]

    def download(self, tensor: PlacedTensor) -> Any:
        tensor._host = this_client.task(self.address).request(store.fetch, tensor._payload)
        return tensor._host
