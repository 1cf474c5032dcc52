"""Assumptions that rewrites make in a loop's body, and that its counters must then bear out."""

from __future__ import annotations

import functools
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.graph.replay import evaluate_now
from tensorbrook._src.passes.driver import RewritingGraph


class StepGraph(RewritingGraph):
    """A loop's body while it is traced. Its `first_arguments` are those that start as constants."""

    @functools.cached_property
    def claims(self) -> list[Tensor]:
        return []


def claim(condition: Tensor) -> bool:
    """Whether a rewrite may assume it. The loop is then converted only if it holds at each step."""
    graph, known = current_graph(), static_value(condition)
    if known is None and isinstance(graph, StepGraph):
        graph.claims.append(condition)
        return True
    return bool(known)


def at_first_step(tensor: Tensor) -> Any:
    """The value of a tensor of a loop's body in the first step; None if that is not known."""
    if not isinstance(current_graph(), StepGraph):
        return None
    try:
        return static_value(evaluate_now(tensor))
    except (ValueError, errors.OpError):
        return None
