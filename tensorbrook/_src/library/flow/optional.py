"""tf.experimental.Optional."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, nest, shapes
from tensorbrook._src.core.composite import (
    CompositeTensor,
    TensorSpec,
    TypeSpec,
    type_spec_from_value,
)
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


def _as_element(value: Any) -> Any:
    """As in the elements of a dataset, a list is one tensor and not a structure."""
    if nest.is_nested(value) and not isinstance(value, list):
        return nest.rebuild(value, [_as_element(part) for part in nest.children(value)])
    return value if value is None or isinstance(value, CompositeTensor) else convert(value)


class Optional(CompositeTensor):
    """A structure of tensors that may be missing, which a graph finds out as it runs."""

    def __init__(self, variant_tensor: Tensor, element_spec: Any) -> None:
        self._variant_tensor = variant_tensor
        self._element_spec = element_spec

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        return Optional(ops.OptionalNone(), element_spec)

    @staticmethod
    def from_value(value: Any) -> Optional:
        element = _as_element(value)
        tensors = [t for t in nest.flatten(element, expand_composites=True) if t is not None]
        spec = nest.map_structure(type_spec_from_value, element)
        return Optional(ops.OptionalFromValue(tensors), spec)

    @property
    def element_spec(self) -> Any:
        return self._element_spec

    @property
    def _type_spec(self) -> TypeSpec:
        return OptionalSpec(self._element_spec)

    def has_value(self, name: str | None = None) -> Tensor:
        return ops.OptionalHasValue(self._variant_tensor)

    def get_value(self, name: str | None = None) -> Any:
        """The structure; an InvalidArgumentError if there is none."""
        specs = nest.flatten(self._element_spec, expand_composites=True)
        tensors = ops.OptionalGetValue.many(
            self._variant_tensor,
            output_types=tuple(spec.dtype for spec in specs),
            output_shapes=tuple(shapes.as_dims(spec.shape) for spec in specs),
        )
        return nest.fill(self._element_spec, iter(tensors), expand_composites=True)


class OptionalSpec(TypeSpec):
    """Describes an Optional."""

    def __init__(self, element_spec: Any) -> None:
        self._element_spec = element_spec

    @staticmethod
    def from_value(value: Optional) -> TypeSpec:
        return value._type_spec

    @property
    def value_type(self) -> type:
        return Optional

    def _serialize(self) -> tuple[Any, ...]:
        return (self._element_spec,)

    def _paired_parts(self, other: Any) -> list[tuple[Any, Any]]:
        # `Optional.empty(None)` leaves its structure open, so that a loop can fill it.
        is_open = self._element_spec is None or other._element_spec is None
        return [(None, None)] if is_open else super()._paired_parts(other)

    def __hash__(self) -> int:
        return hash(tuple(nest.flatten(self._element_spec)))

    @property
    def _component_specs(self) -> Any:
        return [TensorSpec((), dtypes.variant)]

    def _to_components(self, value: Any) -> Any:
        return [value._variant_tensor]

    def _from_components(self, components: Any) -> Any:
        return Optional(components[0], self._element_spec)
