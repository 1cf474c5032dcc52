"""A signature of a SavedModel, or part of a bare graph, as a function of named arrays."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.cli import sources
from tensorbrook._src.cli.sources import Source
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.saving.graphs.importing import import_nodes
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tensorbrook._src.saving.graphs.wrapped import WrappedFunction
from tensorbrook._src.saving.models import loading, sandbox
from tensorbrook._src.saving.models.options import LoadOptions


class Runnable(NamedTuple):
    function: Callable[..., Any]
    inputs: dict[str, Any]
    outputs: dict[str, Any]


def from_saved_model(source: Source, tags: Sequence[str] | None, signature: str | None) -> Runnable:
    meta_graph = source.meta_graph(tags)
    name = sources.signature_name(meta_graph, signature)
    model = loading.load(source.path, list(meta_graph.meta_info_def.tags))
    function = model.signatures[name]
    inputs = dict(function.structured_input_signature[1])
    for key, spec in inputs.items():
        if not isinstance(spec, TensorSpec):
            raise ValueError(
                f"input {key!r} is a {type(spec).__name__}; only dense ones can be fed"
            )
    # The model owns the variables and tables, so it has to live as long as the function.
    return Runnable(
        lambda **feeds: model.signatures[name](**feeds), inputs, function.structured_outputs
    )


def import_graph(graph_def: Any) -> Graph:
    """Like a SavedModel, the graph may not write files or call Python."""
    graph = Graph()
    library = FunctionLibrary(graph_def, sandbox.guard(LoadOptions()))
    import_nodes(graph_def, graph, library=library)
    return graph


def final_tensors(graph_def: Any, graph: Graph) -> dict[str, Tensor]:
    nodes = map(graph.get_operation_by_name, sources.final_nodes(graph_def))
    return {node.name: node.outputs[0] for node in nodes if node.outputs}


def _tensor(graph: Graph, name: str) -> Any:
    try:
        return graph.get_tensor_by_name(name if ":" in name else f"{name}:0")
    except (KeyError, ValueError):
        return None


def _placeholders_behind(tensors: Iterable[Any], fed: Iterable[Any]) -> list[Any]:
    seen, waiting = {id(tensor) for tensor in fed}, list(tensors)
    found = []
    while waiting:
        tensor = waiting.pop()
        if id(tensor) not in seen:
            seen.add(id(tensor))
            waiting += tensor.op.inputs
            found += [tensor] * (tensor.op.type in sources.PLACEHOLDERS)
    return found


def from_graph(source: Source, fetches: Sequence[str], given: Iterable[str]) -> Runnable:
    """Its inputs are the tensors that `given` names, and the placeholders that it then needs."""
    graph_def = source.meta_graph(None).graph_def
    graph = import_graph(graph_def)
    final = final_tensors(graph_def, graph)
    outputs = {name: _tensor(graph, name) for name in fetches} or final
    if not outputs or any(tensor is None for tensor in outputs.values()):
        likely = ", ".join(list(final)[:8]) or "no tensor"
        raise ValueError(f"--fetch must name a tensor of the graph, which ends in {likely}")
    feeds = {name: tensor for name in given if (tensor := _tensor(graph, name)) is not None}
    feeds |= {each.op.name: each for each in _placeholders_behind(outputs.values(), feeds.values())}
    inputs = {name: TensorSpec(tensor.shape, tensor.dtype) for name, tensor in feeds.items()}
    return Runnable(WrappedFunction(graph, feeds, outputs), inputs, outputs)


def open_model(
    options: argparse.Namespace, default_signature: str | None, fed: Iterable[str | None]
) -> Runnable:
    """The model that a command's options choose. `fed` names the inputs of a bare graph."""
    source, signature = sources.recognise(options.model), options.signature or default_signature
    if source.kind != sources.SAVED_MODEL:
        if options.signature or options.tags:
            raise ValueError(f"--signature and --tags are for a SavedModel, not a {source.kind}")
        return from_graph(source, options.fetch, filter(None, fed))
    model = from_saved_model(source, options.tags, signature)
    if unknown := [name for name in options.fetch if name not in model.outputs]:
        raise ValueError(f"--fetch can be {', '.join(model.outputs)}, but not {unknown[0]}")
    names = options.fetch or list(model.outputs)

    def function(**feeds: object) -> dict[str, object]:
        return {name: value for name, value in model.function(**feeds).items() if name in names}

    return model._replace(function=function, outputs={name: model.outputs[name] for name in names})
