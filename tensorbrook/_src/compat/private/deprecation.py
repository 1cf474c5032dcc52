"""Stands in for `tensorflow.python.util.deprecation`, with which packages mark their own API."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tensorbrook._src.compat.private.decorators import make_decorator

Decorator = Callable[[Any], Any]

_silenced = contextvars.ContextVar("deprecations_silenced", default=False)


@contextlib.contextmanager
def silence() -> Iterator[None]:
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


def _warning(instructions: str, offenders: Callable[[Mapping[str, Any]], list[str]]) -> Decorator:
    """Warns of the calls in whose arguments `offenders` finds something."""

    def decorate(target: Any) -> Any:
        if isinstance(target, type):
            target.__init__ = decorate(target.__init__)  # type: ignore[misc]
            return target
        signature = functools.cache(lambda: inspect.signature(target))

        def warn_and_call(*args: Any, **kwargs: Any) -> Any:
            if not _silenced.get():
                positional = dict(zip(signature().parameters, args, strict=False))
                for what in offenders(positional | kwargs):
                    message = f"{target.__qualname__}{what} is deprecated. {instructions}"
                    warnings.warn(message, DeprecationWarning, stacklevel=2)
            return target(*args, **kwargs)

        return make_decorator(target, warn_and_call)

    return decorate


def deprecated(date: str | None, instructions: str, warn_once: bool = True) -> Decorator:
    return _warning(instructions, lambda given: [""])


def deprecated_args(
    date: str | None, instructions: str, *names: Any, warn_once: bool = True
) -> Decorator:
    """A name may be paired with the one value that is still welcome."""
    never = object()
    welcome: dict[str, Any] = dict(
        name if isinstance(name, tuple) else (name, never) for name in names
    )
    return _warning(
        instructions,
        lambda given: [
            f"({name}=...)"
            for name, value in welcome.items()
            if given.get(name, value) is not value
        ],
    )


def deprecated_arg_values(
    date: str | None, instructions: str, warn_once: bool = True, **values: Any
) -> Decorator:
    def offenders(given: Mapping[str, Any]) -> list[str]:
        pairs = ((name, given[name], value) for name, value in values.items() if name in given)
        return [f"({name}={b!r})" for name, a, b in pairs if type(a) is type(b) and a == b]

    return _warning(instructions, offenders)


def deprecated_alias(
    deprecated_name: str, name: str, func_or_class: Any, warn_once: bool = True
) -> Any:
    if isinstance(func_or_class, type):
        func_or_class = type(func_or_class.__name__, (func_or_class,), {})
    return deprecated(None, f"Use {name} in place of {deprecated_name}.")(func_or_class)


def deprecated_endpoints(*names: str) -> Decorator:
    def mark(target: Any) -> Any:
        target._tf_deprecated_api_names = names
        return target

    return mark


def deprecated_argument_lookup(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    if old_value is not None and new_value is not None:
        raise ValueError(f"Give only one of `{new_name}` and `{old_name}`.")
    return new_value if old_value is None else old_value
