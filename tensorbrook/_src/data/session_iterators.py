"""Datasets and iterators as TensorFlow 1 uses them, in sessions."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor, SparseTensorSpec
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data import elements
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, current_graph
from tensorbrook._src.graph.replay import Environment, nodes_needed, replay_nodes
from tensorbrook._src.library.flow.optional import Optional
from tensorbrook._src.runtime.graph_function import GraphFunction


def _require_graph(what: str) -> Graph:
    graph = current_graph()
    if graph is None:
        raise RuntimeError(f"{what} needs a graph. Eagerly, use `for element in dataset`.")
    return graph


def _spec(types: Any, shapes: Any, classes: Any) -> Any:
    spec = elements.from_types_and_shapes(types, shapes)
    if classes is None:
        return spec
    kinds = elements.leaves_up_to(spec, classes)
    return nest.fill(spec, map(_leaf_spec, nest.flatten(spec), kinds))


def _leaf_spec(dense: Any, kind: Any) -> Any:
    if kind is SparseTensor:
        return SparseTensorSpec(dense.shape, dense.dtype)
    return dense if isinstance(kind, type) else kind


class Iterator(elements.OlderDescriptions):
    """An iterator in a graph. Each session has its own place in it."""

    def __init__(
        self,
        iterator_resource: Tensor,
        initializer: Node | None,
        output_types: Any,
        output_shapes: Any,
        output_classes: Any,
    ) -> None:
        self._iterator_resource, self._initializer = iterator_resource, initializer
        self._element_spec = _spec(output_types, output_shapes, output_classes)
        self._attrs = elements.type_attrs(self._element_spec)

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: Any = None,
        output_classes: Any = None,
    ) -> Iterator:
        """An iterator that `make_initializer` can start on any dataset of such elements."""
        _require_graph("An iterator that sessions initialize")
        attrs = elements.type_attrs(_spec(output_types, output_shapes, output_classes))
        resource = ops.IteratorV2(shared_name=shared_name or "", container="", **attrs)
        return Iterator(resource, None, output_types, output_shapes, output_classes)

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """The iterator whose `string_handle` is fed."""
        resource = ops.IteratorFromStringHandleV2(convert(string_handle, dtypes.string))
        return Iterator(resource, None, output_types, output_shapes, output_classes)

    @property
    def element_spec(self) -> Any:
        return self._element_spec

    @property
    def initializer(self) -> Node:
        if self._initializer is None:
            raise ValueError("This iterator has no initializer. Use `make_initializer`.")
        return self._initializer

    def make_initializer(self, dataset: Any, name: str | None = None) -> Node:
        """The operation that starts this iterator on `dataset`."""
        graph, theirs = _require_graph("`make_initializer`"), dataset.element_spec
        if not elements.are_compatible(self._element_spec, theirs):
            raise TypeError(f"The iterator gives {self._element_spec!r}, not {theirs!r}.")
        ops.MakeIterator.many(dataset._variant_tensor, self._iterator_resource)
        return graph.nodes[-1]

    def get_next(self, name: str | None = None) -> Any:
        """Tensors that hold a new element each time they are run."""
        tensors = ops.IteratorGetNext.many(self._iterator_resource, **self._attrs)
        return elements.assembled(self._element_spec, tensors)

    def get_next_as_optional(self) -> Optional:
        variant = ops.IteratorGetNextAsOptional(self._iterator_resource, **self._attrs)
        return Optional(variant, self._element_spec)

    def string_handle(self, name: str | None = None) -> Tensor:
        """A string to feed to the tensor that was given to `from_string_handle`."""
        return ops.IteratorToStringHandle(self._iterator_resource)


def _description(dataset: Any) -> tuple[Any, Any, Any]:
    return get_output_types(dataset), get_output_shapes(dataset), get_output_classes(dataset)


def make_initializable_iterator(dataset: Any, shared_name: Any = None) -> Iterator:
    """An iterator that starts when its `initializer` is run, with the values fed then."""
    types, shapes, classes = _description(dataset)
    iterator = Iterator.from_structure(types, shapes, shared_name, classes)
    iterator._initializer = iterator.make_initializer(dataset)
    return iterator


def _factory(variant: Tensor) -> GraphFunction:
    """A function of nothing that makes the dataset."""
    graph = Graph("dataset_factory")
    with graph.as_default():
        if isinstance(variant, SymbolicTensor):
            nodes = nodes_needed(variant.graph, [variant])
            for node in nodes:
                if node.definition is ops.Placeholder or "shared_name" in node.attrs:
                    raise ValueError(
                        f"A one-shot iterator cannot depend on {node.name!r}, a placeholder, "
                        "variable or table. Use `make_initializable_iterator`."
                    )
            environment: Environment = {}
            replay_nodes(nodes, environment)
            graph.outputs = [graph.capture(environment[id(variant)])]
        else:
            plan = variant._value  # type: ignore[attr-defined]
            graph.outputs = [graph.capture(ops._MakeDataset([], _build=lambda _: plan))]
    return GraphFunction(graph)


def make_one_shot_iterator(dataset: Any) -> Any:
    """An iterator that needs no initializer, and makes one pass in each session."""
    graph = current_graph()
    if graph is None or graph.building_function:
        return iter(dataset)
    attrs = elements.type_attrs(dataset.element_spec)
    resource = ops.OneShotIterator(dataset_factory=_factory(dataset._variant_tensor), **attrs)
    return Iterator(resource, None, *_description(dataset))


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The dtypes of an element's leaves."""
    return elements.types_of(dataset_or_iterator.element_spec)


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The shapes of an element's leaves."""
    return elements.shapes_of(dataset_or_iterator.element_spec)


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """Tensor or SparseTensor for each of an element's leaves, or else its spec."""
    return elements.classes_of(dataset_or_iterator.element_spec)
