"""tf.Variable."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from tensorbrook._src.core import context, dtypes, shapes, slicing
from tensorbrook._src.core.composite import TypeSpec
from tensorbrook._src.core.context import local, quiet
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, TensorShape
from tensorbrook._src.core.tensor import CPU_DEVICE, EagerTensor, Operand, Tensor, rank_of
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.graph.replay import evaluate_now
from tensorbrook._src.ops import building
from tensorbrook._src.ops.variable_cell import VariableCell
from tensorbrook._src.state.creation import (
    Interceptable,
    VariableAggregation,
    VariableSynchronization,
)
from tensorbrook._src.state.name_scope import current_scope
from tensorbrook._src.state.trackable import Trackable

_serial_numbers = itertools.count()
_READ = ops.ReadVariableOp
_new = object.__new__
VALUE_KEY = "VARIABLE_VALUE"


def _refuse_in_place(symbol: str, remedy: str) -> Callable[[Any, Any], NoReturn]:
    def refuse(self: Any, other: Any) -> NoReturn:
        raise RuntimeError(
            f"`variable {symbol}= value` would replace the variable with a tensor. Use "
            f"`variable.{remedy}` to change it, or `variable {symbol} value` for a new tensor."
        )

    return refuse


def _scatter_method(kind: str, summary: str) -> Callable[..., Any]:
    def scatter(
        self: Variable, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        slices = _require_slices(sparse_delta)
        return self._update(getattr(ops, f"ResourceScatter{kind}"), slices.indices, slices.values)

    scatter.__doc__ = f"{summary} the rows that `sparse_delta`, an IndexedSlices, lists."
    return scatter


def _scatter_nd_method(kind: str, summary: str) -> Callable[..., Any]:
    def scatter_nd(self: Variable, indices: Any, updates: Any, name: str | None = None) -> Any:
        return self._update(getattr(ops, f"ResourceScatterNd{kind}"), indices, updates)

    scatter_nd.__doc__ = f"{summary} the elements or slices whose coordinates `indices` holds."
    return scatter_nd


def _require_slices(sparse_delta: Any) -> IndexedSlices:
    if not isinstance(sparse_delta, IndexedSlices):
        raise TypeError(f"`sparse_delta` must be a tf.IndexedSlices, not {sparse_delta!r}.")
    return sparse_delta


class Variable(Operand, Trackable, metaclass=Interceptable):
    """A tensor's worth of mutable state. Each read is a snapshot that later writes leave alone.

    Every update is atomic, whatever `use_locking` says.
    """

    # The copies of a distributed variable, one for each local replica.
    _values: tuple[Variable, ...] = ()
    # For such a copy: its replica's logical CPU. It is kept on the first, whose memory they share.
    _nominal_device = ""

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        import_scope: Any = None,
        constraint: Any = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        shape: Any = None,
        experimental_enable_variable_lifting: bool = True,
    ) -> None:
        if variable_def is not None or import_scope is not None:
            raise ValueError("`variable_def` and `import_scope` belong to TensorFlow 1 graphs.")
        self._configure(initial_value, trainable, name, constraint, synchronization, aggregation)
        if (graph := current_graph()) is not None:
            if experimental_enable_variable_lifting is False:
                raise NotImplementedError(
                    "A variable cannot be local to a function: leave "
                    "experimental_enable_variable_lifting on."
                )
            graph.variable_created()
        with context.scoped(recorders=()):
            value = initial_value() if callable(initial_value) else initial_value
            first = evaluate_now(convert(value, None if dtype is None else dtypes.as_dtype(dtype)))
        static_shape = first._dims if shape is None else shapes.as_dims(shape)
        if not shapes.compatible(static_shape, first._dims):
            raise ValueError(f"The initial value has shape {first.shape}, which is not {shape}.")
        self._dtype: DType = first.dtype
        self._dims: Shape = static_shape
        self._allocate(first)

    def _configure(
        self,
        initial_value: Any,
        trainable: bool | None,
        name: str | None,
        constraint: Any,
        synchronization: Any,
        aggregation: Any,
    ) -> None:
        if initial_value is None:
            raise ValueError("A variable needs an `initial_value`.")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"`constraint` must be None or a callable, not {constraint!r}.")
        self._constraint = constraint
        self._synchronization = VariableSynchronization(synchronization or 0)
        self._aggregation = VariableAggregation(aggregation or 0)
        if trainable is None:
            trainable = self._synchronization is not VariableSynchronization.ON_READ
        self._trainable = trainable
        self._shared_name = current_scope() + ("Variable" if name is None else name)

    def _allocate(self, value: Any) -> None:
        if local.state.placer is None:
            cell = VariableCell(value._value, self._dims, self._dtype)
            self._handle: Tensor = EagerTensor(cell, dtypes.resource)
        else:
            with context.scoped(handler=None, recorders=()):
                self._handle = ops.VarHandleOp(dtype=self._dtype, shape=self._dims)
                ops.AssignVariableOp.many(self._handle, value)
        self._identify()

    def _identify(self) -> None:
        self._read_attrs = {"dtype": self._dtype}
        self._unique_id = f"{self._shared_name}_{next(_serial_numbers)}"

    def _copies_in_use(self) -> tuple[Variable, ...]:
        """What an op that changes the variable through its handle must be applied to."""
        return (self,)

    def _with_handle(self, handle: Tensor) -> Variable:
        """The stand-in for this variable inside a function that takes it as an argument."""
        stand_in = object.__new__(type(self))
        stand_in.__dict__.update(self.__dict__, _handle=handle)
        return stand_in

    @property
    def handle(self) -> Tensor:
        return self._handle

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> TensorShape:
        return shapes.wrap_shape(self._dims)

    @property
    def trainable(self) -> bool:
        return self._trainable

    @property
    def name(self) -> str:
        return f"{self._shared_name}:0"

    @property
    def device(self) -> str:
        if not isinstance(self._handle, EagerTensor):
            return CPU_DEVICE
        return self._nominal_device or self._handle.device

    @property
    def constraint(self) -> Any:
        """The projection that optimizers apply after each step, or None."""
        return self._constraint

    @property
    def synchronization(self) -> VariableSynchronization:
        return self._synchronization

    @property
    def aggregation(self) -> VariableAggregation:
        return self._aggregation

    @property
    def initializer(self) -> None:
        """None, since a variable has its value from the start."""
        return None

    @property
    def initial_value(self) -> NoReturn:
        raise RuntimeError("A variable does not keep its initial value.")

    @property
    def _type_spec(self) -> VariableSpec:
        return VariableSpec(self._dims, self._dtype, self._trainable)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Narrows the shapes that later assignments may have."""
        self._dims = shapes.merge(self._dims, shapes.as_dims(shape))

    def is_initialized(self, name: str | None = None) -> Tensor:
        return ops.VarIsInitializedOp(self._handle)

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        state = local.state
        handle = self._handle
        if state.handler is not None or state.placer is not None or type(handle) is not EagerTensor:
            context.variable_accessed(self)
            return _READ(handle, dtype=self._dtype)
        # An eager read has nothing to check, so it bypasses dispatch.
        value = _new(EagerTensor)
        value._value = handle._value.read()
        value.dtype = self._dtype
        if state.recorders:
            for recorder in state.recorders:
                recorder.variable_accessed(self)
                recorder.record(_READ, (handle,), (value,), self._read_attrs)
        return value

    def read_value(self) -> Tensor:
        """The current value."""
        return self.__tf_tensor__()

    value = read_value_no_copy = read_value

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """The rows at `indices`. Their gradient is an IndexedSlices."""
        context.variable_accessed(self)
        return ops.ResourceGather(self._handle, as_indices(indices), dtype=self._dtype)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        """The elements or slices whose coordinates `indices` holds."""
        context.variable_accessed(self)
        return ops.ResourceGatherNd(self._handle, as_indices(indices), dtype=self._dtype)

    def __getitem__(self, key: Any) -> Tensor:
        part: Any = slicing.get_item(self, key)
        part.assign = functools.partial(self._assign_slice, key)
        return part  # type: ignore[no-any-return]

    def numpy(self) -> Any:
        """A writable copy of the current value."""
        if local.state.handler is not None:
            raise NotImplementedError("numpy() is only available when executing eagerly.")
        return self.read_value().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        tensor: Any = self.read_value()
        return tensor.__array__(dtype, copy)

    def __bool__(self) -> bool:
        return bool(self.read_value())

    def __int__(self) -> int:
        return int(self.read_value())  # type: ignore[call-overload,no-any-return]

    def __float__(self) -> float:
        return float(self.read_value())  # type: ignore[arg-type]

    def __complex__(self) -> complex:
        return complex(self.read_value())  # type: ignore[call-overload,no-any-return]

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.read_value())

    def assign(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Replaces the value."""
        if type(value) is not EagerTensor or value.dtype is not self._dtype:
            value = convert(value, self._dtype)
        handle, state = self._handle, local.state
        if (
            state.handler is None
            and state.placer is None
            and type(value) is EagerTensor
            and type(handle) is EagerTensor
            and value._value.shape == self._dims
        ):
            handle._value.write(value._value)
            return self if read_value else None
        if not shapes.compatible(value._dims, self._dims):
            raise ValueError(
                f"Cannot assign a value of shape {value.shape} to variable {self.name!r}, "
                f"whose shape is {self.shape}."
            )
        return self._update(ops.AssignVariableOp, value, read_value=read_value)

    def assign_add(
        self, delta: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Adds `delta`, which has the variable's shape."""
        return self._combine(np.add, "Add", delta, read_value)

    def assign_sub(
        self, delta: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Subtracts `delta`, which has the variable's shape."""
        return self._combine(np.subtract, "Sub", delta, read_value)

    def _combine(self, function: np.ufunc, kind: str, delta: Any, read_value: bool) -> Any:
        dtype, handle = self._dtype, self._handle
        if type(delta) is not EagerTensor or delta.dtype is not dtype:
            if isinstance(delta, IndexedSlices) and delta.shape.is_compatible_with(self._dims):
                scatter = getattr(ops, f"ResourceScatter{kind}")
                return self._update(scatter, delta.indices, delta.values, read_value=read_value)
            delta = convert(delta, dtype)
        state = local.state
        if (
            state.handler is None
            and state.placer is None
            and type(delta) is EagerTensor
            and type(handle) is EagerTensor
            and delta._value.shape == self._dims
            and dtype.is_numeric
        ):
            quiet().run(handle._value.combine, function, delta._value)
            return self if read_value else None
        return self._update(getattr(ops, f"Assign{kind}VariableOp"), delta, read_value=read_value)

    def _update(self, op: Op, *arguments: Any, read_value: bool = True, **attrs: Any) -> Any:
        """Applies an op that takes this variable, then any indices, then the new values.

        Where only edges order effects, the result is a tensor or an operation that runs the update.
        """
        *indices, values = arguments
        if (graph := current_graph()) is not None:
            graph.variable_accessed(self)
        op.many(self._handle, *map(as_indices, indices), convert(values, self._dtype), **attrs)
        if graph is None or graph.keeps_program_order:
            return self if read_value else None
        if not read_value:
            return graph.nodes[-1]
        with graph.control_dependencies(graph.nodes[-1:]):
            return self.read_value()

    def _assign_slice(self, key: Any, val: Any, name: str | None = None) -> Any:
        bounds, masks = slicing.slice_arguments(key)
        return self._update(ops.ResourceStridedSliceAssign, *bounds, val, read_value=True, **masks)

    scatter_add = _scatter_method("Add", "Adds to")
    scatter_sub = _scatter_method("Sub", "Subtracts from")
    scatter_mul = _scatter_method("Mul", "Multiplies")
    scatter_div = _scatter_method("Div", "Divides")
    scatter_min = _scatter_method("Min", "Lowers to the given values")
    scatter_max = _scatter_method("Max", "Raises to the given values")
    scatter_update = _scatter_method("Update", "Replaces")
    scatter_nd_add = _scatter_nd_method("Add", "Adds to")
    scatter_nd_sub = _scatter_nd_method("Sub", "Subtracts from")
    scatter_nd_min = _scatter_nd_method("Min", "Lowers to the given values")
    scatter_nd_max = _scatter_nd_method("Max", "Raises to the given values")
    scatter_nd_update = _scatter_nd_method("Update", "Replaces")

    def batch_scatter_update(
        self, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        """`scatter_update` for each entry of the leading axes, which the indices share."""
        slices = _require_slices(sparse_delta)
        indices, rank = slices.indices, rank_of(slices.indices)
        if rank is None:
            raise ValueError("batch_scatter_update needs indices whose rank is known.")
        shapes.merge(self._dims and self._dims[: rank - 1], indices.shape[:-1]._dims)
        shape = building.shape_of(indices, indices.dtype)
        zero, one = (convert(number, indices.dtype) for number in (0, 1))
        batch = []
        for axis in range(rank - 1):
            counted = ops.Reshape(ops.Range(zero, shape[axis], one), [-1] + [1] * (rank - axis - 1))
            batch.append(ops.BroadcastTo(counted, shape))
        return self.scatter_nd_update(ops.Pack([*batch, indices], axis=-1), slices.values)

    def count_up_to(self, limit: int) -> Tensor:
        """Adds one and returns the count before that; OutOfRangeError once it is at `limit`."""
        return ops.ResourceCountUpTo(self._handle, limit=limit, T=self._dtype)

    def load(self, value: Any, session: Any = None) -> None:
        """An older spelling of `assign`."""
        if session is not None:
            raise NotImplementedError("A variable has one value, which no session holds.")
        self.assign(value)

    __iadd__ = _refuse_in_place("+", "assign_add(value)")
    __isub__ = _refuse_in_place("-", "assign_sub(value)")
    __imul__ = _refuse_in_place("*", "assign(variable * value)")
    __itruediv__ = _refuse_in_place("/", "assign(variable / value)")
    __ipow__ = _refuse_in_place("**", "assign(variable ** value)")

    def _should_act_as_resource_variable(self) -> None:
        """Libraries recognise a variable by the presence of this method."""

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {VALUE_KEY: self.read_value()}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> Any:
        return self.assign(restored_tensors[VALUE_KEY])

    def _export_to_saved_model_graph(
        self, object_map: Any, tensor_map: Any = None, options: Any = None, **kwargs: Any
    ) -> list[Tensor]:
        """The tensors that functions capture for it. A library's wrapper passes the call on."""
        object_map[self] = self
        return [self._handle]

    def _write_object_proto(self, proto: Any, options: Any) -> None:
        """Describes the variable in a SavedObject."""
        saved = proto.variable
        saved.name, saved.dtype = self._shared_name, self._dtype.code
        saved.trainable = self._trainable
        saved.synchronization = self._synchronization.value
        saved.aggregation = self._aggregation.value
        saved.shape.unknown_rank = self._dims is None
        for extent in self._dims or ():
            saved.shape.dim.add(size=-1 if extent is None else extent)
        if options.experimental_variable_policy.value is not None:
            saved.device = self.device

    def __copy__(self) -> Variable:
        return self

    def __getstate__(self) -> tuple[dict[str, Any], Tensor]:
        attributes = {name: item for name, item in vars(self).items() if name != "_handle"}
        with context.scoped(handler=None, recorders=()):
            return attributes, self.read_value()

    def __setstate__(self, state: tuple[dict[str, Any], Tensor]) -> None:
        vars(self).update(state[0])
        self._allocate(state[1])

    def __format__(self, format_spec: str) -> str:
        return format(self.read_value(), format_spec) if format_spec else str(self)

    def __repr__(self) -> str:
        text = f"<tf.Variable {self.name!r} shape={self.shape} dtype={self._dtype.name}"
        if local.state.handler is not None or not isinstance(self._handle, EagerTensor):
            return f"{text}>"
        with context.scoped(recorders=()):
            value: Any = self.read_value()
        return f"{text}, numpy={value._text(repr)}>"


def as_indices(indices: Any) -> Tensor:
    tensor = convert(indices)
    # An empty list is float32 only for want of a reason.
    return tensor if tensor.dtype.is_integer else convert(indices, hint=dtypes.int32)


class VariableSpec(TypeSpec):
    """Describes the variables that a function's argument may be."""

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, trainable: bool = True) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype)
        self.trainable = trainable

    @property
    def value_type(self) -> type:
        return Variable

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.trainable

    def __repr__(self) -> str:
        return f"VariableSpec(shape={self.shape}, dtype={self.dtype!r}, trainable={self.trainable})"
