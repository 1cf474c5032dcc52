"""Static shapes: plain tuples inside the runtime, `TensorShape` for users."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeGuard, overload

from tensorbrook._src.services import Service

# None stands for an unknown extent or, in place of the tuple, an unknown rank.
Dims = tuple[int | None, ...]
Shape = Dims | None

_shape_protos: Service[Any] = Service("shape_protos")


def is_static(shape: Shape) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def element_count(shape: Shape) -> int | None:
    return math.prod(shape) if is_static(shape) else None


def format_shape(shape: Shape) -> str:
    if shape is None:
        return "<unknown>"
    return "[" + ",".join("?" if extent is None else str(extent) for extent in shape) + "]"


def compatible(a: Shape, b: Shape) -> bool:
    """Whether one tensor could have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(
        x is None or y is None or x == y for x, y in zip(a, b, strict=True)
    )


def merge(a: Shape, b: Shape) -> Shape:
    """All that is known of a tensor that has both shapes."""
    if not compatible(a, b):
        raise ValueError(f"Shapes {format_shape(a)} and {format_shape(b)} are incompatible")
    if a is None or b is None:
        return b if a is None else a
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def relax(a: Shape, b: Shape) -> Shape:
    """All that is known of a tensor that has one shape or the other."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def broadcast(a: Shape, b: Shape) -> Shape:
    if a == b:
        return a
    if a is None or b is None:
        return None
    rank = max(len(a), len(b))
    result = []
    for x, y in zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True):
        if x not in (1, None, y) and y not in (1, None):
            raise ValueError(f"Incompatible shapes: {format_shape(a)} vs. {format_shape(b)}")
        result.append(y if x == 1 or (x is None and y != 1) else x)
    return tuple(result)


def _extent(value: Any) -> int | None:
    if value is None or type(value) is Dimension:
        return None if value is None else value.value
    try:
        extent = operator.index(value)
    except TypeError:
        raise TypeError(f"A dimension must be an integer or None, not {value!r}") from None
    if extent < 0:
        raise ValueError(f"Dimension {extent} must be >= 0")
    return extent


def as_dims(value: Any) -> Shape:
    """The shape that a TensorShape, a sequence, one integer or None describes."""
    if value is None:
        return None
    if isinstance(value, TensorShape):
        return value._dims
    try:
        extents = iter(value)
    except TypeError:
        if hasattr(value, "unknown_rank"):  # A TensorShapeProto.
            return _shape_protos().shape_from_proto(value)  # type: ignore[no-any-return]
        return (_extent(value),)
    return tuple(map(_extent, extents))


def _dimension_operator(function: Callable[[int, int], Any], gives_extent: bool) -> Any:
    def method(self: Dimension, other: Any) -> Any:
        try:
            a, b = self.value, _extent(other)
        except (TypeError, ValueError):
            return NotImplemented
        result = None if a is None or b is None else function(a, b)
        return Dimension(result) if gives_extent else result

    return method


class Dimension:
    """An item of `TensorShape.dims`. Arithmetic and comparisons on an unknown one are unknown."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value: int | None = _extent(value)

    def is_compatible_with(self, other: Any) -> bool:
        return compatible((self.value,), (_extent(other),))

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def merge_with(self, other: Any) -> Dimension:
        return Dimension(*merge((self.value,), (_extent(other),)) or ())

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("An unknown dimension is not an integer.")
        return self.value

    def __bool__(self) -> bool:
        return bool(self.value)

    __add__ = __radd__ = _dimension_operator(operator.add, True)
    __mul__ = __rmul__ = _dimension_operator(operator.mul, True)
    __sub__ = _dimension_operator(operator.sub, True)
    __floordiv__ = _dimension_operator(operator.floordiv, True)
    __mod__ = _dimension_operator(operator.mod, True)
    __eq__ = _dimension_operator(operator.eq, False)
    __ne__ = _dimension_operator(operator.ne, False)
    __lt__ = _dimension_operator(operator.lt, False)
    __le__ = _dimension_operator(operator.le, False)
    __gt__ = _dimension_operator(operator.gt, False)
    __ge__ = _dimension_operator(operator.ge, False)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)


