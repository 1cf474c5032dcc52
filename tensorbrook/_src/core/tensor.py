"""Tensors. `operators` gives them their arithmetic and slicing."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.context import Placer
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.shapes import Shape, TensorShape

CPU_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"


class Reference:
    """A hashable stand-in for a tensor or variable, equal only for the very same object."""

    __slots__ = ("_target",)

    def __init__(self, target: Any) -> None:
        self._target = target

    def deref(self) -> Any:
        return self._target

    def __hash__(self) -> int:
        return id(self._target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __repr__(self) -> str:
        return f"<Reference wrapping {self._target!r}>"


class Operand:
    """What tensors and variables share: Python's operators."""

    __slots__ = ()
    # Makes `array + tensor` defer to the tensor.
    __array_priority__ = 100

    def ref(self) -> Reference:
        return Reference(self)

    experimental_ref = ref

    def __hash__(self) -> int:
        raise TypeError(f"{type(self).__name__} is unhashable. Use its .ref() as the key.")

    if TYPE_CHECKING:

        def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor: ...
        def __add__(self, other: Any) -> Tensor: ...
        def __radd__(self, other: Any) -> Tensor: ...
        def __sub__(self, other: Any) -> Tensor: ...
        def __rsub__(self, other: Any) -> Tensor: ...
        def __mul__(self, other: Any) -> Tensor: ...
        def __rmul__(self, other: Any) -> Tensor: ...
        def __truediv__(self, other: Any) -> Tensor: ...
        def __rtruediv__(self, other: Any) -> Tensor: ...
        def __floordiv__(self, other: Any) -> Tensor: ...
        def __rfloordiv__(self, other: Any) -> Tensor: ...
        def __mod__(self, other: Any) -> Tensor: ...
        def __rmod__(self, other: Any) -> Tensor: ...
        def __pow__(self, other: Any) -> Tensor: ...
        def __rpow__(self, other: Any) -> Tensor: ...
        def __matmul__(self, other: Any) -> Tensor: ...
        def __rmatmul__(self, other: Any) -> Tensor: ...
        def __and__(self, other: Any) -> Tensor: ...
        def __rand__(self, other: Any) -> Tensor: ...
        def __or__(self, other: Any) -> Tensor: ...
        def __ror__(self, other: Any) -> Tensor: ...
        def __xor__(self, other: Any) -> Tensor: ...
        def __rxor__(self, other: Any) -> Tensor: ...
        def __lt__(self, other: Any) -> Tensor: ...
        def __le__(self, other: Any) -> Tensor: ...
        def __gt__(self, other: Any) -> Tensor: ...
        def __ge__(self, other: Any) -> Tensor: ...
        def __getitem__(self, other: Any) -> Tensor: ...
        def __eq__(self, other: Any) -> Any: ...
        def __ne__(self, other: Any) -> Any: ...
        def __neg__(self) -> Tensor: ...
        def __pos__(self) -> Tensor: ...
        def __abs__(self) -> Tensor: ...
        def __invert__(self) -> Tensor: ...


_REFLECTED_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor"
_OTHER_OPERATORS = "lt le gt ge eq ne neg abs invert getitem"


class Tensor(Operand):
    """An immutable array of one dtype: a value now, or the result of a node in a graph."""

    __slots__ = ("__dict__", "__weakref__", "dtype")
    dtype: DType
    # Libraries copy these methods, and the two below, to classes that act as tensors.
    OVERLOADABLE_OPERATORS = frozenset(
        [f"__{side}{name}__" for name in _REFLECTED_OPERATORS.split() for side in ("", "r")]
        + [f"__{name}__" for name in _OTHER_OPERATORS.split()]
    )

    def __bool__(self) -> bool:
        raise TypeError(f"A {type(self).__name__} has no truth value.")

    def __nonzero__(self) -> bool:
        return bool(self)

    @property
    def _dims(self) -> Shape:
        raise NotImplementedError

    @property
    def _fact(self) -> Fact:
        raise NotImplementedError

    @property
    def shape(self) -> TensorShape:
        return shapes.wrap_shape(self._dims)

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    @property
    def device(self) -> str:
        return CPU_DEVICE

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        shapes.merge(self._dims, shapes.as_dims(shape))

    def __len__(self) -> int:
        match self._dims:
            case (int(length), *_):
                return length
            case ():
                raise TypeError("A scalar tensor has no len().")
        raise TypeError(f"len() is unknown for shape {self.shape}. Use tf.shape(x)[0].")

    def __iter__(self) -> Iterator[Tensor]:
        if self._dims == ():
            raise TypeError("Cannot iterate over a scalar tensor.")
        return (self[index] for index in range(len(self)))

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self

    if TYPE_CHECKING:

        def numpy(self) -> Any: ...


