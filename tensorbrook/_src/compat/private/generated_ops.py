"""Stands in for every `tensorflow.python.ops.gen_*_ops`: the raw ops, under lower-case names."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tensorbrook._src.library.raw_ops import raw_op
from tensorbrook._src.missing import tensorflow_names


@functools.cache
def _op_names() -> dict[str, str]:
    return {name.lower(): name for name in tensorflow_names()["tf.raw_ops"]}


@functools.cache
def __getattr__(name: str) -> Callable[..., Any]:
    op = raw_op(_op_names().get(name.replace("_", "").lower(), name))
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = inspect.signature(op).parameters.values()
    signature = inspect.Signature([parameter.replace(kind=kind) for parameter in parameters])

    def call(*args: Any, **kwargs: Any) -> Any:
        return op(**signature.bind(*args, **kwargs).arguments)

    call.__name__ = call.__qualname__ = name
    return call
