"""Stands in for `tensorflow.compiler.tf2xla.python.xla`."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


@api
def dynamic_update_slice(input: Any, update: Any, indices: Any, name: str | None = None) -> Tensor:
    """`input` with `update` written at `indices`, or as near to them as it fits."""
    return ops.XlaDynamicUpdateSlice(input, update, indices)
