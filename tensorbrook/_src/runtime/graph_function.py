"""A graph that can be run."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.graph.replay import nodes_needed
from tensorbrook._src.runtime.interpreter import Interpreter, is_computed, node_task


class GraphFunction:
    """Runs a finished graph on arrays: one for each argument, then one for each capture."""

    def __init__(self, graph: Graph, compile_at_once: bool = False) -> None:
        self.graph = graph
        self.compile_at_once = compile_at_once

    @functools.cached_property
    def _interpreter(self) -> Interpreter:
        graph = self.graph
        nodes = nodes_needed(graph, graph.outputs, effects=True)
        tasks = [node_task(node) for node in nodes if is_computed(node, graph)]
        return Interpreter(tasks, graph.inputs, graph.outputs)

    def run(self, values: Sequence[Any]) -> list[Any]:
        return self._interpreter.run(values)
