"""What is known of a tensor before it is computed: the input and output of shape rules."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.shapes import Dims, Shape

Array = NDArray[Any]


class HandleData(NamedTuple):
    """The contents of a resource or variant: a variable's value, a list's elements."""

    shape: Shape
    dtype: DType


class Opaque:
    """What a scalar of dtype resource or variant holds in place of an array."""

    __slots__ = ()
    shape: tuple[int, ...] = ()

    @property
    def handle_data(self) -> HandleData | None:
        return None


class Fact:
    """A tensor's shape and dtype, with its value or some of its integers where known."""

    __slots__ = ("dtype", "handle", "partial", "shape", "value")

    def __init__(
        self,
        shape: Shape,
        dtype: DType = dtypes.float32,
        *,
        value: Array | None = None,
        partial: Dims | None = None,
        handle: HandleData | None = None,
    ) -> None:
        self.shape = shape
        # A rule need not give its results' dtypes: the op's signature sets them.
        self.dtype = dtype
        self.value = value
        # The flattened elements of a small integer tensor, with None for those unknown.
        self.partial = partial
        self.handle = handle

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    def integers(self) -> Dims | None:
        """The elements of an integer scalar or vector; None if even their number is unknown."""
        if self.value is not None:
            return tuple(self.value.ravel().tolist())
        if self.partial is not None:
            return self.partial
        match self.shape:
            case ():
                return (None,)
            case (int(length),):
                return (None,) * length
        return None

    def scalar(self) -> Any:
        """The value of a one-element tensor as a Python number, or None if unknown."""
        if self.value is None:
            return None
        if self.value.size != 1:
            raise ValueError(f"Expected a scalar, but got shape {list(self.value.shape)}")
        return self.value.item()
