"""The variable that counts a graph's training steps."""

from __future__ import annotations

import contextlib
from typing import Any

from tensorbrook._src.compat.v1.collections import GraphKeys, collecting_graph
from tensorbrook._src.compat.v1.initializers import Zeros
from tensorbrook._src.compat.v1.variable_scope import get_variable
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import is_tensor_like
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.state.creation import VariableAggregation


def assert_global_step(global_step_tensor: Any) -> None:
    """Raises TypeError unless this is an integer scalar."""
    step = global_step_tensor
    if not (is_tensor_like(step) and step.dtype.is_integer and step.shape.is_compatible_with([])):
        raise TypeError(f"The global step must be an integer scalar, not {step!r}.")


def get_global_step(graph: Graph | None = None) -> Any:
    """What the collection "global_step" holds, or else the tensor of that name, or else None."""
    graph = graph or collecting_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if not found and graph.has_operation("global_step"):
        named = graph.get_collection(GraphKeys.GLOBAL_VARIABLES, "global_step:0$")
        found = named or [graph.get_tensor_by_name("global_step:0")]
    if len(found) != 1:
        return None
    assert_global_step(found[0])
    return found[0]


def create_global_step(graph: Graph | None = None) -> Any:
    """A new global step, which starts at zero."""
    if get_global_step(graph) is not None:
        raise ValueError("The graph already has a global step.")
    with contextlib.nullcontext() if graph is None else graph.as_default():
        step = get_variable(
            GraphKeys.GLOBAL_STEP,
            [],
            dtypes.int64,
            Zeros(),
            trainable=False,
            aggregation=VariableAggregation.ONLY_FIRST_REPLICA,
        )
        collecting_graph().add_to_collection(GraphKeys.GLOBAL_STEP, step)
    return step


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    """The global step, which is made if there is none."""
    found = get_global_step(graph)
    return create_global_step(graph) if found is None else found


def global_step(sess: Any, global_step_tensor: Any) -> int:
    """The global step's value in a session."""
    is_eager = sess is None and current_graph() is None
    return int(global_step_tensor if is_eager else sess.run(global_step_tensor))
