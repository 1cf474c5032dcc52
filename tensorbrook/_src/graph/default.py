"""The graph that TensorFlow 1 programs build when they name none."""

from __future__ import annotations

from tensorbrook._src.graph.graph import Graph, current_graph

_global = Graph()


def global_graph() -> Graph:
    return _global


def default_graph() -> Graph:
    """The graph that is being built, or else the process's own."""
    return current_graph() or _global


def replace_global_graph() -> None:
    """Empties the process's graph, for all threads. Its old nodes go to a graph of their own."""
    global _global
    _global = Graph()
