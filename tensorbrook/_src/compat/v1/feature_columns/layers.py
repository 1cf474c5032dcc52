"""The first layer of a model, from features and their columns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tensorbrook._src.compat.v1.collections import GraphKeys
from tensorbrook._src.compat.v1.feature_columns.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    Features,
)
from tensorbrook._src.compat.v1.initializers import Zeros
from tensorbrook._src.compat.v1.variable_scope import get_variable, variable_scope
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.nn.embeddings import safe_embedding_lookup_sparse
from tensorbrook._src.ops import building


class _Variables:
    """Makes the variables of columns in the current variable scope."""

    def __init__(self, collections: Any, trainable: bool) -> None:
        usual = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
        self._collections = list(dict.fromkeys([*(collections or ()), *usual]))
        self._trainable = trainable
        self._made: dict[Any, dict[str, Any]] = {}

    def create_variable(
        self, column: Any, name: str, trainable: bool = True, **options: Any
    ) -> Any:
        options |= {"trainable": trainable and self._trainable, "collections": self._collections}
        self._made.setdefault(column, {})[name] = variable = get_variable(name, **options)
        return variable

    def get_variable(self, column: Any, name: str) -> Any:
        return self._made[column][name]

    def of(self, column: Any) -> list[Any]:
        return list(self._made.get(column, {}).values())


def _in_order(columns: Any, kind: type, what: str) -> Iterator[Any]:
    columns = [columns] if isinstance(columns, FeatureColumn) else list(columns)
    for column in columns:
        if not isinstance(column, kind):
            raise ValueError(f"Each item of `feature_columns` must be {what}, not {column!r}.")
    if not columns or len({column.name for column in columns}) < len(columns):
        raise ValueError("There must be feature columns, each with a name of its own.")
    return iter(sorted(columns, key=lambda column: column.name))


def _scope_of(column: FeatureColumn) -> variable_scope:
    return variable_scope(None, re.sub(r"[^\w.\-/]", "_", column.name))


def _matrix(column: DenseColumn, features: Features, variables: _Variables) -> Tensor:
    column.create_state(variables)
    values = column.get_dense_tensor(features, variables)
    return ops.Reshape(values, [building.extent(values, 0), column.variable_shape.num_elements()])


def input_layer(
    features: Mapping[str, Any],
    feature_columns: Any,
    weight_collections: Any = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
    cols_to_output_tensors: dict[Any, Any] | None = None,
) -> Tensor:
    """A row for each example: the numbers of all the columns, in the order of their names."""
    cache, variables, parts = Features(features), _Variables(weight_collections, trainable), {}
    with variable_scope(None, "input_layer"):
        for column in _in_order(feature_columns, DenseColumn, "dense, as an indicator_column is"):
            with _scope_of(column):
                parts[column] = _matrix(column, cache, variables)
    if cols_to_vars is not None:
        cols_to_vars.update({column: variables.of(column) for column in parts})
    if cols_to_output_tensors is not None:
        cols_to_output_tensors.update(parts)
    return building.concat(list(parts.values()), 1)


def linear_model(
    features: Mapping[str, Any],
    feature_columns: Any,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Any = None,
    trainable: bool = True,
    cols_to_vars: dict[Any, Any] | None = None,
) -> Tensor:
    """Weighted sums of the columns, plus a bias. The weights start at zero."""
    cache, variables, terms = Features(features), _Variables(weight_collections, trainable), {}

    def weights(owner: Any, name: str, *leading: Any) -> Any:
        return variables.create_variable(owner, name, shape=[*leading, units], initializer=Zeros())

    with variable_scope(None, "linear_model"):
        for column in _in_order(feature_columns, FeatureColumn, "a feature column"):
            with _scope_of(column):
                if isinstance(column, CategoricalColumn):
                    table = weights(column, "weights", column.num_buckets)
                    pair = column.get_sparse_tensors(cache, variables)
                    terms[column] = safe_embedding_lookup_sparse(table, *pair, sparse_combiner)
                else:
                    rows = _matrix(column, cache, variables)
                    terms[column] = rows @ weights(column, "weights", rows.shape[1])
        bias = weights("bias", "bias_weights")
    if cols_to_vars is not None:
        cols_to_vars.update({owner: variables.of(owner) for owner in [*terms, "bias"]})
    return ops.BiasAdd(ops.AddN(list(terms.values())), bias)
