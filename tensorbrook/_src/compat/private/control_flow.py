"""What TensorFlow's private modules of control flow have besides public names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core.registry import ops
from tensorbrook._src.library.flow.vectorize import vectorized_map

ENABLE_CONTROL_FLOW_V2 = True


def get_enclosing_xla_context() -> None:
    """There is none: a compiled function may hold any op, so none has to be avoided."""


def GraphOrParentsInXlaContext(graph: Any) -> bool:
    return False


def pfor(loop_fn: Callable[[Any], Any], iters: Any, fallback_to_while_loop: bool = True) -> Any:
    return vectorized_map(loop_fn, ops.Range(0, iters, 1), fallback_to_while_loop)
