"""TFE_Context, with its functions and executors."""

from __future__ import annotations

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.capi import memory, op_defs
from tensorbrook._src.capi.boundary import CData, Handle, export, export_as
from tensorbrook._src.capi.configuration import Configured, DeviceList
from tensorbrook._src.capi.functions import Function
from tensorbrook._src.core import errors
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.core.op import Op
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.asynchrony import executor_scope
from tensorbrook._src.devices.base import FIRST_CPU, Device
from tensorbrook._src.devices.executor import Executor
from tensorbrook._src.devices.thread_state import asked
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.ops.variables import _ANONYMOUS

# In the order of TFE_ContextDevicePlacementPolicy.
_POLICIES = ("explicit", "warn", "silent", "silent_for_int32")
_numbers = itertools.count()


class ContextOptions(Configured, deleter="TFE_DeleteContextOptions"):
    is_async = False
    policy = "silent"


class ExecutorHandle(Handle, deleter="TFE_DeleteExecutor"):
    def __init__(self, executor: Executor) -> None:
        self.executor = executor


class _Choices(threading.local):
    """What one thread has chosen for one context."""

    def __init__(self, executor: Executor, policy: str) -> None:
        self.executor, self.policy = executor, policy


class Context(Handle, deleter="TFE_DeleteContext"):
    def __init__(self, options: ContextOptions) -> None:
        self.devices = options.apply()
        self.is_soft = options.config.allow_soft_placement
        self.executor = Executor(options.is_async)
        self.thread = _Choices(self.executor, options.policy)
        self.lock = threading.Lock()
        self.functions = op_defs.FunctionTable(_Isolation())
        self.times_added: collections.Counter[str] = collections.Counter()
        # By serialized NodeDef and input dtypes: what checking an op has come to.
        self.prepared_ops: dict[Any, tuple[Op, dict[str, Any], int]] = {}

    def close(self) -> None:
        self.executor.clear_error()  # It waits.

    def device(self, name: str) -> Device:
        found = catalog.find(DeviceSpec.from_string(name))
        if found in self.devices:
            return found
        if self.is_soft:
            return FIRST_CPU
        names = ", ".join(device.name for device in self.devices)
        raise ValueError(f"There is no device {name!r}. The devices are {names}")

    @contextlib.contextmanager
    def running_on(self, device: Device | None) -> Iterator[None]:
        """Gives the ops of a `with` block this thread's executor and policy."""
        before, asked.policy = asked.policy, self.thread.policy
        try:
            with executor_scope(self.thread.executor), placement.device(device and device.name):
                yield
        finally:
            asked.policy = before

    def add_function(self, definition: Any) -> None:
        with self.lock:
            self.functions.add(definition)
            self.times_added[definition.signature.name] += 1

    def function(self, name: str) -> Any:
        if (found := self.functions.declared.get(name)) is None:
            raise errors.NotFoundError(None, None, f"The context has no function {name!r}")
        return found


class _Isolation:
    """Named resources belong to the process, so each context gives its own a prefix."""

    def __init__(self) -> None:
        self._prefix = f"context_{next(_numbers)}/".encode()

    def __call__(self, node_def: Any, attrs: dict[str, Any]) -> None:
        if attrs.get("shared_name") not in (None, b"", _ANONYMOUS.encode()):
            attrs["shared_name"] = self._prefix + attrs["shared_name"]


def _policy(number: int) -> str:
    if not 0 <= number < len(_POLICIES):
        raise ValueError(f"{number} is not a TFE_ContextDevicePlacementPolicy")
    return _POLICIES[number]


@export
def TFE_NewContextOptions() -> ContextOptions:
    return ContextOptions()


@export
def TFE_ContextOptionsSetAsync(options: ContextOptions, is_on: bool) -> None:
    options.is_async = is_on


@export
def TFE_ContextOptionsSetDevicePlacementPolicy(options: ContextOptions, policy: int) -> None:
    options.policy = _policy(policy)


@export
def TFE_NewContext(options: ContextOptions) -> Context:
    return Context(options)


@export
def TFE_ContextListDevices(context: Context) -> DeviceList:
    return DeviceList(context.devices)


@export
def TFE_ContextClearCaches(context: Context) -> None:
    context.functions.forget_conversions()


@export
def TFE_ContextSetThreadLocalDevicePlacementPolicy(context: Context, policy: int) -> None:
    context.thread.policy = _policy(policy)


@export
def TFE_ContextGetDevicePlacementPolicy(context: Context) -> int:
    return _POLICIES.index(context.thread.policy)


@export
def TFE_ContextSetSoftDevicePlacement(context: Context, is_on: bool) -> None:
    context.is_soft = is_on


@export_as("TFE_ContextStartStep", "TFE_ContextEndStep")
def mark_step(context: Context) -> None:
    """No resource here is tied to a step: each is freed with its last handle."""


@export
def TFE_ContextAddFunction(context: Context, function: Function) -> None:
    context.add_function(function.definition)


@export
def TFE_ContextAddFunctionDef(context: Context, proto: bytes) -> None:
    context.add_function(memory.parse(pb.FunctionDef, proto))


@export
def TFE_ContextRemoveFunction(context: Context, name: str) -> None:
    with context.lock:
        if name not in context.times_added:
            raise ValueError(f"The context has no function {name!r} to remove")
        context.times_added[name] -= 1
        if not context.times_added[name]:
            del context.times_added[name]
            context.functions.remove([name])


@export
def TFE_ContextHasFunction(context: Context, name: str) -> bool:
    return name in context.functions.declared


@export
def TFE_ContextGetFunction(context: Context, name: str) -> Function:
    return Function(context.function(name))


@export
def TFE_ContextGetFunctionDef(context: Context, name: str, buffer: CData) -> None:
    memory.write_buffer(buffer, context.function(name))


@export
def TFE_NewExecutor(is_async: bool, is_streaming: bool, limit: int) -> ExecutorHandle:
    """Streaming concerns only ops that are sent to other processes."""
    return ExecutorHandle(Executor(is_async, limit))


@export
def TFE_ExecutorIsAsync(handle: ExecutorHandle) -> bool:
    return handle.executor.is_async()


@export
def TFE_ExecutorWaitForAllPendingNodes(handle: ExecutorHandle) -> None:
    handle.executor.wait()


@export
def TFE_ExecutorClearError(handle: ExecutorHandle) -> None:
    handle.executor.clear_error()


@export
def TFE_ContextSetExecutorForThread(context: Context, handle: ExecutorHandle) -> None:
    context.thread.executor = handle.executor


@export
def TFE_ContextGetExecutorForThread(context: Context) -> ExecutorHandle:
    return ExecutorHandle(context.thread.executor)


@export
def TFE_ContextAsyncWait(context: Context) -> None:
    with contextlib.ExitStack() as stack:
        for executor in (context.thread.executor, context.executor):
            stack.callback(executor.clear_error)
            stack.callback(executor.wait)
