"""What Keras 2's `DenseFeatures` layer needs of columns: their variables and their configs."""

from __future__ import annotations

import collections
import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

from tensorbrook._src.compat.v1 import initializers
from tensorbrook._src.compat.v1.feature_columns import categorical, dense
from tensorbrook._src.compat.v1.feature_columns.base import FeatureColumn
from tensorbrook._src.core import dtypes

_CLASSES = {
    name: kind
    for module in (categorical, dense, initializers)
    for name, kind in inspect.getmembers(module, inspect.isclass)
}


class StateManager:
    """Makes the variables of columns as weights of a layer."""

    def __init__(self, layer: Any, trainable: bool) -> None:
        self._layer, self._trainable = layer, trainable
        self._cols_to_vars_map = collections.defaultdict[Any, dict[str, Any]](dict)

    def create_variable(
        self, column: Any, name: str, trainable: bool = True, **options: Any
    ) -> Any:
        weight = self._layer.add_weight(name, trainable=trainable and self._trainable, **options)
        self._cols_to_vars_map[column][name] = weight
        return weight

    def get_variable(self, column: Any, name: str) -> Any:
        return self._cols_to_vars_map[column][name]


def serialize_feature_column(value: Any) -> Any:
    """A column, or a field of one, as plain data. A function goes by its name."""
    if isinstance(value, FeatureColumn):
        config = {key: serialize_feature_column(item) for key, item in vars(value).items()}
        return {"class_name": type(value).__name__, "config": config}
    if hasattr(value, "get_config"):
        return {"class_name": type(value).__name__, "config": value.get_config()}
    if isinstance(value, tuple):
        return tuple(map(serialize_feature_column, value))
    return value.name if isinstance(value, dtypes.DType) else getattr(value, "__name__", value)


def deserialize_feature_column(
    config: Any, custom_objects: Mapping[str, Any] | None = None, columns_by_name: Any = None
) -> Any:
    """The inverse of `serialize_feature_column`."""

    def named(name: str) -> Any:
        if (found := {**_CLASSES, **(custom_objects or {})}.get(name)) is None:
            raise ValueError(f"A feature column uses {name!r}. Pass it in `custom_objects`.")
        return found

    def revived(value: Any, field: str = "") -> Any:
        if isinstance(value, Mapping):
            kind, fields = named(value["class_name"]), value["config"]
            if not issubclass(kind, FeatureColumn):
                return kind.from_config(fields)
            keys = [each.name for each in dataclasses.fields(kind)]
            return kind(*(revived(fields.get(key), key) for key in keys))
        if isinstance(value, list | tuple):
            return tuple(map(revived, value))
        if field == "dtype":
            return dtypes.as_dtype(value or "int64")  # TensorFlow's identity column has none.
        return named(value) if field == "normalizer_fn" and value else value

    return revived(config)
