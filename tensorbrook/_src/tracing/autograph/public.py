"""tf.autograph."""

from __future__ import annotations

import ast
import functools
import logging
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from tensorbrook._src.graph.graph import current_graph, unconverted
from tensorbrook._src.tracing.autograph.conversion import EXEMPT, LOGGER, Converter, converted_tree
from tensorbrook._src.tracing.autograph.source import Unconvertible

_UNSET = object()


class ConversionError(Exception):
    """AutoGraph cannot convert what it was given."""


def _tree_of(entity: Any) -> ast.FunctionDef:
    function = getattr(entity, "__func__", entity)
    if not isinstance(function, FunctionType):
        raise ConversionError(
            f"Only functions and methods can be converted, not {entity!r}. "
            "For a tf.function, pass its `python_function`."
        )
    try:
        return converted_tree(function)
    except Unconvertible as error:
        raise ConversionError(f"Cannot convert {function.__qualname__}: {error}.") from None


def to_graph(
    entity: Any, recursive: bool = True, experimental_optional_features: Any = None
) -> Callable[..., Any]:
    """A version of a function whose control flow can depend on tensors while it is traced."""
    _tree_of(entity)
    return Converter(experimental_optional_features, recursive).convert(entity)  # type: ignore[no-any-return]


def to_code(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> str:
    """The source code of what `to_graph` gives. The options apply only when that code runs."""
    Converter(experimental_optional_features, recursive)
    return ast.unparse(_tree_of(entity)) + "\n"


def do_not_convert(func: Any = None) -> Any:
    """A decorator that keeps AutoGraph away from a function and from all that it calls."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def exempt(*args: Any, **kwargs: Any) -> Any:
        graph = current_graph()
        if graph is None:
            return func(*args, **kwargs)
        before, graph.convert_callable = graph.convert_callable, unconverted
        try:
            return func(*args, **kwargs)
        finally:
            graph.convert_callable = before

    # Other decorators copy attributes to their own wrappers, so the mark names this one.
    setattr(exempt, EXEMPT, exempt.__code__)  # type: ignore[attr-defined]
    return exempt


def set_loop_options(
    parallel_iterations: Any = _UNSET,
    swap_memory: Any = _UNSET,
    maximum_iterations: Any = _UNSET,
    shape_invariants: Any = _UNSET,
) -> None:
    """As the first statement of a loop on tensors, passes options as `tf.while_loop` takes them.

    `shape_invariants` is a list of (variable, shape) pairs. AutoGraph reads the call from the
    source; in a loop that Python runs, it has no effect.
    """


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """At level 1 and above, logs each function that is converted; at 2, also its new code."""
    LOGGER.setLevel(logging.WARNING if level < 1 else logging.INFO if level == 1 else logging.DEBUG)
    streams = [sys.stderr, sys.stdout] if alsologtostdout else [sys.stderr]
    LOGGER.handlers = [logging.StreamHandler(stream) for stream in streams]


def trace(*args: Any) -> None:
    """Prints its arguments while a function is traced, and not when it runs."""
    print(*args)
