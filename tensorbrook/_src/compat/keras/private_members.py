"""The private members that Keras 2 expects of TensorFlow's objects. They come when it does."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.compat.keras.operators import lend_operators
from tensorbrook._src.core import nest
from tensorbrook._src.core.composite import TensorSpec, TypeSpec
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.distribute.strategy import Strategy
from tensorbrook._src.graph.default import global_graph
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.state import creation
from tensorbrook._src.state.trackable import NoDependency, Trackable
from tensorbrook._src.state.variable import Variable


def _outer_graph(graph: Graph) -> Graph:
    if not graph.building_function:
        raise AttributeError("Only the graph of a function lies within another.")
    return graph.outer or global_graph()


def _with_tensor_ranks_only(spec: TypeSpec) -> TypeSpec:
    def relax(part: Any) -> Any:
        if isinstance(part, TensorShape) and part.rank is not None:
            return TensorShape([None] * part.rank)
        return _with_tensor_ranks_only(part) if isinstance(part, TypeSpec) else part

    return spec._deserialize(nest.map_structure(relax, spec._serialize()))


def _without_tensor_names(spec: TypeSpec) -> TypeSpec:
    return TensorSpec(spec.shape, spec.dtype) if isinstance(spec, TensorSpec) else spec


def _waiting_for(node: Node) -> list[Node]:
    return [other for other in node.graph.nodes if node in other.control_inputs]


def _update_marks(node: Node) -> dict[Node, bool]:
    """A node has no room for attributes, so its graph keeps them."""
    return vars(node.graph).setdefault("_unconditional_updates", {})  # type: ignore[no-any-return]


_MEMBERS: dict[type, dict[str, Any]] = {
    Graph: {
        "outer_graph": property(_outer_graph),
        "_get_control_flow_context": lambda graph: None,  # Only TensorFlow 1's loops have one.
        "_graph_key": property(id),
        "_variable_creator_stack": property(lambda graph: creation._creators.stack),
    },
    Node: {
        "_control_outputs": property(_waiting_for),
        "_unconditional_update": property(
            lambda node: _update_marks(node)[node],
            lambda node, mark: _update_marks(node).update({node: mark}),
        ),
    },
    Strategy: {"_should_use_with_coordinator": False},
    Trackable: {"_no_dependency": staticmethod(NoDependency)},
    TypeSpec: {
        "_with_tensor_ranks_only": _with_tensor_ranks_only,
        "_without_tensor_names": _without_tensor_names,
    },
    Variable: {
        "_in_graph_mode": property(lambda variable: hasattr(variable, "_initializer_op")),
        "op": None,  # Asked of what an update returns, to wait for it. Updates keep their order.
    },
}


def prepare_for_keras_2() -> None:
    lend_operators()
    for kind, members in _MEMBERS.items():
        for name, member in members.items():
            setattr(kind, name, member)
