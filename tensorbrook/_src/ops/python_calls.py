"""Ops that call back into Python from a graph.

A node keeps its callable, from eager tensors to eager tensors, in the private attribute
`_function`. `token` only names it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import context, errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.tensor import EagerTensor


def _call_python(
    values: list[Any],
    *,
    token: str,
    Tin: Sequence[DType],
    _function: Callable[[list[Any]], list[Any]] | None = None,
) -> list[Any]:
    if _function is None:
        raise errors.invalid_argument(f"The Python function {token!r} is not in this process")
    with context.scoped(handler=None, recorders=(), substitutes=()):
        return [tensor._value for tensor in _function(list(map(EagerTensor, values, Tin)))]


for _name, _options, _effect, _gradient in [
    # `library.python_functions` differentiates this one.
    ("EagerPyFunc", "is_async: bool = False; ", Effect.EXTERNAL, None),
    ("PyFunc", "", Effect.EXTERNAL, no_gradient),
    ("PyFuncStateless", "", Effect.NONE, no_gradient),
]:
    define(
        _name,
        "input: Tin -> output: Tout",
        f"token: string; {_options}Tin: list(type) >= 0; Tout: list(type) >= 0",
        shape=lambda inputs, *, Tout: [None] * len(Tout),
        kernel=_call_python,
        gradient=_gradient,
        effect=_effect,
        sparse_gradients=True,
        reaches="python",
    )
