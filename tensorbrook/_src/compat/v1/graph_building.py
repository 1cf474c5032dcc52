"""Adding named nodes to a tf.Graph, and naming them under a scope."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.core.op import Op
from tensorbrook._src.graph.default import dataflow_graph, default_graph
from tensorbrook._src.graph.graph import Graph, Node


def scoped_name(name: str, scope: str | None) -> str:
    """What a node or tensor is called once it is imported under `scope`."""
    return f"{scope.rstrip('/')}/{name}" if scope and name else name


def unscoped_name(name: str, scope: str | None) -> str:
    return name.removeprefix(scope.rstrip("/") + "/") if scope else name


def holding_graph() -> Graph | None:
    """The graph that a new variable is a node of. A wrapped function's variables are eager."""
    graph = dataflow_graph()
    return None if graph is None or graph.building_function else graph


def require_graph(user: str) -> Graph:
    if (graph := holding_graph()) is None:
        raise RuntimeError(f"{user} needs a tf.Graph, and cannot be used when executing eagerly.")
    return graph


@contextlib.contextmanager
def lifted_to(graph: Graph, scope: str) -> Iterator[str]:
    """Builds in `graph` itself, free of enclosing branches, loops and control dependencies."""
    with graph.as_default(), graph.control_dependencies(None), graph.name_scope(scope) as entered:
        yield entered


def add_operation(op: Op, *inputs: Any, name: str, **attrs: Any) -> Node:
    """Applies an op in the current graph, and gives its node a name in the current scope."""
    graph = default_graph()
    op.many(*inputs, **attrs)
    node = graph.nodes[-1]
    graph.rename(node, name[:-1] if name.endswith("/") else graph.unique_name(name))
    return node