class _KnownDimension(int):
    """An extent that serves both as an integer and as TensorFlow 1's `Dimension`."""

    @property
    def value(self) -> int:
        return int(self)

    def __mul__(self, other: Any) -> Any:
        product = super().__mul__(other)
        return _KnownDimension(product) if type(product) is int else product

    def __getattr__(self, name: str) -> Any:
        return getattr(Dimension(int(self)), name)


def _as_v1_item(extent: int | None) -> Any:
    """Only for a user's code: the library reads shapes as integers under either behaviour."""
    if sys._getframe(2).f_globals.get("__name__", "").startswith("tensorbrook."):
        return extent
    return Dimension(None) if extent is None else _KnownDimension(extent)


class TensorShape:
    """What is known of a tensor's shape before it is computed."""

    __slots__ = ("_dims",)
    # Set by `disable_v2_tensorshape`.
    _gives_dimensions = False

    def __init__(self, dims: Any) -> None:
        self._dims: Shape = as_dims(dims)

    def _known_rank(self, action: str) -> Dims:
        if self._dims is None:
            raise ValueError(f"Cannot {action} a shape with unknown rank.")
        return self._dims

    @property
    def rank(self) -> int | None:
        return None if self._dims is None else len(self._dims)

    ndims = rank

    def as_proto(self) -> Any:
        return _shape_protos().shape_to_proto(self._dims)

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self._dims is None else [Dimension(extent) for extent in self._dims]

    def as_list(self) -> list[int | None]:
        return list(self._known_rank("call as_list() on"))

    def num_elements(self) -> int | None:
        return element_count(self._dims)

    def is_fully_defined(self) -> bool:
        return is_static(self._dims)

    def is_compatible_with(self, other: Any) -> bool:
        return compatible(self._dims, as_dims(other))

    def merge_with(self, other: Any) -> TensorShape:
        return wrap_shape(merge(self._dims, as_dims(other)))

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor of this shape also fits `other`."""
        return isinstance(other, TensorShape) and relax(self._dims, other._dims) == other._dims

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        return wrap_shape(relax(self._dims, as_dims(other)))

    def most_specific_common_supertype(self, others: Any) -> TensorShape | None:
        if not all(isinstance(other, TensorShape) for other in others):
            return None
        return functools.reduce(TensorShape.most_specific_compatible_shape, others, self)

    def with_rank(self, rank: int | None) -> TensorShape:
        self.assert_has_rank(rank)
        return self if rank is None else self.merge_with((None,) * rank)

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self._dims is not None and len(self._dims) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self._dims is not None and len(self._dims) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int | None) -> None:
        if rank is not None and self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        self.assert_has_rank(TensorShape(other).rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        if not is_static(self._dims):
            raise ValueError(f"Shape {self} is not fully defined")

    def concatenate(self, other: Any) -> TensorShape:
        tail = as_dims(other)
        return wrap_shape(None if self._dims is None or tail is None else self._dims + tail)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __len__(self) -> int:
        return len(self._known_rank("take the length of"))

    def __iter__(self) -> Iterator[int | None]:
        dims = self._known_rank("iterate over")
        return iter(tuple(map(_as_v1_item, dims)) if self._gives_dimensions else dims)

    def __bool__(self) -> bool:
        return self._dims is not None

    @overload
    def __getitem__(self, key: int) -> int | None: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> int | TensorShape | None:
        if isinstance(key, slice):
            return wrap_shape(None if self._dims is None else self._dims[key])
        extent = None if self._dims is None else self._dims[key]
        return _as_v1_item(extent) if self._gives_dimensions else extent

    def __eq__(self, other: object) -> bool:
        try:
            return self._dims == as_dims(other)
        except (TypeError, ValueError):
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._dims)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._dims,)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._dims is None else list(self._dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)


def wrap_shape(dims: Shape) -> TensorShape:
    """A TensorShape for dimensions that need no checking."""
    shape = TensorShape.__new__(TensorShape)
    shape._dims = dims
    return shape
