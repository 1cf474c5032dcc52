"""The namespaces of `tf.__internal__`."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from tensorbrook._src.compat.keras.eager_context import eager_mode
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.distribute.default import get_replica_context, get_strategy
from tensorbrook._src.distribute.strategy import Strategy
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.library.flow.branches import cond
from tensorbrook._src.state import trackable

# Keras finds the shapes of a layer's results by tracing it into a graph that never runs.
FuncGraph = Graph


class _TensorBase:
    """A base for Keras's variables, which act as tensors through `__tf_tensor__`."""

    is_tensor_like = True


def _smart_cond(
    pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None
) -> Any:
    """`tf.cond`, but only one branch is traced if the predicate is already known."""
    known = static_value(pred) if isinstance(pred, Tensor) else pred
    if known is None or hasattr(known, "__tf_tensor__"):
        return cond(pred, true_fn, false_fn, name)
    return true_fn() if known else false_fn()


def _supports_no_merge_call() -> bool:
    return not get_strategy().extended._use_merge_call()


def _maybe_merge_call(fn: Callable[..., Any], strategy: Strategy, *args: Any, **kwargs: Any) -> Any:
    replica = get_replica_context()
    if replica is None or _supports_no_merge_call():
        return fn(strategy, *args, **kwargs)
    return replica.merge_call(fn, args, kwargs)


distribute = SimpleNamespace(
    interim=SimpleNamespace(maybe_merge_call=_maybe_merge_call),
    strategy_supports_no_merge_call=_supports_no_merge_call,
)
eager_context = SimpleNamespace(eager_mode=eager_mode)
smart_cond = SimpleNamespace(smart_cond=_smart_cond)
tf2 = SimpleNamespace(enabled=lambda: True)
tracking = SimpleNamespace(
    AutoTrackable=trackable.AutoTrackable,
    Trackable=trackable.Trackable,
    no_automatic_dependency_tracking=trackable.no_automatic_dependency_tracking,
)
types = SimpleNamespace(Tensor=_TensorBase)
