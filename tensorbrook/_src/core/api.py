"""The decorator on every public function that takes tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tensorbrook._src.core import nest
from tensorbrook._src.core.context import local

F = TypeVar("F", bound=Callable[..., Any])

# By public function: the classes that it has another implementation for.
_overrides: dict[Callable[..., Any], list[tuple[Any, Callable[..., Any]]]] = {}
# Each takes a function, and the `args` and `kwargs` that it failed on. NotImplemented declines.
last_resorts: list[Callable[..., Any]] = []
CONVERSION_ERRORS = (TypeError, ValueError, AttributeError)


def api(function: F) -> F:
    """Gives a function TensorFlow's handling of `name`, and of sparse and ragged arguments.

    The function itself ignores `name`: while tracing, its nodes are named here. Dense tensors pay
    nothing for overrides, which are looked for only once converting an argument has failed.
    """
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
    own_name = function.__name__
    name_position = parameters.index("name") if "name" in parameters else len(parameters) + 1000

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        try:
            handler: Any = local.state.handler
            if handler is not None and hasattr(handler, "call_named"):
                name = args[name_position] if len(args) > name_position else kwargs.get("name")
                if name:
                    return handler.call_named(name, lambda: function(*args, **kwargs))
                if not handler.keeps_program_order:
                    return handler.call_unnamed(own_name, lambda: function(*args, **kwargs))
            # Python makes a plain call at half the cost of one that unpacks.
            if len(args) == 1 and not kwargs:
                return function(args[0])
            return function(*args, **kwargs)
        except CONVERSION_ERRORS:
            override = _find_override(public, [*args, *kwargs.values()])
            if override is None:
                for resort in last_resorts:
                    if (result := resort(public, args, kwargs)) is not NotImplemented:
                        return result
                raise
        return override(*args, **kwargs)

    return cast(F, public)


def _find_override(public: Callable[..., Any], arguments: list[Any]) -> Callable[..., Any] | None:
    leaves = nest.flatten(arguments)
    for leaf in leaves:
        # The overrides for a class are loaded only when one of its instances needs them.
        if load := getattr(type(leaf), "_load_overrides", None):
            load()
    for kind, override in _overrides.get(public, ()):
        if any(isinstance(leaf, kind) for leaf in leaves):
            return override
    return None


def overrides(public: Callable[..., Any], kind: Any) -> Callable[[F], F]:
    """Registers what a public function does when an argument is an instance of `kind`."""

    def register(function: F) -> F:
        _overrides.setdefault(public, []).append((kind, function))
        return function

    return register
