"""Makes the public functions that are exactly one op."""

from __future__ import annotations

from typing import Any, Protocol

from tensorbrook._src.core import short_cuts
from tensorbrook._src.core.api import F, api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Operand, Tensor


class Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


def published(function: F, name: str, summary: str) -> F:
    """A function that a factory made, as a public one with its own name and docstring."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return api(function)


def unary(public_name: str, op_name: str, summary: str) -> Unary:
    return published(short_cuts.unary(op_name), public_name, summary)


def binary(public_name: str, op_name: str, summary: str) -> Binary:
    def general(x: Any, y: Any) -> Any:
        return getattr(ops, op_name)(x, y)

    method = short_cuts.binary(op_name, general)

    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return (method if isinstance(x, Operand) else general)(x, y)  # type: ignore[no-any-return]

    return published(function, public_name, summary)
