"""What the ops of a traced function are turned into: by default, a graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core.plugins import PluginError, Registry
from tensorbrook._src.tracing.concrete import ConcreteFunction
from tensorbrook._src.tracing.cost import CostEngine
from tensorbrook._src.tracing.engine import TracingEngine, show
from tensorbrook._src.tracing.function import Function

ENGINES: Registry[Callable[[], TracingEngine]] = Registry(
    "tracing engine",
    {"graph": TracingEngine, "cost": CostEngine},
)


def register_tracing_engine(name: str, factory: Callable[[], TracingEngine]) -> None:
    """Makes `trace(..., engine=name)` use a new engine from `factory`, such as a subclass."""
    if not callable(factory):
        raise PluginError(f"The tracing engine {name!r} must be a class, not {factory!r}")
    ENGINES.add(name, factory)


def trace(function: Callable[..., Any], /, *args: Any, engine: str = "graph", **kwargs: Any) -> Any:
    """Traces a function without running it, and returns what an engine makes of that.

    Specs may stand for tensors. "graph" gives the concrete function, and "cost" a `Cost`.
    """
    factory = ENGINES.get(engine)
    if factory is None:
        raise ValueError(f"There is no tracing engine {engine!r}, only {sorted(ENGINES.all())}.")
    if isinstance(function, ConcreteFunction):
        if args or kwargs:
            raise TypeError("A concrete function has been traced, so it takes no arguments here.")
        concrete = function
    else:
        traceable: Any = function
        if not hasattr(function, "get_concrete_function"):
            traceable = Function(function)
        concrete = traceable.get_concrete_function(*args, **kwargs)
    instance = factory()
    return instance.finish(concrete, show(concrete.graph, instance))