class EagerTensor(Tensor):
    """A tensor with a value. Its array is never written to, so tensors share arrays freely.

    A tensor on another device, or one that is still being computed, is of a subclass whose `_value`
    waits and copies. So short cuts test for this very type, and all else uses `isinstance`.
    """

    __slots__ = ("_value",)
    _value: Any  # An ndarray, or an Opaque for a resource or variant.
    # True for an asset's path, which graphs take as an input because loading changes it.
    _is_late_bound = False
    # Of a subclass: what receives the ops that take it.
    _placer: ClassVar[Placer]

    def __init__(self, value: Any, dtype: DType) -> None:
        self._value = value
        self.dtype = dtype

    @property
    def _dims(self) -> tuple[int, ...]:
        return self._value.shape  # type: ignore[no-any-return]

    @property
    def _fact(self) -> Fact:
        if self.dtype.is_opaque:
            return Fact(self._value.shape, self.dtype, handle=self._value.handle_data)
        return Fact(
            self._value.shape, self.dtype, value=None if self._is_late_bound else self._value
        )

    def _array(self) -> Any:
        if self.dtype.is_opaque:
            raise TypeError(f"A tensor of dtype {self.dtype.name} has no NumPy value.")
        return self._value

    def numpy(self) -> Any:
        """A writable copy of the value; a NumPy scalar or bytes for a scalar."""
        array = self._array()
        return array.copy() if array.ndim else array[()]

    @property
    def backing_device(self) -> str:
        return self.device

    def cpu(self) -> EagerTensor:
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy:
            return np.array(self._array(), dtype)
        view = self._array().view()
        view.flags.writeable = False
        return np.array(view, dtype=dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if self.dtype in (dtypes.string, dtypes.bfloat16):
            raise BufferError(f"A {self.dtype.name} tensor cannot be exported through DLPack.")
        return self._dlpack_exporter().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array().__dlpack_device__()

    def _dlpack_exporter(self) -> Any:
        """A consumer may write to what it receives, so it gets a copy."""
        return self._array().copy()

    def __bool__(self) -> bool:
        array = self._array()
        return bool(array) if array.size else False

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __index__(self) -> int:
        return operator.index(self._array())

    def _item(self) -> Any:
        array = self._array()
        if array.size != 1:
            raise TypeError(f"A tensor of shape {self.shape} cannot become a Python scalar.")
        return array.item()

    def __reduce__(self) -> tuple[Any, ...]:
        return EagerTensor, (self._array(), self.dtype)

    def __format__(self, format_spec: str) -> str:
        if self.dtype.is_opaque:
            return format(repr(self), format_spec)
        return format(self.numpy(), format_spec)

    def _text(self, render: Any) -> str:
        if self.dtype.is_opaque:
            return f"<{type(self._value).__name__}>"
        value = self.numpy()
        # `format` gives what `repr` does for a Python number, without NumPy's name for the type.
        text = format(value) if render is repr and isinstance(value, np.generic) else render(value)
        return "\n" + text if "\n" in text else text

    def __str__(self) -> str:
        return f"tf.Tensor({self._text(str)}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={self._text(repr)}>"


def dims(tensor: Tensor) -> Shape:
    """The static shape of a tensor, as a plain tuple."""
    return tensor._dims


def rank_of(tensor: Tensor) -> int | None:
    shape = tensor._dims
    return None if shape is None else len(shape)


def static_value(tensor: Tensor) -> Any:
    """The tensor's array if it is known without running a graph, else None. Do not write to it."""
    return tensor._fact.value


def from_array(array: Any) -> EagerTensor:
    """Wraps, without copying, an array that nothing will write to."""
    return EagerTensor(array, dtypes.from_numpy(array.dtype))
