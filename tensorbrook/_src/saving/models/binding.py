"""Turning the FunctionDefs of one model into functions of its own variables and resources."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes, nest, shapes
from tensorbrook._src.core.composite import TypeSpec
from tensorbrook._src.core.facts import Fact, HandleData
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.protos import structures
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.ops.variables import _ANONYMOUS
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.saving.graphs.library import Adjust, FunctionLibrary
from tensorbrook._src.saving.models.functions import LoadedConcreteFunction
from tensorbrook._src.state.asset import Asset
from tensorbrook._src.state.resource import TrackableResource
from tensorbrook._src.state.variable import Variable, VariableSpec

_load_numbers = itertools.count()


def captured_tensor(obj: Any) -> Tensor:
    """What a function is given for an object that it captured."""
    if isinstance(obj, Variable):
        return obj.handle
    if isinstance(obj, TrackableResource):
        return obj.resource_handle
    if isinstance(obj, Asset):
        return obj.asset_path
    if not isinstance(obj, Tensor):
        raise ValueError(f"a function captures a {type(obj).__name__}")
    return obj


def private_resources() -> Adjust:
    """Keeps the resources that a model's functions name apart from those of any other model."""
    tables: dict[Any, dict[Any, Any]] = {}
    suffix = f"_load_{next(_load_numbers)}"

    def adjust(node_def: Any, attrs: dict[str, Any]) -> None:
        if "key_dtype" not in attrs:
            if attrs.get("shared_name") not in (None, b"", _ANONYMOUS.encode()):
                attrs["shared_name"] += suffix.encode()
            return
        name = attrs.get("shared_name", b"").decode(errors="replace")
        if name or attrs.get("use_node_name_sharing"):
            # A table that is kept in a node's state, and not under a name, goes with the model.
            attrs["shared_name"], attrs["_shared_name"] = "", name or node_def.name
            attrs["_state"] = tables.setdefault(attrs["_shared_name"], {})

    return adjust


def with_inputs(graph: Graph, arguments: Sequence[Any], captures: Sequence[Tensor]) -> Graph:
    """A view of a graph that takes these of its inputs, and whose last inputs are `captures`."""
    view = copy.copy(graph)
    vars(view).pop("_function_name", None)
    view.arguments, view.capture_placeholders = list(arguments), graph.inputs[len(arguments) :]
    view.captures = list(captures)
    return view


def _bind(
    library: FunctionLibrary, name: str, proto: Any, bound: Sequence[Any], path: str
) -> tuple[GraphFunction, Any]:
    try:
        captures = [captured_tensor(obj) for obj in bound]
        inputs, outputs = (
            structures.decode(each)
            for each in (proto.canonicalized_input_signature, proto.output_signature)
        )
        facts: list[Fact] = [*map(_fact, flat_specs(inputs)), *(t._fact for t in captures)]
        graph = library.function(name, facts).graph
        if [fact.dtype for fact in facts] != [tensor.dtype for tensor in graph.inputs]:
            raise ValueError("its inputs are not those that were recorded for it")
        if len(flat_specs(outputs)) != len(graph.outputs):
            raise ValueError("its outputs are not those that were recorded for it")
    except (TypeError, ValueError) as error:
        raise damaged(path, f"in the function {name!r}, {error}") from None
    view = with_inputs(graph, graph.inputs[: len(facts) - len(captures)], captures)
    view.variables = {id(obj): obj for obj in bound if isinstance(obj, Variable)}
    return GraphFunction(view), outputs


def flat_specs(structure: Any) -> list[Any]:
    """The spec of each tensor or variable that a function takes or gives for a structure."""
    specs: list[Any] = []
    for leaf in nest.flatten(structure):
        if isinstance(leaf, TypeSpec):
            is_variable = isinstance(leaf, VariableSpec)
            specs += [leaf] if is_variable else nest.flatten(leaf, expand_composites=True)
    return specs


def _fact(spec: Any) -> Fact:
    shape = shapes.as_dims(spec.shape)
    if isinstance(spec, VariableSpec):
        return Fact((), dtypes.resource, handle=HandleData(shape, spec.dtype))
    return Fact(shape, spec.dtype)


def bound_function(
    library: FunctionLibrary, name: str, proto: Any, bound: Sequence[Any], path: str
) -> LoadedConcreteFunction:
    """The function that a SavedConcreteFunction describes, which captures the `bound` objects."""
    return LoadedConcreteFunction(
        functools.partial(structures.decode, proto.canonicalized_input_signature),
        functools.partial(_bind, library, name, proto, bound, path),
    )
