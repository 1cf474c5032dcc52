"""tf.Variable."""

from __future__ import annotations

import itertools
from typing import Any

from tensorbrook._src.core import context, dtypes, shapes
from tensorbrook._src.core.composite import TypeSpec
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import EagerTensor, Operand, Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.graph.replay import evaluate_now
from tensorbrook._src.ops.variables import VariableCell
from tensorbrook._src.state.trackable import Trackable

_serial_numbers = itertools.count()


class Variable(Operand, Trackable):
    """A tensor's worth of mutable state. Each read is a snapshot that later writes leave alone."""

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
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
        experimental_enable_variable_lifting: bool = True,
    ) -> None:
        if initial_value is None:
            raise ValueError("A variable needs an `initial_value`.")
        wanted = None if dtype is None else dtypes.as_dtype(dtype)
        graph = current_graph()
        if graph is not None:
            graph.variable_created()
        with context.scoped(handler=None, recorders=()):
            value = initial_value() if callable(initial_value) else initial_value
        first: Any = evaluate_now(convert(value, wanted))
        static_shape = first._dims if shape is None else shapes.as_dims(shape)
        if not shapes.compatible(static_shape, first._dims):
            raise ValueError(f"The initial value has shape {first.shape}, which is not {shape}.")
        self._dtype: DType = first.dtype
        self._dims = static_shape
        self._handle: Tensor = EagerTensor(
            VariableCell(first._value, static_shape, first.dtype), dtypes.resource
        )
        self._trainable = True if trainable is None else trainable
        self._shared_name = name or "Variable"
        self._unique_id = f"{self._shared_name}_{next(_serial_numbers)}"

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

    def read_value(self) -> Tensor:
        state = local.state
        handle = self._handle
        if state.handler is None and not state.recorders and type(handle) is EagerTensor:
            return EagerTensor(handle._value.read(), self._dtype)
        context.variable_accessed(self)
        return ops.ReadVariableOp(handle, dtype=self._dtype)

    value = read_value

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        return self.read_value()

    def numpy(self) -> Any:
        if local.state.handler is not None:
            raise NotImplementedError("numpy() is only available when executing eagerly.")
        return self.read_value().numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        tensor: Any = self.read_value()
        return tensor.__array__(dtype, copy)

    def __int__(self) -> int:
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def assign(
        self, value: Any, use_locking: Any = None, name: str | None = None, read_value: bool = True
    ) -> Any:
        tensor = convert(value, self._dtype)
        shape = tensor._dims
        if shape != self._dims and not shapes.compatible(shape, self._dims):
            raise ValueError(
                f"Cannot assign a value of shape {tensor.shape} to variable {self.name!r}, "
                f"whose shape is {self.shape}."
            )
        handle = self._handle
        if local.state.handler is None and type(tensor) is EagerTensor is type(handle):
            handle._value.write(tensor._value)
        else:
            ops.AssignVariableOp.many(handle, tensor)
        return self if read_value else None

    def assign_add(
        self, delta: Any, use_locking: Any = None, name: str | None = None, read_value: bool = True
    ) -> Any:
        ops.AssignAddVariableOp.many(self._handle, convert(delta, self._dtype))
        return self if read_value else None

    def assign_sub(
        self, delta: Any, use_locking: Any = None, name: str | None = None, read_value: bool = True
    ) -> Any:
        ops.AssignSubVariableOp.many(self._handle, convert(delta, self._dtype))
        return self if read_value else None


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
