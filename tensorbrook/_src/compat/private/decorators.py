"""Stands in for `tf_decorator` and `tf_inspect`: decorators that inspection can see through."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

_inspect = inspect


class TFDecorator:
    """A wrapper that calls `target`. Subclasses add to that."""

    def __init__(
        self,
        decorator_name: str | None,
        target: Any,
        decorator_doc: str = "",
        decorator_argspec: Any = None,
    ) -> None:
        functools.update_wrapper(self, target, updated=())
        self.decorator_name, self.decorator_doc = decorator_name, decorator_doc
        self.decorated_target, self.decorator_argspec = target, decorator_argspec

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.decorated_target(*args, **kwargs)


def _signature(spec: inspect.FullArgSpec) -> inspect.Signature:
    new = inspect.Parameter
    defaults = dict(zip(spec.args[::-1], (spec.defaults or ())[::-1], strict=False))
    defaults |= spec.kwonlydefaults or {}
    kinds: list[tuple[Any, Any]] = [
        (new.POSITIONAL_OR_KEYWORD, spec.args),
        (new.VAR_POSITIONAL, [spec.varargs]),
        (new.KEYWORD_ONLY, spec.kwonlyargs or ()),
        (new.VAR_KEYWORD, [spec.varkw]),
    ]
    return inspect.Signature(
        [
            new(name, kind, default=defaults.get(name, new.empty))
            for kind, names in kinds
            for name in names
            if name is not None
        ]
    )


def make_decorator(
    target: Any,
    decorator_func: Any,
    decorator_name: str | None = None,
    decorator_doc: str = "",
    decorator_argspec: Any = None,
) -> Any:
    """Makes `decorator_func` look like `target`, or as if it had the arguments that are given."""
    functools.update_wrapper(decorator_func, target, updated=())
    decorator_func._tf_decorator = TFDecorator(
        decorator_name, target, decorator_doc, decorator_argspec
    )
    if decorator_argspec is not None:
        if ismethod(target):  # Such a spec lists `self`.
            decorator_argspec = decorator_argspec._replace(args=decorator_argspec.args[1:])
        decorator_func.__signature__ = _signature(decorator_argspec)
    return decorator_func


def _outermost(wrapper: Any) -> TFDecorator | None:
    if isinstance(wrapper, TFDecorator):
        return wrapper
    marked = getattr(wrapper, "_tf_decorator", None)
    if isinstance(marked, TFDecorator):
        return marked
    # Our own decorators are those of functools.
    maker = getattr(wrapper, "__globals__", {}).get("__name__", type(wrapper).__module__)
    if maker.startswith("tensorbrook.") and hasattr(wrapper, "__wrapped__"):
        return TFDecorator(maker, getattr(wrapper, "python_function", wrapper.__wrapped__))
    return None


def unwrap(maybe_tf_decorator: Any) -> tuple[list[TFDecorator], Any]:
    """The decorators around a function, outermost first, and the function."""
    decorators, target = [], maybe_tf_decorator
    while (decorator := _outermost(target)) is not None:
        decorators.append(decorator)
        target = decorator.decorated_target
    return decorators, target


def getfullargspec(obj: Any) -> inspect.FullArgSpec:
    decorators, target = unwrap(obj)
    declared = (each.decorator_argspec for each in decorators if each.decorator_argspec)
    spec: inspect.FullArgSpec = next(declared, None) or inspect.getfullargspec(target)
    # Libraries require their versions of a function to have its spec, which had no annotations.
    is_ours = str(getattr(target, "__module__", "")).startswith("tensorbrook.")
    return spec._replace(annotations={}) if is_ours else spec


def _unwrapping(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda object: function(unwrap(object)[1])


isclass = _unwrapping(inspect.isclass)
isfunction = _unwrapping(inspect.isfunction)
ismethod = _unwrapping(inspect.ismethod)
isroutine = _unwrapping(inspect.isroutine)
