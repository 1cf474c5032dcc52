"""TensorFlow 1 graphs as functions: `wrap_function`, and the functions pruned from its graph."""

from __future__ import annotations

import functools
import inspect
import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorbrook._src.core import context, nest
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.protos.structures import decode_type_spec
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.saving.graphs.pruning import prune
from tensorbrook._src.saving.graphs.resources import Resources
from tensorbrook._src.tracing import arguments
from tensorbrook._src.tracing.concrete import ConcreteFunction, finish_graph


def tensor_from_info(info: Any, graph: Graph) -> Any:
    """The tensor, operation or composite tensor that a TensorInfo names."""
    match info.WhichOneof("encoding"):
        case "name":
            return graph.as_graph_element(info.name)
        case "coo_sparse":
            names = info.coo_sparse
            parts = (
                names.indices_tensor_name,
                names.values_tensor_name,
                names.dense_shape_tensor_name,
            )
            return SparseTensor(*map(graph.get_tensor_by_name, parts))
        case "composite_tensor":
            spec = decode_type_spec(info.composite_tensor.type_spec)
            components = (
                tensor_from_info(each, graph) for each in info.composite_tensor.components
            )
            return nest.fill(spec, components, expand_composites=True)
    raise ValueError("A TensorInfo must name a tensor.")


def _element(item: Any, graph: Graph) -> Any:
    if item is None or isinstance(item, CompositeTensor):
        return item
    return (
        tensor_from_info(item, graph)
        if hasattr(item, "coo_sparse")
        else graph.as_graph_element(item)
    )


def _tensors(structure: Any) -> list[Any]:
    leaves = nest.flatten(structure, expand_composites=True)
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def _parameter_names(wanted: Sequence[str]) -> list[str]:
    names: list[str] = []
    for text in wanted:
        name = re.sub(r"\W|^(?=\d)", "_", text)
        while name in names or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    return names


class WrappedFunction(ConcreteFunction):
    """The part of `source` that leads from `feeds` to `fetches`.

    feeds: by parameter, tensors of `source` in any structure.
    resources: its variables and tables, which the functions pruned from it share.
    """

    def __init__(
        self,
        source: Graph,
        feeds: Mapping[str, Any],
        fetches: Any,
        resources: Resources | None = None,
        name: str = "pruned",
    ) -> None:
        self.resources = resources or Resources()
        targets = [leaf for leaf in nest.flatten(fetches) if isinstance(leaf, Node)]
        results = nest.map_structure(lambda leaf: None if isinstance(leaf, Node) else leaf, fetches)
        fed = _tensors(list(feeds.values()))
        graph = prune(source, fed, _tensors(results), targets, self.resources, name)
        names = _parameter_names(list(feeds))
        # A keyword that is not an identifier, such as a signature's, is still accepted.
        self._spellings = dict(zip(feeds, names, strict=True))
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        super().__init__(
            GraphFunction(graph),
            inspect.Signature([inspect.Parameter(each, kind) for each in names]),
            {self._spellings[key]: _specs(value, key) for key, value in feeds.items()},
            results,
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **{self._spellings.get(k, k): v for k, v in kwargs.items()})

    def prune(
        self, feeds: Any, fetches: Any, name: str | None = None, input_signature: Any = None
    ) -> WrappedFunction:
        """A function from other tensors of this one's graph to others, given as such or by name.

        A dictionary of feeds makes keyword arguments, as does the dictionary in `input_signature`,
        a pair of positional and keyword specs, whose flattened order `feeds` then follows.
        """
        graph = self.graph
        feeds, fetches = nest.map_structure(lambda item: _element(item, graph), (feeds, fetches))
        if any(isinstance(leaf, Node) for leaf in nest.flatten(feeds)):
            raise ValueError("Feeds must be tensors, not operations.")
        if input_signature is not None:
            args, kwargs = nest.fill(input_signature, iter(_tensors(feeds)), expand_composites=True)
            feeds = {f"arg_{position}": arg for position, arg in enumerate(args)} | kwargs
        elif isinstance(feeds, Mapping):
            feeds = dict(sorted(feeds.items()))
        else:
            items = feeds if isinstance(feeds, list | tuple) else [feeds]
            names = _parameter_names([_tensors(item)[0].op.name for item in items])
            feeds = dict(zip(names, items, strict=True))
        return WrappedFunction(graph, feeds, fetches, self.resources, name or "pruned")


def _specs(value: Any, name: str) -> Any:
    def spec(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return TensorSpec(leaf.shape, leaf.dtype, name)
        return arguments.spec_of(leaf)

    return nest.map_structure(spec, value)


class WholeGraph(WrappedFunction):
    """Shows the graph as it was traced, with all that its results do not need."""

    def __init__(self, source: Graph, feeds: Mapping[str, Any], fetches: Any) -> None:
        super().__init__(source, feeds, fetches, name=source.name)
        self._runnable = ConcreteFunction(
            self._function, self._parameters, self._traced_with, self.structured_outputs
        )
        self.graph = source

    def call_leaves(self, leaves: list[Any]) -> Any:
        return self._runnable.call_leaves(leaves)


def wrap_function(
    fn: Callable[..., Any], signature: Sequence[Any], name: str | None = None
) -> WrappedFunction:
    """Traces TensorFlow 1 code once, with a placeholder for each spec in `signature`.

    As in a Session, a call runs only what its results depend on.
    """
    graph = Graph(name or "wrapped_function")
    graph.keeps_program_order = False
    try:
        names = list(inspect.signature(fn).bind(*signature).arguments)
    except (TypeError, ValueError):
        names = []
    if len(names) != len(signature):
        names = [f"args_{position}" for position in range(len(signature))]

    def placeholder(parameter: str, leaf: Any) -> Any:
        is_spec = isinstance(leaf, TypeSpec)
        return arguments.make_placeholder(graph, leaf, leaf, parameter) if is_spec else leaf

    with graph.as_default(), context.scoped(substitutes=()):
        given = {
            parameter: nest.map_structure(functools.partial(placeholder, parameter), item)
            for parameter, item in zip(names, signature, strict=True)
        }
        result = fn(*given.values())
        structure = finish_graph(graph, result)
        own = iter(graph.outputs)
        leaves = nest.flatten(structure, expand_composites=True)
        structure = nest.fill(structure, (None if x is None else next(own) for x in leaves), True)
    fetches = nest.map_structure(lambda a, b: a if isinstance(a, Node) else b, result, structure)
    return WholeGraph(graph, {k: v for k, v in given.items() if _tensors(v)}, fetches)
