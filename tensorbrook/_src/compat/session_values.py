"""Feeds and fetches of a session: from what users pass to flat tensors, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import conversion, nest, shapes
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor


class SparseTensorValue(NamedTuple):
    """The arrays of a sparse tensor."""

    indices: Any
    values: Any
    dense_shape: Any


class IndexedSlicesValue(NamedTuple):
    """The arrays of an IndexedSlices."""

    values: Any
    indices: Any
    dense_shape: Any


class RaggedTensorValue:
    """The arrays of a ragged tensor. `values` is an array or another such value."""

    def __init__(self, values: Any, row_splits: Any) -> None:
        if not isinstance(row_splits, np.ndarray) or row_splits.ndim != 1:
            raise TypeError("`row_splits` must be a NumPy vector of integers.")
        if not isinstance(values, np.ndarray | RaggedTensorValue):
            raise TypeError("`values` must be a NumPy array or a RaggedTensorValue.")
        self.values, self.row_splits = values, row_splits

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def nested_row_splits(self) -> tuple[Array, ...]:
        return self.row_splits, *getattr(self.values, "nested_row_splits", ())

    @property
    def flat_values(self) -> Any:
        return getattr(self.values, "flat_values", self.values)

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return len(self.row_splits) - 1, None, *self.values.shape[1:]

    def to_list(self) -> list[Any]:
        rows = (
            self.values.tolist() if isinstance(self.values, np.ndarray) else self.values.to_list()
        )
        return [rows[a:b] for a, b in zip(self.row_splits, self.row_splits[1:], strict=False)]

    def __repr__(self) -> str:
        return f"tf.RaggedTensorValue(values={self.values!r}, row_splits={self.row_splits!r})"


def _parts(composite: Any) -> tuple[Callable[..., Any], tuple[str, ...]]:
    """The class of a composite tensor's value, and the attributes that the two share."""
    if isinstance(composite, SparseTensor):
        return SparseTensorValue, SparseTensorValue._fields
    if isinstance(composite, IndexedSlices):
        return IndexedSlicesValue, IndexedSlicesValue._fields
    if hasattr(composite, "row_splits"):
        return RaggedTensorValue, ("values", "row_splits")
    raise TypeError(f"A {type(composite).__name__} cannot be fed or fetched.")


class Fetches:
    """A structure of fetches, as the tensors and operations in it."""

    def __init__(self, graph: Graph, structure: Any) -> None:
        self._graph, self._structure = graph, structure
        self.tensors: list[SymbolicTensor] = []
        self.targets: list[Node] = []
        self._builders = [self._add(leaf) for leaf in nest.flatten(structure)]

    def _add(self, fetch: Any) -> Callable[[Iterator[Any]], Any]:
        if isinstance(fetch, CompositeTensor) and not hasattr(fetch, "_as_graph_element"):
            kind, names = _parts(fetch)
            parts = [getattr(fetch, name) for name in names]
            builders = [None if part is None else self._add(part) for part in parts]
            return lambda results: kind(*(build and build(results) for build in builders))
        try:
            element = self._graph.as_graph_element(fetch)
        except (TypeError, ValueError, KeyError) as error:
            failure = TypeError if isinstance(error, TypeError) else ValueError
            raise failure(f"Cannot fetch {fetch!r}: {error.args[0]}") from None
        if not self._graph.is_fetchable(element):
            raise ValueError(f"{element!r} has been marked as not fetchable.")
        if isinstance(element, Node):
            self.targets.append(element)
            return lambda results: None
        if element.dtype.is_opaque:
            raise TypeError(f"Cannot fetch {fetch!r}: a {element.dtype.name} has no NumPy value.")
        self.tensors.append(element)
        return _next_array

    def values(self, results: list[Any]) -> Any:
        flat = iter(results)
        return nest.fill(self._structure, (build(flat) for build in self._builders))


def _next_array(results: Iterator[Array]) -> Any:
    array = next(results)
    return array.copy() if array.ndim else array[()]


def flat_feeds(
    graph: Graph, feed_dict: Mapping[Any, Any]
) -> dict[int, tuple[SymbolicTensor, Array]]:
    """Each fed tensor with its value, by the tensor's id."""
    pairs = (pair for key, value in feed_dict.items() for pair in _feeds(graph, key, value))
    return {id(tensor): (tensor, array) for tensor, array in pairs}


def _feeds(graph: Graph, key: Any, value: Any) -> Iterator[tuple[SymbolicTensor, Array]]:
    if isinstance(key, tuple):
        if len(key) != len(value):
            raise ValueError(f"Cannot feed {len(value)} values to {len(key)} tensors.")
        for pair in zip(key, value, strict=True):
            yield from _feeds(graph, *pair)
    elif isinstance(key, CompositeTensor) and not hasattr(key, "_as_graph_element"):
        for position, name in enumerate(_parts(key)[1]):
            if (part := getattr(key, name)) is not None:
                given = getattr(value, name) if hasattr(value, name) else value[position]
                yield from _feeds(graph, part, given)
    else:
        try:
            tensor = graph.as_graph_element(key, allow_operation=False)
        except (TypeError, ValueError, KeyError) as error:
            raise TypeError(f"Cannot feed {key!r}: {error.args[0]}") from None
        if not graph.is_feedable(tensor):
            raise ValueError(f"{tensor!r} has been marked as not feedable.")
        yield tensor, _fed_array(tensor, value)


def _fed_array(tensor: SymbolicTensor, value: Any) -> Array:
    dtype = tensor.dtype
    if isinstance(value, Tensor) and not isinstance(value, EagerTensor):
        raise TypeError(f"The value for {tensor.name} must be an array, not a tensor of a graph.")
    if dtype.is_opaque:
        raise TypeError(f"Cannot feed {tensor.name}: a {dtype.name} has no NumPy value.")
    if dtype.numpy.hasobject:
        array = conversion.string_array(value._value if isinstance(value, EagerTensor) else value)
    else:
        try:
            array = np.asarray(value, dtype.numpy)
        except OverflowError:
            raise TypeError(f"The value for {tensor.name} does not fit {dtype.name}.") from None
    if array.shape != tensor._dims and not shapes.compatible(array.shape, tensor._dims):
        raise ValueError(
            f"Cannot feed value of shape {array.shape} for Tensor {tensor.name}, "
            f"which has shape {tensor.shape}"
        )
    return array
