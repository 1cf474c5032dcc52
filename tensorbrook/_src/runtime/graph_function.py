"""A graph that can be run, and the choice of tier for each set of input shapes."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol

from tensorbrook._src.core import context, dtypes, mapped_files, profiling, settings, shapes
from tensorbrook._src.core.facts import Fact, HandleData
from tensorbrook._src.core.lazy import lazy_property
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.graph.fingerprint import Fingerprint
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.graph.replay import nested_nodes
from tensorbrook._src.passes import options
from tensorbrook._src.passes.pipeline import PASSES, optimize
from tensorbrook._src.passes.simplify import simplify
from tensorbrook._src.runtime import code_cache
from tensorbrook._src.runtime.interpreter import Interpreter
from tensorbrook._src.services import Service

if TYPE_CHECKING:
    from tensorbrook._src.runtime.compiled import Compiled

PLANS_KEPT = 32
# What compiling costs, in seconds: loading LLVM once; setting up a plan, however small; and for
# each node, planning it and, unless an earlier plan has done so, generating its code.
_LOAD_SECONDS = 0.05
_SETUP_SECONDS = 0.02
_PLAN_SECONDS = 0.0004
_CODE_SECONDS = 0.0005
# A part whose shapes depend on data may hold such parts itself, down to this depth.
_DEFERRAL_DEPTH = 2

Runner = Callable[[Sequence[Any]], list[Any]]


class DeviceRunners(Protocol):
    def runner_for(self, function: GraphFunction) -> Runner | None:
        """How to run a function, if it names a device that is not a CPU."""


_device_runners: Service[DeviceRunners] = Service("device_runners")


class _Entry:
    """How the function runs on inputs of one set of shapes."""

    __slots__ = ("last_call", "run", "seconds_left")

    def __init__(self, seconds_left: float) -> None:
        self.run: Runner | None = None
        self.seconds_left = seconds_left  # Of interpreting, before compiling has been paid for.
        self.last_call = 0


class GraphFunction:
    """Runs a finished graph on arrays: one for each argument, then one for each capture."""

    def __init__(self, graph: Graph, compile_at_once: bool = False, depth: int = 0) -> None:
        self.graph = graph
        self.compile_at_once = compile_at_once
        self._depth = depth
        self._tiers: _Tiers | None = None
        # Set once all calls are known to take the same way.
        self._only_runner: Runner | None = None

    def _prepared(self) -> _Tiers:
        if self._tiers is None:
            self._tiers = _Tiers(self.graph, self.compile_at_once, self._depth)
        return self._tiers

    def run(self, values: Sequence[Any]) -> list[Any]:
        if self._only_runner is not None:
            return self._only_runner(values)
        if self._tiers is None and self.graph.devices_named:
            runner = _device_runners().runner_for(self)
            if runner is not None:
                self._only_runner = runner
                return runner(values)
        tiers = self._prepared()
        results = tiers.run(values)
        self._only_runner = tiers.only_runner
        return results

    def explain(self, values: Sequence[Any]) -> str:
        return self._prepared().explain(values)


class _Tiers:
    """What a function needs in order to run, which one that is only ever inlined never builds."""

    def __init__(self, graph: Graph, compile_at_once: bool, depth: int) -> None:
        mode = settings.jit_mode()
        self._mode = "always" if compile_at_once and mode == "auto" else mode
        self._source, self._depth = graph, depth
        self._first_passes = _chosen_passes()
        self.only_runner: Runner | None = self._interpreter.run if mode == "off" else None
        self.entries: dict[Hashable, _Entry] = {}
        self._calls = 0
        self._has_code = False
        # The inputs whose shapes may differ from call to call.
        self._varying = [
            position
            for position, tensor in enumerate(graph.inputs)
            if not shapes.is_static(tensor.fact.shape)
            or (tensor.dtype is dtypes.resource and tensor.fact.handle is None)
        ]
        # Variables that the graph captured eagerly are known to differ from one another.
        passed = graph.arguments + [t for t in graph.captures if type(t) is not EagerTensor]
        self._may_alias = any(tensor.dtype is dtypes.resource for tensor in passed)

    @lazy_property
    def _graph(self) -> Graph:
        """A function whose programs are all in the cache never needs this."""
        graph = self._source
        with profiling.timing(profiling.Kind.COMPILING, f"simplify {graph.name}"):
            # A deferred part comes from a graph that has been through the passes of plug-ins.
            return (simplify(graph) or graph) if self._depth else optimize(graph)

    @lazy_property
    def _interpreter(self) -> Interpreter:
        return Interpreter.of_graph(self._graph)

    @lazy_property
    def _fingerprint(self) -> Fingerprint:
        return Fingerprint(self._source)

    def _key(self, values: Sequence[Any]) -> Hashable:
        return tuple([_shape_key(values[position]) for position in self._varying])

    def run(self, values: Sequence[Any]) -> list[Any]:
        if self.only_runner is not None:
            return self.only_runner(values)
        key = self._key(values)
        entry = self.entries.get(key) or self._new_entry(key)
        entry.last_call = self._calls = self._calls + 1
        if entry.run is None and entry.seconds_left <= 0:
            with profiling.timing(profiling.Kind.COMPILING, f"compile {self._source.name}"):
                entry.run = self._promote(key, values)
            if not self._varying:
                self.only_runner = entry.run
        if entry.run is not None:
            return entry.run(values)
        interpreter, start = self._interpreter, perf_counter()
        results = interpreter.run(values)
        entry.seconds_left -= perf_counter() - start
        return results

    def explain(self, values: Sequence[Any]) -> str:
        if self._mode == "off":
            return "interpreted: every op (TENSORBROOK_JIT is off)"
        compiled = self._compile(values)
        if compiled is None:
            return "interpreted: every op (these shapes make one of them fail)"
        entry = self.entries.get(self._key(values))
        if self._mode == "always" or (entry and entry.run):
            return compiled.explain()
        return "interpreted until its run time has paid for compiling; then:\n" + compiled.explain()

    def _marker(self, key: Hashable) -> str:
        """Names the cache entry which says that an earlier process compiled this."""
        return code_cache.key_of(graph=self._fingerprint.outline, shapes=key)

    def _program_key(self, facts: Sequence[Fact]) -> str | None:
        """Covers all that decides a program; None if that cannot be told."""
        from tensorbrook._src.runtime import native_code, thread_pool

        passes, version = _chosen_passes(), code_cache.package_version()
        if not (version and passes and passes == self._first_passes):
            return None
        if not self._fingerprint.is_complete:
            return None
        return code_cache.key_of(
            graph=(self._fingerprint.outline, self._fingerprint.values),
            inputs=[(facts[position].shape, facts[position].handle) for position in self._varying],
            depth=self._depth,
            passes=passes,
            deterministic=settings.deterministic,
            machine=(native_code.host(), thread_pool.thread_count()),
            version=version,
        )

    def _new_entry(self, key: Hashable) -> _Entry:
        if len(self.entries) >= PLANS_KEPT:
            newest = sorted(self.entries.copy().items(), key=lambda item: -item[1].last_call)
            self.entries = dict(newest[: PLANS_KEPT * 3 // 4])
        cost = 0.0
        if self._mode == "auto" and code_cache.read(self._marker(key)) is None:
            count = sum(1 for _ in nested_nodes(self._graph))
            cost = count * (_PLAN_SECONDS + _CODE_SECONDS * (not self._has_code))
            cost += _SETUP_SECONDS + (0 if "llvmlite" in sys.modules else _LOAD_SECONDS)
        return self.entries.setdefault(key, _Entry(cost))

    def _promote(self, key: Hashable, values: Sequence[Any]) -> Runner:
        try:
            compiled = self._compile(values)
        except Exception as error:
            if self._mode == "always":
                raise
            # The program never asked to be compiled, so it must not fail for that reason.
            message = f"{self._source.name} could not be compiled, and stays interpreted: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            compiled = None
        if compiled is None:
            return self._interpreter.run
        if self._mode == "auto" and compiled.has_native_code:
            code_cache.write(self._marker(key), b"")
        return compiled.run

    def _compile(self, values: Sequence[Any]) -> Compiled | None:
        # These load the compiler, which many programs never need.
        from tensorbrook._src.runtime import native_code, stored_programs
        from tensorbrook._src.runtime.compiled import Compiled, Program
        from tensorbrook._src.runtime.partition import decompose
        from tensorbrook._src.runtime.specialization import specialize

        facts = [tensor.fact for tensor in self._source.inputs]
        for position in self._varying:
            value, dtype = values[position], facts[position].dtype
            handle = value.handle_data if dtype is dtypes.resource else facts[position].handle
            facts[position] = Fact(value.shape, dtype, handle=handle)
        at_once, depth = self._mode == "always", self._depth + 1
        defer = functools.partial(GraphFunction, compile_at_once=at_once, depth=depth)
        may_defer, key = depth <= _DEFERRAL_DEPTH, self._program_key(facts)
        program = stored = stored_programs.read(key, self._fingerprint) if key else None
        with context.scoped(substitutes=()):
            if program is None:
                if not self._depth:
                    mapped_files.drop_all_pages()  # The compiler needs the room meanwhile.
                if (graph := specialize(self._graph, facts, decompose)) is None:
                    return None
                program = Program.of(graph, may_defer)
            self._has_code = True
            compiled = Compiled(program, self._may_alias, defer if may_defer else None)
        if key and stored is None:
            stored_programs.write(key, self._fingerprint, program)
        if not self._depth:
            native_code.release_compiler()
        return compiled


def _chosen_passes() -> str | None:
    """The options of the passes; None if a plug-in has added one, which may do anything."""
    return repr(sorted(options.chosen.items())) if len(PASSES.all()) == 1 else None


def _shape_key(value: Any) -> Any:
    handle: HandleData | None = getattr(value, "handle_data", None)
    return value.shape if handle is None else handle
