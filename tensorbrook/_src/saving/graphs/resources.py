"""The state that outlives a run of a graph."""

from __future__ import annotations

import threading
from typing import Any

from tensorbrook._src.core import context, dispatch, dtypes, errors
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.variable_cell import VariableCell
from tensorbrook._src.ops.variables import _ANONYMOUS


def names_resource(node: Node) -> bool:
    """Whether a node stands for one variable or table, the same in every run."""
    return (
        "shared_name" in node.attrs
        and "container" in node.attrs
        and len(node.outputs) == 1
        and all(tensor.fact.value is not None for tensor in node.inputs)
    )


class Resources:
    """The variables, tables and random streams of one session or one loaded model."""

    def __init__(self) -> None:
        # By the id of a handle: the object that tapes should watch when a graph uses it.
        self.variables: dict[int, Any] = {}
        self._handles: dict[tuple[str, str], Tensor] = {}
        self._states: dict[Node, Any] = {}
        self._lock = threading.Lock()

    def handle(self, node: Node) -> Tensor:
        """The resource that a node names. It starts empty."""
        name = node.attrs["shared_name"]
        key = node.attrs["container"], node.name if name in ("", _ANONYMOUS) else name
        with self._lock:
            if key not in self._handles:
                self._handles[key] = _create(node)
        held = self._handles[key]._fact.handle
        if "dtype" in node.attrs and (held is None or held.dtype is not node.attrs["dtype"]):
            raise errors.invalid_argument(f"The variable {key[1]!r} exists with another dtype")
        return self._handles[key]

    def state(self, node: Node) -> Any:
        """This owner's own copy of what a node keeps between runs."""
        assert node.definition.node_state is not None
        return self._states.setdefault(node, node.definition.node_state())

    def uninitialized(self, among: list[Tensor]) -> list[str]:
        """The names of those variables, among these handles, that have no value."""
        wanted = set(map(id, among))
        handles = list(self._handles.items())
        return [name for (_, name), each in handles if id(each) in wanted and _is_empty(each)]


def _is_empty(handle: Any) -> bool:
    with context.scoped(handler=None, recorders=()):
        return isinstance(handle._value, VariableCell) and not ops.VarIsInitializedOp(handle)


def _create(node: Node) -> Tensor:
    attrs = node.attrs
    if node.outputs[0].dtype is not dtypes.resource:  # A reference variable.
        return EagerTensor(VariableCell(None, attrs["shape"], attrs["dtype"]), dtypes.resource)
    unshared = {name: attrs[name] for name in node.definition.signature.attrs} | {"shared_name": ""}
    inputs = [EagerTensor(tensor.fact.value, tensor.dtype) for tensor in node.inputs]
    with context.scoped(handler=None, recorders=()):
        return dispatch.apply(node.definition, inputs, unshared)[0]
