"""tf.raw_ops: every registered op as a function of keyword arguments."""

from __future__ import annotations

import collections
import functools
import inspect
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dispatch, registry
from tensorbrook._src.core.api import api
from tensorbrook._src.core.signature import REQUIRED, group_by


def _parameter_name(name: str) -> str:
    import keyword

    return name + "_" * keyword.iskeyword(name)


@functools.cache
def raw_op(op_name: str) -> Callable[..., Any]:
    op = registry.find(op_name)
    if op is None:
        raise AttributeError(f"module 'tensorbrook.raw_ops' has no attribute {op_name!r}")
    signature = op.signature
    given = [attr for name, attr in signature.attrs.items() if name not in signature.inferred]
    keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    parameters = inspect.Signature(
        [keyword(_parameter_name(arg.name)) for arg in signature.inputs]
        + [keyword(_parameter_name(a.name)) for a in given if a.default is REQUIRED]
        + [
            keyword(_parameter_name(a.name), default=a.default)
            for a in given
            if a.default is not REQUIRED
        ]
        + [keyword("name", default=None)]
    )
    result_type = collections.namedtuple(
        op_name, [arg.name for arg in signature.outputs], rename=True
    )  # type: ignore[misc]

    @api
    def call(**kwargs: Any) -> Any:
        parameters.bind(**kwargs)
        inputs = [kwargs[_parameter_name(arg.name)] for arg in signature.inputs]
        attrs = {
            attr.name: kwargs[_parameter_name(attr.name)]
            for attr in given
            if _parameter_name(attr.name) in kwargs
        }
        outputs = dispatch.call(op, inputs, attrs)
        if len(signature.outputs) <= 1:
            return (
                outputs[0] if signature.has_one_output else outputs if signature.outputs else None
            )
        defaults = {name: attr.default for name, attr in signature.attrs.items()}
        return result_type(*group_by(signature.outputs, outputs, defaults | attrs))

    call.__name__ = call.__qualname__ = op_name
    call.__signature__ = parameters  # type: ignore[attr-defined]
    return call
