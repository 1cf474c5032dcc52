"""Stands in for `tensorflow.python.data.experimental.ops.distribute`."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import Tensor


def compute_batch_size(dataset: Any) -> Tensor:
    """The leading extent that all parts of a dataset's elements share, or -1 if there is none."""
    shapes: list[Any] = [
        getattr(spec, "shape", None) for spec in nest.flatten(dataset.element_spec)
    ]
    if not all(shape is not None and shape.rank for shape in shapes):
        return convert(-1, dtypes.int64)
    sizes = {shape[0] for shape in shapes}
    if None in sizes:  # The last batch may be short, so the first one tells.
        first = nest.flatten(list(dataset.take(1)))
        sizes = {part.shape[0] for part in first}
    return convert(sizes.pop() if len(sizes) == 1 else -1, dtypes.int64)
