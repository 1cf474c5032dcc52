"""Stands in for `tensorflow.python.util.dispatch`.

A package's dispatchers get the calls whose arguments a function could not convert. That is how
Keras 2 turns `tf.exp(x)` on one of its symbolic tensors into a layer.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.private.decorators import make_decorator
from tensorbrook._src.core import api

Function = Callable[..., Any]

_by_function: dict[Function, list[OpDispatcher]] = {}
_global: list[GlobalOpDispatcher] = []


class OpDispatcher:
    NOT_SUPPORTED = NotImplemented

    def handle(self, args: Any, kwargs: Any) -> Any:
        return self.NOT_SUPPORTED

    def register(self, op: Function) -> None:
        _by_function.setdefault(op, []).append(self)


class GlobalOpDispatcher:
    NOT_SUPPORTED = NotImplemented

    def handle(self, op: Function, args: Any, kwargs: Any) -> Any:
        return self.NOT_SUPPORTED

    def register(self) -> None:
        _global.append(self)


def dispatch(op: Function, args: Any, kwargs: Any) -> Any:
    """The result of the first dispatcher that takes the call, or else NotImplemented."""
    for own in _by_function.get(op, ()):
        if (result := own.handle(args, kwargs)) is not NotImplemented:
            return result
    for shared in _global:
        if (result := shared.handle(op, args, kwargs)) is not NotImplemented:
            return result
    return NotImplemented


api.last_resorts.append(dispatch)


def add_dispatch_support(target: Function) -> Function:
    def dispatching(*args: Any, **kwargs: Any) -> Any:
        try:
            return target(*args, **kwargs)
        except api.CONVERSION_ERRORS:
            if (result := dispatch(dispatching, args, kwargs)) is NotImplemented:
                raise
            return result

    return make_decorator(target, dispatching)  # type: ignore[no-any-return]


def dispatch_for_types(op: Function, *types: type) -> Callable[[Function], Function]:
    """A decorator for what `op` does if one of its arguments is of these types."""
    return api.overrides(op, types)
