"""A variable's storage, and who may write to it in place."""

from __future__ import annotations

import contextlib
import threading
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from sys import getrefcount
from typing import Any, Protocol

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.allocation import aligned_empty
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, HandleData, Opaque
from tensorbrook._src.core.shapes import Shape, format_shape


def _count_for_sole_owner() -> int:
    """What `getrefcount` gives for an object that one attribute and one local name hold."""
    holder = types.SimpleNamespace(array=np.empty(0))
    array = holder.array
    return getrefcount(array)


_SOLE_OWNER = _count_for_sole_owner()
# Below this many elements, a new array is cheaper than finding out that the old one will do.
_IN_PLACE_SIZE = 1 << 14


class Lease:
    """A step's right to write to some variables, which lasts until anything else uses one.

    A training loop that touches its variables only in its step so pays for them once, and then for
    one lock a call.
    """

    __slots__ = ("__weakref__", "arrays", "cells", "lock")

    def __init__(self, cells: Sequence[VariableCell]) -> None:
        self.cells = cells
        self.lock = threading.RLock()
        # What the holder keeps of the arrays that it took. None while it has no right to them.
        self.arrays: Any = None


_BRIEF_LEASE = Lease(())


class Dependent(Protocol):
    def expire(self) -> None: ...


class Version:
    """Stands for one value of one variable, and knows what has been computed from it."""

    __slots__ = ("dependents",)

    def __init__(self) -> None:
        self.dependents: weakref.WeakSet[Dependent] = weakref.WeakSet()


class VariableCell(Opaque):
    """The current value of a variable.

    Reads share the array and take no lock. So a writer that wants to change it in place holds
    `lock` and `take`s the array on lease; any other use waits for the writer, and ends the lease.
    """

    __slots__ = ("_aligned", "_lease", "_version", "array", "handle_data", "lock")
    handle_data: HandleData

    def __init__(self, array: Array | None, shape: Shape, dtype: DType) -> None:
        self.array = array
        self.handle_data = HandleData(shape, dtype)
        self.lock = threading.RLock()
        self._lease: Lease | None = None
        self._version: Version | None = None  # Made when something first depends on it.
        # The array that `take` last made, if the value is still that one.
        self._aligned: Callable[[], Array | None] = lambda: None

    def lend(self, lease: Lease | None) -> None:
        """Ends any lease, and starts this one. The caller holds `lock`."""
        if self._lease is not None:
            with self._lease.lock:
                self._lease.arrays, self._lease.cells = None, ()
        self._lease = lease
        if lease is not None and self._version is not None:
            self._end_version()

    def _end_version(self) -> None:
        version, self._version = self._version, None
        for dependent in list(version.dependents) if version else ():
            dependent.expire()

    def read_version(self, dependent: Dependent) -> tuple[Array, Version]:
        """The value and its version. `dependent` expires before the variable next changes."""
        with self.lock:
            array = self.read()
            self._version = self._version or Version()
            self._version.dependents.add(dependent)
            return array, self._version

    def read(self) -> Array:
        # In this order: either a writer sees our reference, or we see its lease.
        array = self.array
        if self._lease is not None:
            del array
            with self.lock:
                self.lend(None)
                array = self.array
        if array is None:
            raise errors.FailedPreconditionError(None, None, "The variable has no value yet")
        return array

    def write(self, array: Array) -> None:
        with self.lock:
            if self._lease is not None:
                self.lend(None)
            if self._version is not None:
                self._end_version()
            self.array = array

    def take(self, lease: Lease, aligned: bool = False) -> Array:
        """The value, as a row-major array that nothing else can see, and so may be written to.

        This alone decides whether an update is in place: the array is copied if any tensor or view
        shares it. The caller holds `lock`.
        """
        self.read()
        self.lend(lease)
        array = self.array
        assert array is not None
        if getrefcount(array) == _SOLE_OWNER:
            base = array.base
            if array is self._aligned():
                if getrefcount(base) == _SOLE_OWNER:  # Views of a view refer to its base.
                    return array
            elif base is None and not aligned and array.flags.carray:
                return array
        new = (np.empty if array.dtype.hasobject else aligned_empty)(array.shape, array.dtype)
        new[...] = array
        self.array = new
        if new.base is not None:
            self._aligned = weakref.ref(new)
        return new

    def edit(self, change: Callable[[Array], object]) -> None:
        """Lets `change` write into the value. It must raise, if at all, before it writes."""
        with self.lock:
            try:
                change(self.take(_BRIEF_LEASE))
            finally:
                self._lease = None

    def combine(self, function: np.ufunc, operand: Array) -> None:
        """Replaces the value with `function(value, operand)`."""
        with self.lock:
            shape = self.read().shape
            if shape != operand.shape:
                raise ValueError(
                    f"Cannot update a variable of shape {format_shape(shape)} "
                    f"with a value of shape {format_shape(operand.shape)}"
                )
            # Taking a shared array would copy it, which costs more than a new result does.
            if operand.size >= _IN_PLACE_SIZE and not self._is_shared():
                self.edit(lambda array: function(array, operand, out=array))
                return
            result = function(self.array, operand)
            if self._version is not None:
                self._end_version()
            self.array = result if shape else np.asarray(result)

    def _is_shared(self) -> bool:
        array = self.array
        return getrefcount(array) > _SOLE_OWNER


@contextlib.contextmanager
def locked(cells: Sequence[VariableCell]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for cell in sorted(cells, key=id):  # One order for all threads, so none can deadlock.
            stack.enter_context(cell.lock)
        yield
