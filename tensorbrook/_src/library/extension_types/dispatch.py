"""Users' own versions of public functions, for arguments of their own types.

Like those for ragged tensors, they are looked for once converting an argument has failed.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tensorbrook._src.core import nest
from tensorbrook._src.core.api import last_resorts
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.library import elementwise_functions
from tensorbrook._src.library.extension_types.fields import UNIONS

Function = Callable[..., Any]


class _Handler(NamedTuple):
    target: Function
    types: Mapping[str, Any]
    call: Callable[[inspect.BoundArguments], Any]


# By public function, the newest first.
_handlers: dict[Function, list[_Handler]] = {}


def _is_a(value: Any, kind: Any) -> bool:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in UNIONS:
        return any(_is_a(value, option) for option in arguments)
    if origin is list:
        return isinstance(value, list | tuple) and all(_is_a(x, arguments[0]) for x in value)
    return isinstance(value, kind or type(None))


def _dispatch(public: Function, args: Any, kwargs: Any) -> Any:
    leaves = nest.flatten([args, list(kwargs.values())]) if public in _handlers else ()
    if any(isinstance(leaf, CompositeTensor) for leaf in leaves):
        bound = inspect.signature(public).bind(*args, **kwargs)
        bound.arguments.pop("name", None)
        for _, types, call in _handlers[public]:
            if all(_is_a(bound.arguments.get(key), kind) for key, kind in types.items()):
                return call(bound)
    return NotImplemented


last_resorts.append(_dispatch)


def dispatch_for_api(api: Function, *signatures: Mapping[Any, Any]) -> Function:
    """Decorates what `api` does for the types that are annotated, or given by parameter."""
    if not hasattr(api, "__wrapped__"):
        raise ValueError(f"{api!r} does not support dispatch.")
    names = list(inspect.signature(api).parameters)

    def register(target: Function) -> Function:
        hints = {key: x for key, x in typing.get_type_hints(target).items() if key != "return"}
        if not signatures and not hints:
            raise ValueError("Annotate the function's parameters, or pass `signatures`.")
        for signature in signatures or [hints]:
            types = {names[k] if isinstance(k, int) else k: x for k, x in signature.items()}
            if unknown := types.keys() - names:
                raise ValueError(f"{api.__name__} has no parameters {sorted(unknown)}.")
            handler = _Handler(target, types, lambda bound: target(*bound.args, **bound.kwargs))
            _handlers.setdefault(api, []).insert(0, handler)
        return target

    return register


def _elementwise_handler(public: Function, target: Function, kinds: tuple[Any, ...]) -> _Handler:
    types = dict(zip(inspect.signature(public).parameters, kinds, strict=False))

    def call(bound: inspect.BoundArguments) -> Any:
        options = {key: value for key, value in bound.arguments.items() if key not in types}
        operands = [bound.arguments[key] for key in types]
        return target(lambda *values: public(*values, **options), *operands)

    return _Handler(target, types, call)


def _for_each(functions: Iterable[Function], *kinds: Any) -> Function:
    def register(target: Function) -> Function:
        for public in functions:
            _handlers.setdefault(public, []).insert(0, _elementwise_handler(public, target, kinds))
        return target

    return register


def dispatch_for_unary_elementwise_apis(x_type: Any) -> Function:
    """Decorates a function of `(api_func, x)`, which serves each elementwise function of `x`."""
    return _for_each(elementwise_functions.UNARY, x_type)


def dispatch_for_binary_elementwise_apis(x_type: Any, y_type: Any) -> Function:
    """Decorates a function of `(api_func, x, y)`, which serves each elementwise function of two."""
    return _for_each(elementwise_functions.BINARY, x_type, y_type)


def dispatch_for_binary_elementwise_assert_apis(x_type: Any, y_type: Any) -> Function:
    """Decorates a function of `(assert_func, x, y)`, which serves each comparing assertion."""
    return _for_each(elementwise_functions.COMPARING_ASSERTIONS, x_type, y_type)


def unregister_dispatch_for(dispatch_target: Function) -> None:
    """Takes back all that a function was registered for."""
    if not any(each.target is dispatch_target for found in _handlers.values() for each in found):
        raise ValueError(f"{dispatch_target!r} was not registered for dispatch.")
    for found in _handlers.values():
        found[:] = [each for each in found if each.target is not dispatch_target]
