"""What the modules in `tensorflow.python.framework` have besides public names."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any

from tensorbrook._src.compat.v1 import variable_scope
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import (
    CompositeTensor as CompositeTensor,
    TensorSpec,
    TypeSpec,
)
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import EagerTensor as EagerTensor, Tensor, static_value
from tensorbrook._src.graph.graph import SymbolicTensor as SymbolicTensor, current_graph
from tensorbrook._src.library.flow.branches import cond

DenseSpec = TensorSpec
BatchableTypeSpec = TypeSpec
uid = itertools.count().__next__


def NullContextmanager(*args: Any, **kwargs: Any) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def name_scope(
    name: str | None,
    default_name: str | None = None,
    values: Any = None,
    skip_on_eager: bool = True,
) -> contextlib.AbstractContextManager[Any]:
    if skip_on_eager and current_graph() is None:
        return contextlib.nullcontext()
    return variable_scope.name_scope(name, default_name, values)


def name_from_scope_name(name: str) -> str:
    return name.removesuffix("/")


def convert_to_tensor_or_composite(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    if isinstance(value, CompositeTensor):
        return value
    return convert(value, dtype and dtypes.as_dtype(dtype))


def as_shape(shape: Any) -> TensorShape:
    return shape if isinstance(shape, TensorShape) else TensorShape(shape)


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> TensorShape:
    rank = ndims if rank is None else rank
    return TensorShape(None if rank is None else [None] * rank)


def smart_constant_value(pred: Any) -> bool | None:
    """The value of a predicate, if it is known already."""
    if isinstance(pred, Tensor):
        pred = static_value(pred)
    return None if pred is None or hasattr(pred, "__tf_tensor__") else bool(pred)


def smart_cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: Any = None) -> Any:
    """`tf.cond`, but only one branch is traced if the predicate is already known."""
    known = smart_constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name)
    return true_fn() if known else false_fn()
