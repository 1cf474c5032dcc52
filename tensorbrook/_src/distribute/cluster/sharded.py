"""A variable whose rows are divided among several variables."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import CompositeTensor, TypeSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Operand, Tensor
from tensorbrook._src.library.arrays.joining import concat, split
from tensorbrook._src.library.nn.embeddings import embedding_lookup
from tensorbrook._src.ops import building
from tensorbrook._src.state.trackable import Trackable
from tensorbrook._src.state.variable import VALUE_KEY, Variable, VariableSpec


def _assigning(method: str) -> Callable[..., Any]:
    def assign(
        self: ShardedVariable,
        value: Any,
        use_locking: Any = None,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        if isinstance(value, IndexedSlices) and method != "assign":
            return getattr(self, method.replace("assign", "scatter"))(value)
        value = convert(value, self.dtype)
        if not value.shape.is_compatible_with(self.shape):
            raise ValueError(
                f"Variable {self.name!r} has shape {self.shape}, and the value {value.shape}."
            )
        for shard, part in zip(self._shards, split(value, self._sizes), strict=True):
            getattr(shard, method)(part)
        return self if read_value else None

    return assign


def _scattering(method: str) -> Callable[..., Any]:
    def scatter(
        self: ShardedVariable, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        for shard, part in zip(self._shards, self._divided(sparse_delta), strict=True):
            getattr(shard, method)(part)
        return self

    return scatter


class ShardedVariable(Operand, Trackable, CompositeTensor):
    """Modules and optimizers see its shards, and a checkpoint sees one variable."""

    def __init__(self, variables: Sequence[Variable], name: str = "ShardedVariable") -> None:
        self._shards, self.name, self._shared_name = list(variables), name, name
        self._sizes: list[Any] = [shard.shape[0] for shard in variables]
        self.dtype: DType = variables[0].dtype
        self._dims = (sum(self._sizes), *variables[0].shape[1:])

    @property
    def variables(self) -> list[Variable]:
        return list(self._shards)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._dims)

    @property
    def trainable(self) -> bool:
        return self._shards[0].trainable

    @property
    def _type_spec(self) -> TypeSpec:
        return ShardedVariableSpec(*(shard._type_spec for shard in self._shards))

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._shards)

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        return concat([shard.read_value() for shard in self._shards], 0)

    read_value = value = __tf_tensor__

    def __getitem__(self, key: Any) -> Tensor:
        return self.read_value()[key]

    def numpy(self) -> Any:
        return self.read_value().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        tensor: Any = self.read_value()
        return tensor.__array__(dtype, copy)

    def sparse_read(self, indices: Any, name: str | None = None) -> Any:
        """The rows at `indices`, each from the shard that has it."""
        return embedding_lookup(self._shards, indices)

    def _divided(self, slices: Any) -> list[IndexedSlices]:
        """A row out of range goes to the first or last shard, which refuses it."""
        if not isinstance(slices, IndexedSlices):
            raise TypeError(f"`sparse_delta` must be a tf.IndexedSlices, not {slices!r}.")
        starts = list(itertools.accumulate(self._sizes[:-1], initial=0))
        rows = convert(slices.indices)
        owners = ops.AddN([building.cast(rows >= start, dtypes.int32) for start in starts[1:]])
        own_rows, own_values = (
            ops.DynamicPartition.many(each, owners, num_partitions=len(starts))
            for each in (rows, convert(slices.values, self.dtype))
        )
        parts = zip(own_values, own_rows, starts, strict=True)
        return [IndexedSlices(values, indices - start) for values, indices, start in parts]

    assign, assign_add, assign_sub = map(_assigning, ["assign", "assign_add", "assign_sub"])
    scatter_add, scatter_sub = map(_scattering, ["scatter_add", "scatter_sub"])
    scatter_mul, scatter_div = map(_scattering, ["scatter_mul", "scatter_div"])
    scatter_min, scatter_max = map(_scattering, ["scatter_min", "scatter_max"])
    scatter_update = batch_scatter_update = _scattering("scatter_update")

    def _should_act_as_resource_variable(self) -> None:
        """Libraries recognise a variable by the presence of this method."""

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """The functions in a SavedModel capture the shards themselves."""
        shards = [] if save_type == "checkpoint" else self._shards
        return {f"part_{position}": shard for position, shard in enumerate(shards)}

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {VALUE_KEY: self.read_value()}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        self.assign(restored_tensors[VALUE_KEY])

    def __repr__(self) -> str:
        return f"<ShardedVariable {self.name!r} shape={self.shape} in {len(self._shards)} shards>"


class ShardedVariableSpec(TypeSpec):
    def __init__(self, *variable_specs: VariableSpec) -> None:
        self._variable_specs = variable_specs

    @property
    def value_type(self) -> type:
        return ShardedVariable

    def _serialize(self) -> tuple[Any, ...]:
        return self._variable_specs

    @property
    def _component_specs(self) -> Any:
        return self._variable_specs

    def _to_components(self, value: Any) -> Any:
        return tuple(value.variables)

    def _from_components(self, components: Any) -> Any:
        return ShardedVariable(components)
