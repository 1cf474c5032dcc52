"""A segment on a GPU: launched step by step at first, and then replayed as one CUDA graph."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.compiler.cuda.kernels import GpuKernel
from tensorbrook._src.compiler.cuda.plan import STATUS_BYTES, Launch, make_gpu_plan
from tensorbrook._src.core import errors
from tensorbrook._src.devices.cuda.driver import Gpu
from tensorbrook._src.devices.interface import KernelContext
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.runtime.interpreter import Interpreter

# A shorter plan would gain less than the copies in and out cost, and would hold on to its arena.
_FEWEST_REPLAYED = 12


class _Replay(NamedTuple):
    """A graph has fixed addresses: those of the variables, and of its own buffers for all else."""

    variable_addresses: list[int]
    launch: Callable[[], None]


class CudaFunction:
    """Variables stay where they are, and are updated there. A failed check changes none of them."""

    def __init__(
        self,
        gpu: Gpu,
        load: Callable[[GpuKernel], Any],
        graph: Graph,
        context: KernelContext,
        variables: Collection[int],
        updates: Mapping[int, int],
    ) -> None:
        self._gpu, self._graph, self._context = gpu, graph, context
        self._plan = plan = make_gpu_plan(graph, updates)
        self.overwritten = plan.overwritten
        self._kernels = [load(s.kernel) if isinstance(s, Launch) else None for s in plan.steps]
        self._constants = list(map(context.upload, plan.constants))
        replaced = set(updates.values()) - set(plan.overwritten)
        self._resident = sorted(set(variables) - replaced)
        self._staged = sorted(set(range(len(graph.inputs))) - set(self._resident))
        self._lock = threading.Lock()
        self._last_addresses: list[int] | None = None
        self._replay: _Replay | None = None

    def __call__(self, *inputs: Any) -> list[Any]:
        made = [self._context.allocate(*each) for each in self._plan.allocations]
        addresses = [inputs[position].address for position in self._resident]
        with self._lock, self._gpu.current():
            if self._replay is None or self._replay.variable_addresses != addresses:
                self._replay = None
                if addresses == self._last_addresses and len(self._plan.steps) >= _FEWEST_REPLAYED:
                    self._replay = _Replay(addresses, self._capture(inputs))
            self._last_addresses = addresses
            if self._replay is None:
                arena = self._new_arena()
                self._queue([arena, *inputs, *self._constants, *made])
            else:
                arena = self._run_replay(self._replay, inputs, made)
            if self._plan.has_checks and self._has_failed(arena):
                self._raise_failure(inputs)
            return self._results([None, *inputs, *self._constants, *made])

    def _new_arena(self) -> Any:
        return self._context.allocate((self._plan.arena,), np.uint8)

    def _status_address(self, arena: Any) -> int:
        return arena.address + self._plan.arena - STATUS_BYTES  # type: ignore[no-any-return]

    def _queue(self, slots: Sequence[Any]) -> None:
        gpu, status = self._gpu, self._status_address(slots[0])
        if self._plan.has_checks:
            gpu.clear(status, STATUS_BYTES)
        for step, kernel in zip(self._plan.steps, self._kernels, strict=True):
            addresses = [slots[slot].address + offset for slot, offset in step.arrays]
            if isinstance(step, Launch):
                gpu.launch(kernel.function, step.kernel.threads, [status, *addresses])  # type: ignore[union-attr]
            else:
                gpu.multiply(step, *addresses)

    @functools.cached_property
    def _own(self) -> tuple[Any, dict[int, Any], list[Any]]:
        """For replays: an arena, and a buffer for each staged input and each result."""
        allocate, inputs = self._context.allocate, self._graph.inputs
        staged = {p: allocate(inputs[p].fact.shape, inputs[p].dtype) for p in self._staged}  # type: ignore[arg-type]
        return self._new_arena(), staged, [allocate(*each) for each in self._plan.allocations]

    def _capture(self, inputs: Sequence[Any]) -> Callable[[], None]:
        arena, staged, made = self._own
        given = [staged.get(position, buffer) for position, buffer in enumerate(inputs)]
        return self._gpu.capture(lambda: self._queue([arena, *given, *self._constants, *made]))

    def _run_replay(self, replay: _Replay, inputs: Sequence[Any], made: Sequence[Any]) -> Any:
        arena, staged, own = self._own
        for position, buffer in staged.items():
            self._gpu.copy(buffer.address, inputs[position].address, buffer.nbytes)
        replay.launch()
        for result, buffer in zip(made, own, strict=True):
            self._gpu.copy(result.address, buffer.address, buffer.nbytes)
        return arena

    def _fetched(self, address: int, shape: Any, dtype: Any) -> Any:
        array = np.empty(shape, dtype)
        self._gpu.download(array, address)
        self._gpu.synchronize()
        return array

    def _has_failed(self, arena: Any) -> bool:
        return bool(self._fetched(self._status_address(arena), (), np.int32))

    def _raise_failure(self, inputs: Sequence[Any]) -> None:
        """The interpreter words the error, so it is the same as on the CPU."""
        arrays = [self._fetched(each.address, each.shape, each.dtype) for each in inputs]
        Interpreter.of_graph(self._graph).run(arrays)
        raise errors.invalid_argument("An index is out of range, or a divisor is zero")

    def _results(self, slots: Sequence[Any]) -> list[Any]:
        results = []
        for slot, shape in self._plan.results:
            results.append(buffer := slots[slot])
            if shape is not None:
                results[-1] = self._context.allocate(shape, buffer.dtype)
                self._gpu.copy(results[-1].address, buffer.address, buffer.nbytes)
        return results
