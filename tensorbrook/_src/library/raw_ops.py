"""tf.raw_ops: every registered op as a function of keyword arguments."""

from __future__ import annotations

import collections
import functools
import inspect
import keyword
import sys
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dispatch, registry
from tensorbrook._src.core.api import api
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.signature import REQUIRED, Attr, group_by
from tensorbrook._src.missing import missing_name

_REDUCTIONS = ("All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum")
# By op: the inputs and attributes that have another name in Python than in graphs.
_RENAMED = {
    **{name: {"reduction_indices": "axis"} for name in _REDUCTIONS},
    "ExpandDims": {"dim": "axis"},
    "Select": {"t": "x", "e": "y"},
    "Split": {"split_dim": "axis"},
    "SplitV": {"split_dim": "axis"},
    "Squeeze": {"squeeze_dims": "axis"},
    "Where": {"input": "condition"},
}


def raw_op(op_name: str) -> Callable[..., Any]:
    """The `__getattr__` of tf.raw_ops."""
    op = None if op_name.startswith("__") else registry.find(op_name)
    if op is None:
        return missing_name("tensorbrook.raw_ops", op_name, sys._getframe(1))
    return _as_function(op)


def _parameter_name(op: Op, name: str) -> str:
    return _RENAMED.get(op.name, {}).get(name, name + "_" * keyword.iskeyword(name))


def _shown_default(attr: Attr) -> Any:
    if attr.default is REQUIRED:
        return inspect.Parameter.empty
    return list(attr.default) if isinstance(attr.default, tuple) else attr.default


def _parameters(inputs: list[str], attrs: dict[str, Attr]) -> inspect.Signature:
    empty = inspect.Parameter.empty
    defaults: dict[str, Any] = dict.fromkeys(inputs, empty)
    defaults |= {name: _shown_default(attr) for name, attr in attrs.items()} | {"name": None}
    return inspect.Signature(
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name])
            for name in sorted(defaults, key=lambda name: defaults[name] is not empty)
        ]
    )


@functools.cache
def _as_function(op: Op) -> Callable[..., Any]:
    signature = op.signature
    input_names = [_parameter_name(op, arg.name) for arg in signature.inputs]
    settable = {
        _parameter_name(op, name): attr
        for name, attr in signature.attrs.items()
        if name not in signature.inferred
    }
    parameters = _parameters(input_names, settable)
    defaults = {name: attr.default for name, attr in signature.attrs.items()}
    output_names = [arg.name for arg in signature.outputs]
    type_name = op.name.replace(">", "")
    result_type: Any = collections.namedtuple(type_name, output_names, rename=True)  # type: ignore[misc]

    @api
    def call(*args: Any, **kwargs: Any) -> Any:
        if args:
            raise TypeError(f"{op.name} takes keyword arguments only: {parameters}")
        try:
            parameters.bind(**kwargs)
        except TypeError as error:
            raise TypeError(f"{op.name}: {error}") from None
        attrs = {attr.name: kwargs[name] for name, attr in settable.items() if name in kwargs}
        outputs = dispatch.call(op, [kwargs[name] for name in input_names], attrs)
        if len(output_names) > 1:
            return result_type(*group_by(signature.outputs, outputs, defaults | attrs))
        if signature.has_one_output:
            return outputs[0]
        return outputs if output_names else None

    call.__name__ = call.__qualname__ = op.name
    call.__signature__ = parameters  # type: ignore[attr-defined]
    return call
