"""The class of `tf.function`s, and AutoGraph for the functions that a library calls back."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.private.decorators import make_decorator
from tensorbrook._src.graph.graph import current_graph, unconverted
from tensorbrook._src.tracing.autograph.conversion import DEFAULT_CONVERTER
from tensorbrook._src.tracing.function import function
from tensorbrook._src.tracing.types import PolymorphicFunction


class Function(abc.ABC):  # noqa: B024
    """Makes a `tf.function`, and has them all as its instances, methods included."""

    def __new__(cls, python_function: Callable[..., Any], name: str, **options: Any) -> Any:
        made = function(python_function, **options)
        made._name = name
        return made

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return issubclass(other, PolymorphicFunction)


def control_status_ctx() -> Callable[[Any], Any]:
    """How the graph that is being traced converts functions, for `tf_convert`."""
    graph = current_graph()
    return unconverted if graph is None else graph.convert_callable


def tf_convert(
    f: Callable[..., Any],
    ctx: Callable[[Any], Any],
    convert_by_default: bool = True,
    user_requested: bool = False,
) -> Any:
    """`f`, which AutoGraph converts whenever it is called while tracing."""
    convert = DEFAULT_CONVERTER.convert if ctx is unconverted and convert_by_default else ctx

    def converting(*args: Any, **kwargs: Any) -> Any:
        return (f if current_graph() is None else convert(f))(*args, **kwargs)

    return make_decorator(f, converting)
