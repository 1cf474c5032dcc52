"""What TensorFlow's `Graph` offers besides adding ops: names, collections and control edges."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from tensorbrook._src.core import context, nest
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph import default_names
from tensorbrook._src.graph.interfaces import protos

if TYPE_CHECKING:
    from tensorbrook._src.graph.graph import Node, SymbolicTensor


def name_operators(tensor_class: Any) -> None:
    """Makes `x + y` give a node named "add" in a TensorFlow 1 graph, and so on."""

    def named(name: str, method: str) -> Callable[[Any, Any], Any]:
        def operator(self: Any, other: Any) -> Any:
            apply = functools.partial(getattr(Tensor, method), self, other)
            graph: Any = context.local.state.handler
            is_plain = getattr(graph, "keeps_program_order", True)
            return apply() if is_plain else graph.call_named(name, apply)

        return operator

    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
        for method in (f"__{name}__", f"__r{name}__"):
            setattr(tensor_class, method, named(name, method))


def _as_operations(item: Any) -> list[Node]:
    """The nodes to wait for, given an operation or anything that stands for a tensor."""
    if hasattr(item, "_as_graph_element"):
        item = item._as_graph_element()
    if isinstance(item, CompositeTensor):
        parts = nest.flatten(item, expand_composites=True)
        return [node for part in parts for node in _as_operations(part)]
    if hasattr(item, "control_inputs"):
        return [item]
    if item is None or isinstance(item, EagerTensor) or hasattr(item, "handle"):
        return []
    if isinstance(item, Tensor):
        return [item.op]  # type: ignore[attr-defined]
    raise TypeError(f"Only tensors and operations can be depended on, not {item!r}.")


class Dataflow:
    """The base of `Graph`."""

    def __init__(self, keeps_program_order: bool) -> None:
        self.keeps_program_order = keeps_program_order
        self.nodes: list[Node] = []
        self.scope = ""
        self.seed: int | None = None
        self.finalized = False
        # What the nodes that are added now wait for, and the device that they ask for.
        self.waiting_for: tuple[Node, ...] = ()
        self.device_name = ""
        # All that `tf.device` has named in it and in the functions that it calls.
        self.devices_named: set[str] = set()
        self._unfeedable: set[str] = set()
        self._unfetchable: set[Node] = set()
        self._by_name: dict[str, Node] = {}
        # In lower case, as TensorFlow keeps them.
        self._name_counts: dict[str, int] = {}
        self._collections: dict[Any, list[Any]] = {}

    @contextlib.contextmanager
    def setting(self, **changes: Any) -> Iterator[None]:
        """Sets attributes for the length of a `with` block."""
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(before)

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        return self.unique_full_name(self.scope + name, mark_as_used)

    def unique_full_name(self, name: str, mark_as_used: bool = True) -> str:
        counts, unique = self._name_counts, name
        count = counts.get(name.lower(), 0)
        while unique.lower() in counts:
            count += 1
            unique = f"{name}_{count}"
        if mark_as_used:
            counts[unique.lower()], counts[name.lower()] = 0, count
        return unique

    def _default_name(self, op_name: str) -> str:
        return op_name if self.keeps_program_order else default_names.BY_OP.get(op_name, op_name)

    def _claim_name(self, name: str) -> str:
        """A new node's name. One that ends in a slash is complete, and is kept if it is free."""
        if not name.endswith("/"):
            return self.unique_name(name)
        if name[:-1] in self._by_name:
            return self.unique_full_name(name[:-1])
        self._name_counts.setdefault(name[:-1].lower(), 0)
        return name[:-1]

    def rename(self, node: Node, name: str) -> None:
        del self._by_name[node.name]
        node.name = self._claim_name(name + "/")
        self._by_name[node.name] = node

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefixes new names with `name/`. One that ends in a slash replaces the prefix."""
        scope = self.unique_name(name) + "/" if name and name[-1] != "/" else name or ""
        with self.setting(scope=scope):
            yield self.scope

    def get_name_scope(self) -> str:
        return self.scope.rstrip("/")

    def call_unnamed(self, function_name: str, build: Callable[[], Any]) -> Any:
        """Builds the nodes of a public function that was given no name."""
        default = default_names.BY_FUNCTION.get(function_name)
        if default is None or not default.endswith("/"):
            return self.call_named(default, build)
        with self.name_scope(default[:-1]):
            return self.call_named(None, build)

    def call_named(self, name: str | None, build: Callable[[], Any]) -> Any:
        """Builds nodes under a name. The node that gives the result takes the name itself."""
        first = len(self.nodes)
        with self.name_scope(name or self.scope) as scope:
            result = build()
            if result is None and not self.keeps_program_order:
                result = self._operation_for(self.nodes[first:])
        if not name:
            return result
        parts = result if isinstance(result, list | tuple) else [result]
        sources = {getattr(part, "op", part) for part in parts if _is_ours(part)}
        if len(sources) == 1 and (source := sources.pop()) in self.nodes[first:]:
            self.rename(source, scope[:-1])
        return result

    def _operation_for(self, nodes: list[Node]) -> Node | None:
        """What to run for the effects among these nodes, which nothing else would reach."""
        effects = [node for node in nodes if node.effect in (Effect.WRITES, Effect.EXTERNAL)]
        if len(effects) > 1:
            with self.control_dependencies(effects):
                ops.NoOp.many()
            return self.nodes[-1]
        return effects[0] if effects else None

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Takes back the nodes of a `with` block that fails."""
        first = len(self.nodes)
        try:
            yield
        except BaseException:
            for node in self.nodes[first:]:
                del self._by_name[node.name]
            del self.nodes[first:]
            raise

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> contextlib.AbstractContextManager[None]:
        """Makes the nodes of a `with` block wait for these. None lifts the enclosing blocks."""
        if control_inputs is None:
            return self.setting(waiting_for=())
        added = [node for item in control_inputs for node in _as_operations(item)]
        return self.setting(waiting_for=tuple(dict.fromkeys([*self.waiting_for, *added])))

    def device(self, device_name_or_function: Any) -> contextlib.AbstractContextManager[None]:
        """Notes a device on the nodes of a `with` block."""
        if callable(device_name_or_function):
            raise NotImplementedError("A device must be given by name, not by a function.")
        if device_name_or_function is None:
            return self.setting(device_name="")
        given = device_name_or_function
        spec = DeviceSpec.from_string(given) if isinstance(given, str) else given
        merged = DeviceSpec.from_string(self.device_name).make_merged_spec(spec)
        return self.setting(device_name=merged.to_string())

    def colocate_with(
        self, op: Any, ignore_existing: bool = False
    ) -> contextlib.AbstractContextManager[None]:
        """Puts the nodes of a `with` block on the device of `op`."""
        return self.setting(device_name=next((node.device for node in _as_operations(op)), ""))

    def get_operations(self) -> list[Node]:
        return list(self.nodes)

    def has_operation(self, name: str) -> bool:
        return name in self._by_name

    def get_operation_by_name(self, name: str) -> Node:
        if not isinstance(name, str):
            raise TypeError(f"The name of an operation is a string, unlike {name!r}.")
        if ":" in name:
            raise ValueError(f"{name!r} is the name of a tensor, not of an operation.")
        if name not in self._by_name:
            raise KeyError(f"The graph has no operation named {name!r}.")
        return self._by_name[name]

    def get_tensor_by_name(self, name: str) -> SymbolicTensor:
        if not isinstance(name, str):
            raise TypeError(f"The name of a tensor is a string, unlike {name!r}.")
        node_name, _, index = name.rpartition(":")
        if not node_name or not index.isdecimal():
            raise ValueError(f"A tensor's name has the form 'operation:index', unlike {name!r}.")
        outputs = self.get_operation_by_name(node_name).outputs
        if int(index) >= len(outputs):
            raise KeyError(f"Operation {node_name!r} has only {len(outputs)} outputs.")
        return outputs[int(index)]

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Any:
        """The tensor or operation of this graph that an object or a name stands for."""
        obj = obj._as_graph_element() if hasattr(obj, "_as_graph_element") else obj
        obj = obj.decode() if isinstance(obj, bytes) else obj
        if isinstance(obj, str):
            is_tensor = (":" in obj and allow_tensor) or not allow_operation
            return self.get_tensor_by_name(obj) if is_tensor else self.get_operation_by_name(obj)
        allowed = allow_tensor if isinstance(obj, Tensor) else allow_operation
        if not _is_ours(obj) or not allowed:
            raise TypeError(f"A {type(obj).__name__} cannot stand for an element of a graph here.")
        if obj.graph is not self:
            raise ValueError(f"{obj!r} is not an element of this graph.")
        return obj

    def prevent_feeding(self, tensor: SymbolicTensor) -> None:
        self._unfeedable.add(tensor.name)

    def is_feedable(self, tensor: SymbolicTensor) -> bool:
        return not self._unfeedable or tensor.name not in self._unfeedable

    def prevent_fetching(self, op: Node) -> None:
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Any) -> bool:
        return getattr(tensor_or_op, "op", tensor_or_op) not in self._unfetchable

    @property
    def collections(self) -> list[Any]:
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        return [key for key in self._collections if isinstance(key, str)]

    def get_collection_ref(self, name: Any) -> list[Any]:
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy of a collection; with `scope`, the items whose names match that pattern."""
        items = self._collections.get(name, ())
        if scope is None:
            return list(items)
        return [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]

    def add_to_collection(self, name: Any, value: Any) -> None:
        self.require_open()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def clear_collection(self, name: Any) -> None:
        self.require_open()
        self._collections.pop(name, None)

    def finalize(self) -> None:
        """Refuses any further change."""
        self.finalized = True

    def require_open(self) -> None:
        if self.finalized:
            raise RuntimeError("The graph is finalized and cannot be changed.")

    @property
    def version(self) -> int:
        """Grows with each node."""
        return len(self.nodes)

    @property
    def graph_def_versions(self) -> Any:
        return protos().version_def()

    def as_graph_def(
        self,
        from_version: int | None = None,
        add_shapes: bool = False,
        use_pybind11_proto: bool = False,
    ) -> Any:
        """The graph as a GraphDef; with `from_version`, only the nodes added since then."""
        graph_def = protos().graph_to_graph_def(self, add_shapes)
        if from_version is not None:
            earlier = {node.name for node in self.nodes[:from_version]}
            kept = [node for node in graph_def.node if node.name not in earlier]
            graph_def = type(graph_def)(
                node=kept, library=graph_def.library, versions=graph_def.versions
            )
        return graph_def


def _is_ours(item: Any) -> bool:
    """Whether this is an operation or a tensor of some graph."""
    return hasattr(item, "control_inputs") or (isinstance(item, Tensor) and hasattr(item, "fact"))
