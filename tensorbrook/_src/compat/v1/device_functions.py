"""Choosing each operation's device with a function. A session only keeps the choice."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.compat.v1.graph_building import require_graph
from tensorbrook._src.devices import placement
from tensorbrook._src.graph.graph import Node


@contextlib.contextmanager
def _placed_by(choose: Callable[[Node], Any]) -> Iterator[None]:
    graph = require_graph("A function that chooses devices")
    first = len(graph.nodes)
    yield
    for node in graph.nodes[first:]:
        node.device = placement.as_spec(choose(node) or "").to_string()


def device(device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
    """`tf.device`. In a graph it also takes a function, which is asked when the block ends."""
    if callable(device_name_or_function):
        return _placed_by(device_name_or_function)
    return placement.device(device_name_or_function)
