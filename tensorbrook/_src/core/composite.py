"""Values made of several tensors, and the specs that describe tensors and such values."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor


class CompositeTensor:
    """A value that `tf.nest`, `tf.function` and control flow can take apart into tensors."""

    __slots__ = ()

    @property
    def _type_spec(self) -> TypeSpec:
        raise NotImplementedError


class ValuesInGraph:
    """What a composite tensor has of its `values` when those belong to a graph."""

    op = property(lambda self: self.values.op)
    graph = property(lambda self: self.values.graph)


class TypeSpec:
    """Describes a set of values. Subclasses give the parts that `_serialize` lists."""

    @property
    def value_type(self) -> type:
        raise NotImplementedError

    def _serialize(self) -> tuple[Any, ...]:
        """The constructor's arguments. TensorShapes among them may be partly known."""
        raise NotImplementedError

    @classmethod
    def _deserialize(cls, serialization: Any) -> TypeSpec:
        return cls(*serialization)

    @property
    def _component_specs(self) -> Any:
        raise NotImplementedError

    def _to_components(self, value: Any) -> Any:
        raise NotImplementedError

    def _from_components(self, components: Any) -> Any:
        raise NotImplementedError

    def _paired_parts(self, other: TypeSpec) -> list[tuple[Any, Any]]:
        return list(zip(self._serialize(), other._serialize(), strict=True))

    def _from_parts(self, parts: list[Any]) -> TypeSpec:
        """The inverse of one side of `_paired_parts`."""
        return type(self)(*parts)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_or_value
        if not isinstance(other, TypeSpec):
            other = type_spec_from_value(other)
        return type(other) is type(self) and all(
            a.is_compatible_with(b) if isinstance(a, TensorShape | TypeSpec) else a == b
            for a, b in self._paired_parts(other)
        )

    def most_specific_common_supertype(self, others: Any) -> Any:
        """The narrowest spec that covers this one and `others`, or None."""
        result = self
        for other in others:
            if type(other) is not type(self):
                return None
            parts = []
            for a, b in result._paired_parts(other):
                if isinstance(a, TensorShape):
                    a = TensorShape(shapes.relax(shapes.as_dims(a), shapes.as_dims(b)))
                elif isinstance(a, TypeSpec):
                    if (a := a.most_specific_common_supertype([b])) is None:
                        return None
                elif a != b:
                    return None
                parts.append(a)
            result = self._from_parts(parts)
        return result

    def most_specific_compatible_type(self, other: TypeSpec) -> Any:
        """The narrowest spec that covers this one and `other`."""
        result = self.most_specific_common_supertype([other])
        if result is None:
            raise ValueError(f"No TypeSpec covers both {self!r} and {other!r}.")
        return result

    def is_subtype_of(self, other: Any) -> bool:
        return isinstance(other, TypeSpec) and other.most_specific_common_supertype([self]) == other

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._serialize() == other._serialize()

    def __hash__(self) -> int:
        return hash(self._serialize())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._serialize()

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._serialize()!r}"


# The specs of users' types, by the names that SavedModels know them by.
NAMED_SPECS: dict[str, type[TypeSpec]] = {}


class ShapedSpec(TypeSpec):
    """Describes values that are stacked into batches along a new first axis."""

    shape: TensorShape
    dtype: DType

    def _with_shape(self, shape: TensorShape, ranks_added: int) -> TypeSpec:
        return self._from_parts([shape, self.dtype])

    def _batch(self, batch_size: int | None) -> Any:
        return self._with_shape(TensorShape([batch_size]).concatenate(self.shape), 1)

    def _unbatch(self) -> Any:
        if self.shape.rank == 0:
            raise ValueError("Only tensors of rank 1 or more can be sliced, but one is a scalar.")
        return self._with_shape(self.shape[1:], -1)


class TensorSpec(ShapedSpec):
    """The dtype and partly known shape of a tensor."""

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape = TensorShape(shape)
        self.dtype: DType = dtypes.as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        if not isinstance(tensor, Tensor):
            raise ValueError(f"`tensor` should be a tf.Tensor, but got {type(tensor).__name__}.")
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        return cls(spec.shape, spec.dtype, name or spec.name)

    @property
    def value_type(self) -> type:
        return Tensor

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether some tensor fits both this and a spec, tensor or variable."""
        other = spec_or_tensor
        if isinstance(other, CompositeTensor | TypeSpec) and not isinstance(other, TensorSpec):
            return False
        return getattr(other, "dtype", None) is self.dtype and self.shape.is_compatible_with(
            other.shape
        )

    def _paired_parts(self, other: Any) -> list[tuple[Any, Any]]:
        # A name is a label: it never makes two specs incompatible.
        return [(self.shape, other.shape), (self.dtype, other.dtype), (self.name, self.name)]

    @property
    def _component_specs(self) -> Any:
        return self

    def _to_components(self, value: Any) -> Any:
        return value

    def _from_components(self, components: Any) -> Any:
        return components

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


class NoneTensorSpec(TypeSpec):
    """Describes None, which is made of no tensors."""

    @property
    def value_type(self) -> type:
        return type(None)

    def _serialize(self) -> tuple[Any, ...]:
        return ()

    @property
    def _component_specs(self) -> Any:
        return []

    def _to_components(self, value: Any) -> Any:
        return []

    def _from_components(self, components: Any) -> Any:
        return None


def type_spec_from_value(value: Any) -> TypeSpec:
    """The spec that describes `value` exactly."""
    if value is None:
        return NoneTensorSpec()
    if hasattr(value, "_type_spec"):
        return value._type_spec  # type: ignore[no-any-return]
    try:
        return TensorSpec.from_tensor(convert(value))
    except ValueError as error:
        raise TypeError(f"Could not build a TypeSpec for {value!r}: {error}") from None
