"""Where ops go and in what order they run: scopes and grouping."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.core import context, nest
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.graph.graph import Node, current_graph
from tensorbrook._src.state.name_scope import current_scope, name_scope

_lifted = contextvars.ContextVar("lifted_out_of_function", default=False)


def executing_eagerly() -> bool:
    """Whether ops run at once, and are not added to a graph."""
    return current_graph() is None


def inside_function() -> bool:
    """Whether a tf.function is being traced, even if `init_scope` has stepped out of it."""
    graph = current_graph()
    return _lifted.get() or (graph is not None and graph.building_function)


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """Runs its block outside every function that is being traced, and unseen by tapes."""
    scope, graph = current_scope(), current_graph()
    token = _lifted.set(inside_function())
    handler = context.local.state.handler if graph is None else None
    while graph is not None and graph.building_function:
        graph = graph.outer
    try:
        with context.scoped(handler=graph or handler, recorders=()), name_scope(scope):
            yield
    finally:
        _lifted.reset(token)


def control_dependencies(control_inputs: Any) -> contextlib.AbstractContextManager[None]:
    """Its block runs after `control_inputs`. In a tf.function, effects keep their order anyway."""
    if (graph := current_graph()) is not None:
        return graph.control_dependencies(control_inputs)
    for item in filter(callable, control_inputs or ()):
        item()
    return contextlib.nullcontext()


def no_op(name: str | None = None) -> Node | None:
    """An operation that does nothing; None when executing eagerly."""
    graph = current_graph()
    return None if graph is None else graph.add_node(ops.NoOp, (), {}, (), name)


def group(*inputs: Any, **kwargs: Any) -> Node | None:
    """An operation that runs after all of `inputs`; None when executing eagerly."""
    name = kwargs.pop("name", None)
    if kwargs:
        raise ValueError(f"Unknown keyword arguments: {', '.join(kwargs)}.")
    if (graph := current_graph()) is None:
        return None
    with graph.control_dependencies(nest.flatten(inputs)):
        return no_op(name or "group_deps")


def tuple(tensors: Any, control_inputs: Any = None, name: str | None = None) -> Any:
    """`tensors`, once all of them and `control_inputs` have been computed."""
    if current_graph() is None:
        return tensors
    if all(item is None for item in tensors) and not control_inputs:
        raise ValueError("`tensors` must hold at least one tensor.")
    kept = (Node, CompositeTensor, type(None))
    items = [item if isinstance(item, kept) else convert(item) for item in tensors]
    with name_scope(name or "tuple"), control_dependencies([group(items, control_inputs)]):
        return nest.map_structure(_after_the_gate, items, expand_composites=True)


def _after_the_gate(item: Any) -> Any:
    if item is None:
        return None
    return group(item) if isinstance(item, Node) else ops.Identity(item)
