"""Giving a gradient to an op that lacks one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.autodiff import operands
from tensorbrook._src.autodiff.backprop import zeros_for
from tensorbrook._src.core import named_gradients, op as definitions, plugins, registry
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Call


def _register(op_type: str, gradient: Callable[..., Any]) -> None:
    op = registry.find(op_type)
    if op is None:
        if named_gradients.BY_NAME.setdefault(op_type, gradient) is not gradient:
            raise KeyError(f"A gradient is registered as {op_type!r} already.")
        plugins.on_unload(lambda: named_gradients.BY_NAME.pop(op_type, None))
    elif op.gradient is not None and op.gradient is not definitions.no_gradient:
        raise KeyError(f"{op_type} has a gradient already. Use tf.custom_gradient to replace it.")
    else:
        plugins.on_unload(functools.partial(setattr, op, "gradient", op.gradient))
        op.gradient = gradient


def _require_name(op_type: Any) -> str:
    if not isinstance(op_type, str):
        raise TypeError(f"`op_type` must be the name of an op, not {op_type!r}.")
    return op_type


def adapted_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's gradient function as an op's: it gets dense tensors, and may give any values."""

    def gradient(call: Call, *grads: Any) -> list[Any]:
        pairs = zip(grads, call.outputs, strict=True)
        results = function(
            call, *(zeros_for(t) if grad is None else convert(grad) for grad, t in pairs)
        )
        results = results if isinstance(results, list | tuple) else [results]
        return [*map(operands.as_gradient, results, call.inputs), *results[len(call.inputs) :]]

    gradient.is_user_code = True  # type: ignore[attr-defined]
    return gradient


class RegisterGradient:
    """Decorates a function of `(op, *grads)` as the gradient of an op that has none.

    A name that is no op's is for `Graph.gradient_override_map`. `op` has the call's `inputs`,
    `outputs`, `type` and `get_attr`.
    """

    def __init__(self, op_type: str) -> None:
        self._op_type = _require_name(op_type)

    def __call__(self, f: Callable[..., Any]) -> Callable[..., Any]:
        _register(self._op_type, adapted_gradient(f))
        return f


def no_gradient(op_type: str) -> None:
    """Declares that no gradient flows through an op that has none yet."""
    _register(_require_name(op_type), definitions.no_gradient)
