"""Registering what a public function does with sparse or ragged arguments."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core.api import overrides

Function = Callable[..., Any]


def override_with(public: Function, kind: type, function: Function) -> None:
    """`function` gets, by keyword, the arguments that the caller gave, but for `name`."""

    signature = functools.cache(lambda: inspect.signature(public))

    @overrides(public, kind)
    def override(*args: Any, **kwargs: Any) -> Any:
        arguments = signature().bind(*args, **kwargs).arguments
        arguments.pop("name", None)
        return function(**arguments)


def override_on_values(public: Function, kind: type, apply: Function, count: int = 1) -> None:
    """For a function that is elementwise in its first `count` arguments.

    `apply(function, *operands)` is to call a function of dense tensors on the operands' values.
    """

    def function(**arguments: Any) -> Any:
        names = list(arguments)[:count]
        operands = [arguments.pop(name) for name in names]
        if not any(isinstance(operand, kind) for operand in operands):
            raise TypeError(f"{public.__name__} takes a {kind.__name__} only for {names}.")
        return apply(lambda *values: public(*values, **arguments), *operands)

    override_with(public, kind, function)
