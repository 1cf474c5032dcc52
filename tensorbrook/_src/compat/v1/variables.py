"""Variables that are nodes of a graph, whose values a session holds."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn, Self

from tensorbrook._src.compat.session import run_element
from tensorbrook._src.compat.v1.behavior import resource_variables_enabled
from tensorbrook._src.compat.v1.collections import GraphKeys
from tensorbrook._src.compat.v1.graph_building import (
    add_operation,
    holding_graph,
    lifted_to,
    scoped_name,
    unscoped_name,
)
from tensorbrook._src.compat.v1.initial_values import safe_to_run
from tensorbrook._src.core import context, dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.dataflow import name_operators
from tensorbrook._src.graph.default import dataflow_graph, default_graph
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, current_graph
from tensorbrook._src.library.flow.branches import cond
from tensorbrook._src.library.flow.scopes import inside_function
from tensorbrook._src.state.creation import VariableAggregation, VariableSynchronization
from tensorbrook._src.state.name_scope import current_scope
from tensorbrook._src.state.variable import Variable, as_indices

# A collection that is not exported. It holds one dictionary, from a variable's node to itself.
_BY_NODE = ("variables by node",)


class SaveSliceInfo(NamedTuple):
    """The place of a variable within a larger one, under whose name it is saved."""

    full_name: str
    full_shape: Sequence[int]
    var_offset: Sequence[int]
    var_shape: Sequence[int]

    @property
    def spec(self) -> str:
        """As the Save and Restore ops take it."""
        extents = (f"{a},{b}" for a, b in zip(self.var_offset, self.var_shape, strict=True))
        return f"{' '.join(map(str, self.full_shape))} {':'.join(extents)}"


def variables_by_node(graph: Graph) -> dict[Node, GraphVariable]:
    held = graph.get_collection_ref(_BY_NODE)
    held[:] = held or [{}]
    return held[0]  # type: ignore[no-any-return]


class VariableV1(Variable):
    """A variable that joins collections. In a tf.Graph, a session must run its initializer."""

    _is_intercepted = True
    _save_slice_info: SaveSliceInfo | None = None
    SaveSliceInfo = SaveSliceInfo

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not VariableV1 or holding_graph() is None:
            return object.__new__(cls)
        is_resource = kwargs.get("use_resource")
        if kwargs.get("variable_def") is not None:
            is_resource = kwargs["variable_def"].is_resource
        elif is_resource is None:
            is_resource = resource_variables_enabled()
        return object.__new__(GraphVariable if is_resource else RefVariable)

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        shape: Any = None,
        experimental_enable_variable_lifting: bool | None = None,
    ) -> None:
        if experimental_enable_variable_lifting is False and inside_function():
            raise NotImplementedError("A variable cannot be local to a function.")
        if variable_def is not None:
            self._adopt(variable_def, import_scope)
            return
        if not isinstance(collections, list | tuple | set | None):
            raise ValueError(f"`collections` must be a list of names, not {collections!r}.")
        self._create(
            initial_value,
            trainable=trainable,
            validate_shape=validate_shape,
            name=name,
            dtype=dtype,
            constraint=constraint,
            synchronization=synchronization,
            aggregation=aggregation,
            shape=shape,
        )
        if (graph := dataflow_graph()) is not None:
            keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
            graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * self.trainable, self)

    def _create(self, initial_value: Any, **options: Any) -> None:
        Variable.__init__(self, initial_value, **options)

    def _adopt(self, variable_def: Any, import_scope: str | None) -> None:
        raise ValueError("A `variable_def` names nodes of a tf.Graph, but none is being built.")

    def initialized_value(self) -> Tensor:
        """The value, for use in the initial value of another variable."""
        return self.read_value()

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> VariableV1:
        """The variable whose nodes a VariableDef names in the default graph."""
        return VariableV1(variable_def=variable_def, import_scope=import_scope)


def variable_in_graph(experimental_enable_variable_lifting: bool = True, **options: Any) -> Any:
    """What `tf.Variable(...)` gives while a TensorFlow 1 graph is being built."""
    return type.__call__(VariableV1, **{"use_resource": True} | options)


class GraphVariable(VariableV1):
    """A resource variable in a graph. An update gives a tensor, and happens when that is run."""

    _handle: SymbolicTensor
    _initial_value: Tensor | None
    _initializer_op: Node | None

    def _create(self, initial_value: Any, **options: Any) -> None:
        graph, shape, dtype = holding_graph(), options.pop("shape"), options.pop("dtype")
        assert graph is not None
        validate_shape = options.pop("validate_shape")
        self._configure(initial_value, **options)
        name = options["name"] or "Variable"
        with lifted_to(graph, current_scope()), graph.name_scope(name) as scope:
            with graph.name_scope("Initializer"):
                value = initial_value() if callable(initial_value) else initial_value
                first = convert(value, None if dtype is None else dtypes.as_dtype(dtype))
                first = safe_to_run(first, graph, variables_by_node(graph))
            dims = first._dims if shape is None and validate_shape else shapes.as_dims(shape)
            if not shapes.compatible(dims, first._dims):
                raise ValueError(f"The initial value has shape {first.shape}, not {shape}.")
            self._attach(self._declare(scope, first.dtype, dims), first.dtype, dims)
            self._initialize_with(first, "Assign")
            self._snapshot = self._add_snapshot()

    def _declare(self, scope: str, dtype: DType, dims: shapes.Shape) -> Node:
        attrs = {"dtype": dtype, "shape": dims, "shared_name": scope[:-1]}
        return add_operation(ops.VarHandleOp, name=scope, **attrs)

    def _add_snapshot(self) -> SymbolicTensor:
        op = ops.ReadVariableOp
        return add_operation(op, self._handle, dtype=self._dtype, name=f"Read/{op.name}").outputs[0]

    def _attach(self, node: Node, dtype: DType, dims: shapes.Shape) -> None:
        self._handle, self._dtype, self._dims = node.outputs[0], dtype, dims
        self._shared_name = node.name
        self._identify()
        variables_by_node(node.graph)[node] = self

    def _initialize_with(self, value: Tensor, name: str) -> None:
        self._initial_value = value
        self._initializer_op = self._add_assignment(value, name)

    def _add_assignment(self, value: Tensor, name: str) -> Node:
        return add_operation(ops.AssignVariableOp, self._handle, value, name=name)

    def _adopt(self, variable_def: Any, import_scope: str | None) -> None:
        graph = default_graph()

        def element(name: str) -> Any:
            return graph.as_graph_element(scoped_name(name, import_scope)) if name else None

        node = element(variable_def.variable_name).op
        kinds = variable_def.synchronization, variable_def.aggregation
        self._configure(node, variable_def.trainable, None, None, *kinds)
        self._attach(node, node.attrs["dtype"], node.attrs["shape"])
        self._initial_value = element(variable_def.initial_value_name)
        self._initializer_op = element(variable_def.initializer_name.partition(":")[0])
        self._snapshot = element(variable_def.snapshot_name or variable_def.variable_name)
        if variable_def.HasField("save_slice_info_def"):
            part = variable_def.save_slice_info_def
            extents = map(list, (part.full_shape, part.var_offset, part.var_shape))
            name = scoped_name(part.full_name, import_scope)
            self._save_slice_info = SaveSliceInfo(name, *extents)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """Its VariableDef; None if it is outside `export_scope`."""
        if export_scope and not self.name.startswith(export_scope):
            return None

        def name_of(element: Any) -> str:
            return "" if element is None else unscoped_name(element.name, export_scope)

        proto = pb.VariableDef(
            variable_name=name_of(self._handle),
            initializer_name=name_of(self._initializer_op),
            snapshot_name=name_of(self._snapshot),
            initial_value_name=name_of(self._initial_value),
            is_resource=self._handle.dtype is dtypes.resource,
            trainable=self._trainable,
            synchronization=self._synchronization.value,
            aggregation=self._aggregation.value,
        )
        if (part := self._save_slice_info) is not None:
            part = part._replace(full_name=unscoped_name(part.full_name, export_scope))
            proto.save_slice_info_def.CopyFrom(pb.SaveSliceInfoDef(**part._asdict()))
        return proto

    @property
    def op(self) -> Node:
        return self._handle.op

    @property
    def graph(self) -> Graph:
        return self._handle.graph

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def initializer(self) -> Any:
        """The operation that gives it its initial value."""
        return self._initializer_op

    @property
    def initial_value(self) -> Any:
        return self._initial_value

    def _as_graph_element(self) -> SymbolicTensor:
        return self._snapshot

    def initialized_value(self) -> Tensor:
        """Its value if it has one, and else its initial value."""
        if self._initial_value is None:
            return self.read_value()
        with lifted_to(self.graph, current_scope()):
            return cond(self.is_initialized(), self.read_value, lambda: self._initial_value)  # type: ignore[no-any-return]

    def eval(self, session: Any = None) -> Any:
        """Its value in a session."""
        return run_element(self._as_graph_element(), None, session)

    def load(self, value: Any, session: Any = None) -> None:
        """Gives it a value in a session, and adds nothing to the graph."""
        run_element(self.initializer, {self.initializer.inputs[1]: value}, session)

    def numpy(self) -> NoReturn:
        raise NotImplementedError("This variable has a value only in a session: use eval().")

    def __bool__(self) -> bool:
        return True

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __iadd__(self, other: Any) -> Any:
        return self + other

    def __isub__(self, other: Any) -> Any:
        return self - other

    def __imul__(self, other: Any) -> Any:
        return self * other

    def __itruediv__(self, other: Any) -> Any:
        return self / other


name_operators(GraphVariable)


class RefVariable(GraphVariable):
    """A reference variable: its node gives its value, and ops that take that node can change it."""

    def _declare(self, scope: str, dtype: DType, dims: shapes.Shape) -> Node:
        return add_operation(ops.VariableV2, name=scope, dtype=dtype, shape=dims)

    def _add_snapshot(self) -> SymbolicTensor:
        return add_operation(ops.Identity, self._handle, name="read").outputs[0]

    def _add_assignment(self, value: Tensor, name: str) -> Node:
        is_fixed = self._dims is not None
        return add_operation(ops.Assign, self._handle, value, validate_shape=is_fixed, name=name)

    def _as_graph_element(self) -> SymbolicTensor:
        return self._handle

    @property
    def is_in_reach(self) -> bool:
        """False in a branch, a loop or a function, which a reference cannot enter."""
        return current_graph() in (self.graph, None)

    @functools.cached_property
    def as_resource(self) -> Variable:
        """The same variable by a handle, which can go where a reference cannot."""
        attrs = self.op.attrs
        with lifted_to(self.graph, f"{self.op.name}/"):
            shared = dict(attrs) | {"shared_name": attrs["shared_name"] or self.op.name}
            node = add_operation(ops.VarHandleOp, name="handle", **shared)
        twin: Variable = object.__new__(Variable)
        vars(twin).update(vars(self), _handle=node.outputs[0])
        return twin

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        context.variable_accessed(self)
        return self._snapshot

    value = __tf_tensor__

    def read_value(self) -> Tensor:
        """Its value once the enclosing control dependencies have run."""
        return ops.Identity(self._handle) if self.is_in_reach else self.as_resource.read_value()

    def is_initialized(self, name: str | None = None) -> Tensor:
        if not self.is_in_reach:
            return self.as_resource.is_initialized()
        return ops.IsVariableInitialized(self._handle)

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        return ops.GatherV2(convert(self), as_indices(indices), 0)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        return ops.GatherNd(convert(self), as_indices(indices))

    def count_up_to(self, limit: int) -> Tensor:
        if not self.is_in_reach:
            return self.as_resource.count_up_to(limit)
        return ops.CountUpTo(self._handle, limit=limit)

    def _update(self, op: Op, *arguments: Any, read_value: bool = True, **attrs: Any) -> Any:
        if not self.is_in_reach:
            return self.as_resource._update(op, *arguments, read_value=read_value, **attrs)
        *indices, values = arguments
        twin = getattr(ops, op.name.removeprefix("Resource").removesuffix("VariableOp"))
        inputs = *map(as_indices, indices), convert(values, self._dtype)
        result = twin(self._handle, *inputs, **attrs)
        return result if read_value else result.op


def apply_to_variables(name: str, variables: Sequence[Any], *inputs: Any, **attrs: Any) -> Any:
    """Applies an optimizer's op, or its twin on resources. Returns the node, if there is one."""
    if all(isinstance(each, RefVariable) and each.is_in_reach for each in variables):
        handles = [each.handle for each in variables]
    else:
        resources = [
            each.as_resource if isinstance(each, RefVariable) else each for each in variables
        ]
        for each in resources:
            context.variable_accessed(each)
        name, handles = f"Resource{name}", [each.handle for each in resources]
    getattr(ops, name).many(*handles, *inputs, **attrs)
    graph = current_graph()
    return None if graph is None else graph.nodes[-1]


def variable_of(item: Any) -> Any:
    """A variable, given itself or the tensor of its node."""
    if isinstance(item, Variable):
        return item
    if isinstance(item, SymbolicTensor) and item.op.type in (
        "Variable",
        "VariableV2",
        "VarHandleOp",
    ):
        if (known := variables_by_node(item.graph).get(item.op)) is not None:
            return known
        with item.graph.as_default():
            is_resource = item.dtype is dtypes.resource
            return VariableV1.from_proto(
                pb.VariableDef(variable_name=item.name, is_resource=is_resource)
            )
    raise TypeError(f"Expected a variable, but got {item!r}.")
