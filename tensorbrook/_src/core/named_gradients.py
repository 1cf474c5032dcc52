"""Gradient functions that users register under names of their own, for graphs to swap in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import registry
from tensorbrook._src.core.op import Call

BY_NAME: dict[str, Callable[..., Any]] = {}


def gradient_named(name: str) -> Callable[..., Any]:
    """The gradient registered as `name`, or that of the op so named. It is looked up when used."""

    def gradient(call: Call, *grads: Any) -> Any:
        function = BY_NAME.get(name) or getattr(registry.find(name), "gradient", None)
        if function is None:
            raise LookupError(f"No gradient is registered under the name {name!r}.")
        return function(call, *grads)

    return gradient
