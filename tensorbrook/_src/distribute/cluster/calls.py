"""Calling a function on a task: the client's half, and the task's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.facts import Opaque
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.distribute.cluster.store import Application, Handle, Lost, Session, StepId
from tensorbrook._src.distribute.cluster.tasks import Task, this_client
from tensorbrook._src.distribute.cluster.transactions import Loan
from tensorbrook._src.graph.graph import Callee
from tensorbrook._src.ops.table_storage import Table
from tensorbrook._src.ops.variable_cell import VariableCell

# Larger results stay on their task until they are needed, and larger inputs are sent only once.
INLINE_BYTES = 1 << 15


def is_small(value: Any) -> bool:
    return not isinstance(value, Opaque) and value.nbytes <= INLINE_BYTES


def can_send(tensor: EagerTensor) -> bool:
    """An iterator or a summary writer, say, works only in the process that made it."""
    is_resource = tensor.dtype is dtypes.resource
    return not is_resource or isinstance(tensor._value, Handle | VariableCell | Table)


def argument(task: Task, tensor: EagerTensor) -> Any:
    """A tensor that is no resource, as a request holds it."""
    payload = getattr(tensor, "_payload", None)
    if isinstance(payload, Handle) and payload.address == task.address:
        return payload
    value = tensor._value
    return value if is_small(value) else task.place(tensor, lambda: value)


def with_placed(task: Task, attempt: Callable[[], Any]) -> Any:
    """A task that has restarted needs its copies again. It says so before it does anything."""
    try:
        return attempt()
    except Lost:
        task.forget_placed()
    return attempt()


def kept(session: Session, address: str, values: Sequence[Any]) -> list[Any]:
    """Results as a reply holds them."""
    return [
        value
        if isinstance(value, Handle | Loan) or is_small(value)
        else session.keep(value, address)
        for value in values
    ]


def _run_function(
    session: Session, handle: Handle, values: list[Any], step: StepId, keeps_results: bool
) -> tuple[list[Any], list[Application]]:
    function = session.resolve(handle)
    pairs = zip(values, function.graph.inputs, strict=True)
    inputs = [v if _is_elsewhere(handle, v, t) else session.resolve(v) for v, t in pairs]
    try:
        results, writes = function.run_step(inputs, step)
    except Lost as error:  # Of another task, so this one has no need of new copies.
        raise errors.UnavailableError(None, None, error.message) from None
    return kept(session, handle.address, results) if keeps_results else results, writes


def _is_elsewhere(function: Handle, value: Any, placeholder: Any) -> bool:
    is_remote = isinstance(value, Handle) and placeholder.dtype is dtypes.resource
    return is_remote and value.address != function.address


def call(
    task: Task,
    function: Callee,
    inputs: Callable[[], Sequence[EagerTensor]],
    step: int,
    keeps_results: bool,
) -> list[Any]:
    """Runs a function on a task. Variables and tables of this process are lent to it."""

    def attempt() -> list[Any]:
        tensors, loans = inputs(), dict[int, Loan]()

        def sent(position: int, tensor: EagerTensor) -> Any:
            if tensor.dtype is not dtypes.resource:
                return argument(task, tensor)
            if isinstance(resource := tensor._value, Handle):
                return resource
            if isinstance(resource, Table) and resource._is_static:
                return task.place(resource, lambda: resource)
            return loans.setdefault(id(resource), Loan(position, resource))

        def given_back(value: Any) -> Any:
            return tensors[value.position]._value if isinstance(value, Loan) else value

        values = [sent(position, tensor) for position, tensor in enumerate(tensors)]
        handle, step_id = task.place(function, lambda: function), this_client.step_id(step)
        results, writes = task.request(_run_function, handle, values, step_id, keeps_results)
        for write in writes:
            write.run(given_back)
        return list(map(given_back, results))

    return with_placed(task, attempt)  # type: ignore[no-any-return]
