"""tf.CriticalSection."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import context, nest
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.graph.replay import replay
from tensorbrook._src.library.python_functions import call_python
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing.concrete import result_builder
from tensorbrook._src.tracing.function import Function

_shared: dict[str, tuple[threading.Lock, threading.local]] = {}


class CriticalSection:
    """A lock under which functions run one at a time, eagerly or from graphs."""

    def __init__(
        self,
        name: str | None = None,
        shared_name: str | None = None,
        critical_section_def: Any = None,
        import_scope: Any = None,
    ) -> None:
        if critical_section_def is not None or import_scope is not None:
            raise ValueError("`critical_section_def` and `import_scope` are not supported.")
        self.name = name or "CriticalSection"
        own = threading.Lock(), threading.local()
        self._lock, self._thread = _shared.setdefault(shared_name, own) if shared_name else own

    def execute(
        self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: str | None = None
    ) -> Any:
        """What `fn()` returns, computed while no other function of this section runs."""
        if getattr(self._thread, "is_inside", False):
            raise ValueError(f"{self.name} was entered from inside itself, which would deadlock.")
        self._thread.is_inside = True
        try:
            if current_graph() is not None:
                return self._trace(fn)
            with self._lock:
                return nest.map_structure(_snapshot, fn())
        finally:
            self._thread.is_inside = False

    def _trace(self, fn: Callable[[], Any]) -> Any:
        concrete = Function(fn).get_concrete_function()
        graph = concrete.graph

        def run(captures: list[Tensor]) -> list[Tensor]:
            with self._lock:
                return replay(graph, captures)

        for variable in graph.variables.values():
            context.variable_accessed(variable)
        outputs = call_python(
            ops.EagerPyFunc, run, graph.captures, [t.dtype for t in graph.outputs]
        )
        for output, inside in zip(outputs, graph.outputs, strict=True):
            output.set_shape(inside.shape)
        return result_builder(concrete.structured_outputs)(outputs)


def _snapshot(value: Any) -> Any:
    return value.read_value() if isinstance(value, Variable) else value
