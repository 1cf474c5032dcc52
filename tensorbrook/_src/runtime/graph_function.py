"""A graph that can be run, and the choice of tier for each set of input shapes."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

from tensorbrook._src.core import context, dtypes, errors, settings, shapes
from tensorbrook._src.core.facts import Array, Fact, HandleData
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.graph.text import format_graph
from tensorbrook._src.passes.simplify import simplify
from tensorbrook._src.runtime import code_cache
from tensorbrook._src.runtime.interpreter import Interpreter

if TYPE_CHECKING:
    from tensorbrook._src.runtime.compiled import Compiled

PLANS_KEPT = 32
# What compiling costs, in seconds: loading LLVM once; and for each node, planning it and, unless an
# earlier plan has done so, generating its code.
_LOAD_SECONDS = 0.05
_PLAN_SECONDS = 0.0002
_CODE_SECONDS = 0.0008
# A part whose shapes depend on data may hold such parts itself, down to this depth.
_DEFERRAL_DEPTH = 2

Runner = Callable[[Sequence[Any]], list[Any]]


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
        self._entries: dict[Hashable, _Entry] = {}
        self._arenas: list[Array] = []
        self._calls = 0
        self._has_code = False
        # Set once all calls are known to take the same way.
        self._only_runner: Runner | None = None

    def run(self, values: Sequence[Any]) -> list[Any]:
        if self._only_runner is not None:
            return self._only_runner(values)
        key = tuple([_shape_key(values[position]) for position in self._varying])
        entry = self._entries.get(key)
        if entry is None:
            if self._mode == "off":
                self._only_runner = self._interpreter.run
                return self._only_runner(values)
            entry = self._new_entry(key)
        entry.last_call = self._calls = self._calls + 1
        if entry.run is None and entry.seconds_left <= 0:
            compiled = self._compile(values)
            entry.run = self._interpreter.run if compiled is None else compiled.run
            if self._mode == "auto" and not self.compile_at_once:
                code_cache.write(self._marker(key), b"")
            if not self._varying:
                self._only_runner = entry.run
        if entry.run is not None:
            return entry.run(values)
        interpreter, start = self._interpreter, perf_counter()
        results = interpreter.run(values)
        entry.seconds_left -= perf_counter() - start
        return results

    def explain(self, values: Sequence[Any]) -> str:
        if self._mode == "off":
            return "interpreted: every op (TENSORBROOK_JIT is off)"
        entry = self._entries.get(tuple(_shape_key(values[position]) for position in self._varying))
        is_native = (entry and entry.run) or self._mode == "always" or self.compile_at_once
        note = "" if is_native else "interpreted until its run time has paid for compiling; then:\n"
        compiled = self._compile(values)
        return note + (
            compiled.explain() if compiled else "interpreted: these shapes do not fit it"
        )

    @functools.cached_property
    def _mode(self) -> str:
        return settings.jit_mode()

    @functools.cached_property
    def _varying(self) -> list[int]:
        """The inputs whose shapes may differ from call to call."""
        return [
            position
            for position, tensor in enumerate(self.graph.inputs)
            if not shapes.is_static(tensor.fact.shape)
            or (tensor.dtype is dtypes.resource and tensor.fact.handle is None)
        ]

    @functools.cached_property
    def _simplified(self) -> Graph:
        with context.scoped(substitutes=()):
            return simplify(self.graph)

    @functools.cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter.of_graph(self._simplified)

    @functools.cached_property
    def _fingerprint(self) -> str:
        return code_cache.key_of(graph=format_graph(self._simplified))

    def _marker(self, key: Hashable) -> str:
        """Names the cache entry which says that an earlier process compiled this."""
        return code_cache.key_of(graph=self._fingerprint, shapes=key)

    def _new_entry(self, key: Hashable) -> _Entry:
        if len(self._entries) >= PLANS_KEPT:
            newest = sorted(self._entries.copy().items(), key=lambda item: -item[1].last_call)
            self._entries = dict(newest[: PLANS_KEPT * 3 // 4])
        cost = 0.0
        if (
            self._mode == "auto"
            and not self.compile_at_once
            and code_cache.read(self._marker(key)) is None
        ):
            per_node = _PLAN_SECONDS + _CODE_SECONDS * (not self._has_code)
            cost = per_node * len(self._simplified.nodes) + _LOAD_SECONDS * (
                "llvmlite" not in sys.modules
            )
        return self._entries.setdefault(key, _Entry(cost))

    def _compile(self, values: Sequence[Any]) -> Compiled | None:
        """None if these shapes break a rule, which the interpreter will then report."""
        from tensorbrook._src.runtime.compiled import Compiled  # It loads LLVM.

        facts = [tensor.fact for tensor in self.graph.inputs]
        for position in self._varying:
            value, dtype = values[position], facts[position].dtype
            handle = value.handle_data if dtype is dtypes.resource else facts[position].handle
            facts[position] = Fact(value.shape, dtype, handle=handle)
        # Variables that the graph captured eagerly are known to differ from one another.
        passed = [
            *self.graph.arguments,
            *(t for t in self.graph.captures if type(t) is not EagerTensor),
        ]
        may_alias = any(tensor.dtype is dtypes.resource for tensor in passed)
        defer = None
        if self._depth < _DEFERRAL_DEPTH:
            defer = functools.partial(
                GraphFunction, compile_at_once=self.compile_at_once, depth=self._depth + 1
            )
        with context.scoped(substitutes=()):
            try:
                graph = simplify(self._simplified, facts) if self._varying else self._simplified
            except (ValueError, TypeError, errors.OpError):
                return None
            self._has_code = True
            return Compiled(graph, self._arenas, may_alias, defer)


def _shape_key(value: Any) -> Any:
    handle: HandleData | None = getattr(value, "handle_data", None)
    return value.shape if handle is None else handle
