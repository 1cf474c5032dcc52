"""The specs of datasets, and what they share with those of iterators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.composite import (
    TensorSpec,
    TypeSpec,
)
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data.elements import are_compatible, common_spec
from tensorbrook._src.services import Service


class ElementsSpec(TypeSpec):
    """Describes a single tensor through which elements of one structure are reached."""

    def __init__(self, element_spec: Any) -> None:
        self._element_spec = element_spec
        leaves = nest.flatten_with_paths(element_spec)
        # A function is looked up by these on each call, so they compare as text.
        self._key = type(self), repr(leaves)

    @property
    def element_spec(self) -> Any:
        return self._element_spec

    def _serialize(self) -> tuple[Any, ...]:
        return (self._element_spec,)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = getattr(spec_or_value, "_type_spec", spec_or_value)
        return type(other) is type(self) and are_compatible(self.element_spec, other.element_spec)

    def most_specific_common_supertype(self, others: Any) -> Any:
        spec = self._element_spec
        for other in others:
            if type(other) is not type(self):
                return None
            if (spec := common_spec(spec, other.element_spec)) is None:
                return None
        return type(self)(spec)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ElementsSpec) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class Datasets(Protocol):
    """The classes that a DatasetSpec describes. Their transformations are written with specs."""

    @property
    def DatasetV2(self) -> type: ...

    @property
    def VariantDataset(self) -> Callable[[Tensor, Any], Any]: ...


_datasets: Service[Datasets] = Service("datasets")


class DatasetSpec(ElementsSpec):
    """Describes a dataset."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        if TensorShape(dataset_shape).rank != 0:
            raise NotImplementedError("Datasets cannot be stacked, so `dataset_shape` must be ().")
        super().__init__(element_spec)

    @staticmethod
    def from_value(value: Any) -> DatasetSpec:
        return DatasetSpec(value.element_spec)

    @property
    def value_type(self) -> type:
        return _datasets().DatasetV2

    def _serialize(self) -> tuple[Any, ...]:
        return self._element_spec, TensorShape(())

    @property
    def _component_specs(self) -> Any:
        return TensorSpec((), dtypes.variant)

    def _to_components(self, value: Any) -> Any:
        return value._variant_tensor

    def _from_components(self, components: Any) -> Any:
        return _datasets().VariantDataset(components, self._element_spec)
