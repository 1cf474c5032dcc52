"""Building graphs as TensorFlow 1 does: the default graph, and placeholders."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import context, dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.devices import asynchrony, configuration
from tensorbrook._src.graph import default
from tensorbrook._src.graph.graph import Graph, current_graph


def get_default_graph() -> Graph:
    """The graph that new ops go to, once eager execution is off or inside `as_default`."""
    return default.default_graph()


def _set_outermost(graph: Graph | None) -> None:
    """Changes where ops go outside any `as_default`: in this thread, and in those to come."""
    state = context.local.state
    if state.handler is context.ThreadState.first_handler:
        state.handler = graph
    context.ThreadState.first_handler = graph


def reset_default_graph() -> None:
    """Starts the default graph afresh."""
    if current_graph() not in (None, default.global_graph()):
        raise AssertionError("Do not reset the default graph inside an `as_default` or a Session.")
    default.replace_global_graph()
    if context.ThreadState.first_handler is not None:
        _set_outermost(default.global_graph())


def disable_eager_execution() -> None:
    """Makes ops build the default graph, for a Session to run."""
    _set_outermost(default.global_graph())


def enable_eager_execution(
    config: Any = None, device_policy: Any = None, execution_mode: Any = None
) -> None:
    """Makes ops run at once again. A policy and a mode are given by TensorFlow's numbers."""
    policies = {0: "explicit", 1: "warn", 2: "silent", 3: "silent_for_int32"}
    if device_policy not in (None, *policies) or execution_mode not in (None, 0, 1):
        raise ValueError(
            f"`device_policy` is None or 0 to 3, and `execution_mode` None, 0 or 1 (asynchronous), "
            f"unlike {device_policy!r} and {execution_mode!r}."
        )
    if device_policy is not None:
        configuration.set_device_policy(policies[device_policy])
    if execution_mode is not None:
        asynchrony.set_synchronous_execution(not execution_mode)
    _set_outermost(None)


def executing_eagerly_outside_functions() -> bool:
    """Whether ops would run at once, but for the functions that are being traced."""
    graph = current_graph()
    while graph is not None and graph.building_function:
        graph = graph.outer
    return graph is None


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor whose value each run must feed."""
    graph = current_graph()
    if graph is None:
        raise RuntimeError(
            "A placeholder needs a graph: call tf.compat.v1.disable_eager_execution() first, or "
            "build inside `with tf.Graph().as_default()`."
        )
    fact = Fact(_dims(shape), dtypes.as_dtype(dtype))
    attrs = {"dtype": fact.dtype, "shape": fact.shape}
    return graph.add_node(ops.Placeholder, (), attrs, [fact], name).outputs[0]


def _dims(shape: Any) -> shapes.Shape:
    if isinstance(shape, list | tuple):
        shape = [None if isinstance(size, int) and size == -1 else size for size in shape]
    return shapes.as_dims(shape)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A tensor that has the value of `input` unless a run feeds it."""
    graph = current_graph()
    if graph is None:
        return ops.PlaceholderWithDefault(input, shape=_dims(shape))
    op = ops.PlaceholderWithDefault
    with graph.name_scope(name or op.name) as scope:
        value = graph.capture(convert(input))
    attrs = {"dtype": value.dtype, "shape": _dims(shape)}
    # Added directly, so that nothing takes the default for its value.
    return graph.add_node(op, [value], attrs, op.infer([value.fact], attrs), scope).outputs[0]


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """A sparse tensor that each run must feed, with a SparseTensorValue or three arrays."""
    dims = _dims(shape.tolist() if isinstance(shape, np.ndarray) else shape)
    rank = None if dims is None else len(dims)
    values, indices, size = (name and f"{name}/{part}" for part in ("values", "indices", "shape"))
    if shapes.is_static(dims):
        dense_shape = placeholder_with_default(np.array(dims, np.int64), [rank], size)
    else:
        dense_shape = placeholder(dtypes.int64, [rank], size)
    dense_shape._fact.partial = dims
    value_tensor = placeholder(dtype, [None], values)
    return SparseTensor(placeholder(dtypes.int64, [None, rank], indices), value_tensor, dense_shape)
