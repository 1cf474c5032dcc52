"""tf.distribute.coordinator.ClusterCoordinator.

Steps wait in one queue. Each worker has a thread here, which takes the next step, has the worker
run it, and puts it back if the worker is lost.
"""

from __future__ import annotations

import atexit
import collections
import concurrent.futures
import contextlib
import logging
import os
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import context, dtypes, errors, nest
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.devices import late_errors
from tensorbrook._src.distribute.cluster import calls, connection, network, preemption, store
from tensorbrook._src.distribute.cluster.parameter_server import ParameterServerStrategy
from tensorbrook._src.distribute.cluster.per_worker import (
    PerWorkerDataset,
    PerWorkerResource,
    PerWorkerValues,
)
from tensorbrook._src.distribute.cluster.tasks import Task, Unreachable, this_client
from tensorbrook._src.ops.printing import LOGGER_NAME
from tensorbrook._src.tracing import arguments
from tensorbrook._src.tracing.concrete import ConcreteFunction

# `schedule` waits while this many steps do, so that a long loop of it takes bounded memory.
_QUEUE_LIMIT = 1 << 18
_REJOIN_SECONDS = 1.0
_log = logging.getLogger(LOGGER_NAME)


def _as_numpy(leaf: Any) -> Any:
    return leaf.numpy() if isinstance(leaf, EagerTensor) else leaf


class RemoteValue:
    """The result of a scheduled function."""

    def __init__(self) -> None:
        self._future: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def get(self) -> Any:
        """Waits for the result, and gives it as tensors, or raises the function's error."""
        late_errors.heard(self._future.exception())
        return self._future.result()

    def fetch(self) -> Any:
        """`get`, with NumPy values in place of tensors."""
        return nest.map_structure(_as_numpy, self.get())


def _for_worker(index: int, structure: Any) -> Any:
    def own(leaf: Any) -> Any:
        if isinstance(leaf, RemoteValue):
            return leaf.get()
        if type(leaf) is not PerWorkerValues:
            return leaf
        if index >= len(leaf._values):
            raise ValueError(f"A PerWorkerValues has no value for worker {index}.")
        return leaf._values[index]

    return nest.map_structure(own, structure)


class _Step:
    """A trace, with its inputs for each worker if they differ, or else under the key None."""

    def __init__(self, trace: ConcreteFunction, inputs: dict[int | None, list[Any]]) -> None:
        self.trace, self.inputs = trace, inputs
        self.result = RemoteValue()
        self.number = this_client.open_step()

    def run(self, task: Task, index: int) -> Any:
        def own(tensor: EagerTensor) -> EagerTensor:
            if tensor.dtype is dtypes.resource and isinstance(tensor._value, PerWorkerResource):
                return EagerTensor(tensor._value.on(task, index), dtypes.resource)
            return tensor

        given = self.inputs[None if None in self.inputs else index]
        values = calls.call(
            task, self.trace._function, lambda: list(map(own, given)), self.number, False
        )
        return self.trace._build_result(list(map(EagerTensor, values, self.trace._output_dtypes)))

    def finish(self, value: Any = None, error: BaseException | None = None) -> None:
        this_client.close_step(self.number)
        if error is None:
            self.result._future.set_result(value)
        else:
            self.result._future.set_exception(error)


def _inputs(trace: ConcreteFunction, args: Any, kwargs: Any) -> list[Any]:
    tensors: Any = arguments.tensors_of(trace._structured_leaves(args, kwargs))
    for tensor in (tensors := tensors + trace.graph.captures):
        if not calls.can_send(tensor) and not isinstance(tensor._value, PerWorkerResource):
            raise ValueError(
                f"{trace.graph.name} uses an iterator or a writer of this process, which cannot "
                "go to a worker. Make iterators from `create_per_worker_dataset`."
            )
    return tensors  # type: ignore[no-any-return]


