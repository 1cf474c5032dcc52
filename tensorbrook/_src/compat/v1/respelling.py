"""Gives a function the parameters that it had in TensorFlow 1."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes


def _parse(parameters: str) -> inspect.Signature:
    """Defaults are literals, or the bare names of dtypes."""
    declared: Any = ast.parse(f"lambda {parameters}: None", mode="eval").body
    names = [argument.arg for argument in declared.args.args]
    defaults = [
        dtypes.as_dtype(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
        for node in declared.args.defaults
    ]
    defaults[:0] = [inspect.Parameter.empty] * (len(names) - len(defaults))
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    pairs = zip(names, defaults, strict=True)
    return inspect.Signature([inspect.Parameter(n, kind, default=d) for n, d in pairs])


def respelled(
    target: Callable[..., Any], parameters: str, /, **renamed: str | None
) -> Callable[..., Any]:
    """`target`, taking `parameters`. An optional one left as None gets the target's default.

    renamed: the target's name for each parameter that it spells otherwise, or None for a hint that
    cannot change the result.
    """
    signature = _parse(parameters)

    @functools.wraps(target)
    def adapter(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given: dict[str, Any] = {}
        spellings: dict[str, str] = {}
        for old, value in bound.arguments.items():
            new = renamed.get(old, old)
            if new is None:
                continue
            if value is None:
                if signature.parameters[old].default is inspect.Parameter.empty:
                    given.setdefault(new, None)
            elif spellings.setdefault(new, old) == old:
                given[new] = value
            else:
                raise ValueError(f"Cannot specify both {spellings[new]!r} and {old!r}.")
        return target(**given)

    vars(adapter)["__signature__"] = signature
    return adapter


def either(old_name: str, old: Any, new_name: str, new: Any) -> Any:
    """The value of an argument that has two spellings."""
    if old is not None and new is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}.")
    return new if old is None else old
