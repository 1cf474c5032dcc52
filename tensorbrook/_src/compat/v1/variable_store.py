"""Makes the variables of `get_variable`, and finds them again by name."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from tensorbrook._src.compat.v1 import initializers
from tensorbrook._src.compat.v1.collections import GraphKeys, add_to_collection
from tensorbrook._src.compat.v1.graph_building import lifted_to
from tensorbrook._src.compat.v1.partitions import PartitionedVariable, part_extents
from tensorbrook._src.compat.v1.variables import SaveSliceInfo, VariableV1
from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.graph.default import dataflow_graph


def _first_value(
    initializer: Any, name: str, dims: shapes.Shape, dtype: DType, part: SaveSliceInfo | None
) -> Any:
    """What to give a new variable as its `initial_value`."""
    if initializer is None:
        initializer = initializers.GlorotUniform if dtype.is_floating else initializers.Zeros
    if isinstance(initializer, type):
        initializer = initializer()
    if not callable(initializer):
        return (
            initializer if part is None else ops.Slice(initializer, part.var_offset, part.var_shape)
        )
    parameters = inspect.signature(initializer).parameters
    if not parameters:
        return initializer
    if not shapes.is_static(dims):
        raise ValueError(
            f"The new variable {name!r} needs a fully defined shape, "
            f"but has {shapes.format_shape(dims)}."
        )
    extra = {"partition_info": part} if "partition_info" in parameters else {}
    return functools.partial(initializer, list(dims), dtype=dtype, **extra)


def _require_like(found: Any, name: str, dims: shapes.Shape, dtype: DType | None) -> None:
    if not found.shape.is_compatible_with(dims):
        raise ValueError(
            f"Trying to share variable {name}, but its shape is {found.shape}, "
            f"not {shapes.format_shape(dims)}."
        )
    if dtype not in (None, found.dtype):
        raise ValueError(
            f"Trying to share variable {name}, but it is {found.dtype.name}, not {dtype!r}."
        )


def _regularize(variable: Any, name: str, regularizer: Any) -> None:
    graph = dataflow_graph()
    if regularizer is None or graph is None:
        return
    with lifted_to(graph, f"{name}/Regularizer/"):
        if (loss := regularizer(variable)) is not None:
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)


class VariableStore:
    """Variables by their full names."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}

    def get(
        self,
        name: str,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        initializer: Any = None,
        regularizer: Any = None,
        reuse: Any = None,
        partitioner: Any = None,
        **options: Any,
    ) -> Any:
        """The getter that custom getters end at."""
        is_value = initializer is not None and not callable(initializer)
        dims, dtype = shapes.as_dims(shape), None if is_value else dtypes.as_dtype(dtype)
        if is_value and shape is not None and partitioner is None:
            raise ValueError("If the initializer is a constant, do not give a shape.")
        if name in self.variables:
            if not reuse:
                raise ValueError(
                    f"Variable {name} already exists. To share it, give its variable_scope "
                    "reuse=True or reuse=tf.AUTO_REUSE."
                )
            _require_like(self.variables[name], name, dims, dtype)
            return self.variables[name]
        if reuse is True:
            raise ValueError(
                f"Variable {name} does not exist, or was not created with get_variable. To create "
                "it, give its variable_scope reuse=tf.AUTO_REUSE."
            )

        def create(name: str, dims: shapes.Shape, part: SaveSliceInfo | None = None) -> Any:
            first = _first_value(initializer, name, dims, dtype, part)
            variable = VariableV1(initial_value=first, name=name, dtype=dtype, **options)
            variable._save_slice_info = part
            _regularize(variable, name, regularizer)
            return variable

        if partitioner is not None and is_value:
            initializer = convert(initializer)
            dims, dtype = initializer._dims, initializer.dtype
        if partitioner is None or not dims:
            self.variables[name] = create(name, dims)
            return self.variables[name]
        if not shapes.is_static(dims):
            raise ValueError(f"The partitioned variable {name!r} needs a fully defined shape.")
        axis, extents = part_extents(dims, partitioner(shape=shapes.TensorShape(dims), dtype=dtype))
        parts = [
            create(f"{name}/part_{i}", tuple(size), SaveSliceInfo(name, list(dims), offset, size))
            for i, (offset, size) in enumerate(extents)
        ]
        self.variables[name] = PartitionedVariable(name, dims, axis, parts)
        return self.variables[name]
