"""How a low layer uses what only a higher one can provide, as `Tensor.eval` uses a session.

The low layer states an interface and holds a `Service` for it. `wiring.py`, which is above all
layers, supplies each one with a function that imports the provider. That runs on first use.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

SUPPLIERS: dict[str, Callable[[], Any]] = {}


class Service(Generic[T]):
    """Calling it gives the provider. It goes by name, so that supplying it imports no layer."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self) -> T:
        provider: T = SUPPLIERS[self.name]()
        return provider


def supplier(function: Callable[[], T]) -> Callable[[], T]:
    """Makes a function supply the service of its own name."""
    SUPPLIERS[function.__name__] = functools.cache(function)
    return function