class ClusterCoordinator:
    """Runs functions on whichever worker is free. A strategy has one, however often it is made."""

    _strategy: ParameterServerStrategy

    def __new__(cls, strategy: Any) -> ClusterCoordinator:
        if not isinstance(strategy, ParameterServerStrategy):
            raise ValueError(f"A coordinator needs a ParameterServerStrategy, not {strategy!r}.")
        return strategy._coordinator or super().__new__(cls)

    def __init__(self, strategy: Any) -> None:
        if strategy._coordinator is self:
            return
        self._strategy, strategy._coordinator = strategy, self
        self._changed = threading.Condition()
        self._queue: collections.deque[_Step] = collections.deque()
        self._running = 0
        # The first failure that the program has not been told of.
        self._error: BaseException | None = None
        # The workers that have a thread, and when any of them last took or finished a step.
        self._served: set[int] = set()
        self._last_progress = 0.0
        preemption.before_saving.add(self)
        atexit.register(self._warn_if_busy, os.getpid())

    def _warn_if_busy(self, process: int) -> None:
        if os.getpid() == process and (count := len(self._queue) + self._running):
            message = f"The program ended with {count} scheduled step(s) unfinished. Call `join`."
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    @property
    def strategy(self) -> ParameterServerStrategy:
        return self._strategy

    def schedule(self, fn: Any, args: Any = None, kwargs: Any = None) -> RemoteValue:
        """Queues a call of a tf.function, and returns at once. Raises an earlier call's error."""
        if not isinstance(fn, ConcreteFunction) and not hasattr(fn, "get_concrete_function"):
            raise TypeError(f"Only a tf.function or a concrete function can be scheduled: {fn!r}.")
        if context.local.state.handler is not None:
            raise RuntimeError("`schedule` can be called only in eager mode.")
        given = tuple(args or ()), dict(kwargs or {})
        varies = any(type(leaf) is PerWorkerValues for leaf in nest.flatten(given))
        indices: Any = list(connection.devices_of("worker")) if varies else [None]
        own = {index: _for_worker(index, given) for index in indices}
        first_args, first_kwargs = own[indices[0]]
        if not isinstance(fn, ConcreteFunction):
            with self._strategy.scope():
                fn = fn.get_concrete_function(*first_args, **first_kwargs)
        inputs = {index: _inputs(fn, *each) for index, each in own.items()}
        with self._changed:
            self._changed.wait_for(lambda: len(self._queue) < _QUEUE_LIMIT)
            self._raise_any_error()
            if not self._queue and not self._running:
                self._last_progress = time.monotonic()
            self._queue.append(step := _Step(fn, inputs))
            self._serve_new_workers()
            self._changed.notify_all()
        return step.result

    def join(self) -> None:
        """Waits for all scheduled calls. If one has failed, raises its error."""
        with self._changed:
            while self._queue or self._running:
                self._serve_new_workers()
                self._changed.wait(_REJOIN_SECONDS)
            self._raise_any_error()

    def done(self) -> bool:
        """Whether all scheduled calls have finished. If one has failed, raises its error."""
        with self._changed:
            self._raise_any_error()
            return not self._queue and not self._running

    def fetch(self, val: Any) -> Any:
        """The structure, with each RemoteValue in it fetched."""
        return nest.map_structure(lambda x: x.fetch() if isinstance(x, RemoteValue) else x, val)

    def create_per_worker_dataset(self, dataset_fn: Any) -> PerWorkerDataset:
        """Gives each worker a dataset: this one, or the one that this function makes for it."""
        # One trace would give every worker the first one's index.
        function: Callable[[], Any] = getattr(dataset_fn, "python_function", dataset_fn)

        def make() -> Any:
            with self._strategy.scope():
                return function() if callable(function) else function

        return PerWorkerDataset(make, connection.devices_of("worker"))

    def _raise_any_error(self) -> None:
        """Once it has raised, no step is running, and the coordinator can be used again."""
        if self._error is not None:
            self._changed.wait_for(lambda: not self._running)
            error, self._error = self._error, None
            if error is not None:
                late_errors.heard(error)
                raise error

    def _serve_new_workers(self) -> None:
        for index in connection.devices_of("worker").keys() - self._served:
            self._served.add(index)
            name = f"tensorbrook-worker-{index}"
            threading.Thread(target=self._serve, args=(index,), name=name, daemon=True).start()

    def _note_failure(self, error: BaseException) -> None:
        if self._error is None:
            late_errors.watch(error, self)
            self._error = error

    def _fail(self, error: BaseException) -> None:
        self._note_failure(error)
        while self._queue:
            message = f"The step was cancelled because another one failed: {self._error}"
            self._queue.popleft().finish(error=errors.CancelledError(None, None, message))
        self._changed.notify_all()

    def _take(self) -> _Step | None:
        with self._changed:
            if not self._queue:
                return None
            self._running += 1
            self._changed.notify_all()
            return self._queue.popleft()

    def _serve(self, index: int) -> None:
        answering = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
            device = connection.devices_of("worker").get(index)
            task = None if device is None else this_client.task(device.address)
            if task is None or task is not answering:
                answering = task if self._answers(task) else None
            elif (step := self._take()) is not None and not self._run(step, task, index):
                _log.warning(
                    "Worker %d at %s is lost. Its step will be rerun.", index, task.address
                )
                answering = None

    def _answers(self, task: Task | None) -> bool:
        if task is None:
            time.sleep(_REJOIN_SECONDS)
        try:
            if task is not None:
                with contextlib.suppress(Unreachable):
                    task.request(store.ping, timeout=_REJOIN_SECONDS)
                    return True
            self._strategy._follow_resolver()
            with self._changed:
                self._serve_new_workers()
                waited = time.monotonic() - self._last_progress
                if self._queue and not self._running and waited > network.connect_timeout():
                    message = f"No worker has answered for {waited:.0f} s."
                    self._fail(errors.UnavailableError(None, None, message))
        except Exception as error:
            with self._changed:
                self._fail(error)
        return False

    def _run(self, step: _Step, task: Task, index: int) -> bool:
        """False if the worker was lost."""
        value, error = None, None
        try:
            value = step.run(task, index)
        except Exception as caught:
            error = caught
        is_lost = isinstance(error, Unreachable) and error.address == task.address
        with self._changed:
            self._running -= 1
            self._last_progress = time.monotonic()
            if is_lost:
                self._queue.appendleft(step)
            else:
                if error is not None:
                    self._note_failure(error)  # Before anyone can hear of it from the step.
                step.finish(value, error)
            if self._error is not None:
                self._fail(self._error)
            self._changed.notify_all()
        return not is_lost
