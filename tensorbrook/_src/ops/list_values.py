"""The immutable list that a variant tensor holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import HandleData, Opaque
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops.arrays import add, zeros, zeros_like

# The writes to one index, newest first: a version, the value or None, and the earlier writes.
_History = tuple[int, Any, "_History | None"]


class TensorList(Opaque):
    """A list of tensors of one dtype. An element that was never set stands for zeros.

    A list and those derived from it share one store, in which every write carries a version. A
    list sees the writes up to its own version, so a write costs O(1) and changes no earlier list.
    Only the first write to each version may use the store: any other starts from a copy.
    """

    __slots__ = ("_store", "_ticket", "_version", "_zeros_of", "capacity", "handle_data", "length")
    handle_data: HandleData

    def __init__(self, contents: HandleData, length: int = 0, capacity: int = -1) -> None:
        self.handle_data = contents
        self.length = length
        self.capacity = capacity
        self._store: dict[int, _History] = {}
        self._version = 0
        # Holds one item until a write takes it. Taking is atomic, so threads need no lock.
        self._ticket: list[None] = []
        # For a gradient: the list whose elements give the shapes of those that are not set.
        self._zeros_of: TensorList | None = None

    def _with_length(self, length: int) -> TensorList:
        result = object.__new__(TensorList)
        result.handle_data, result.length, result.capacity = self.handle_data, length, self.capacity
        result._store, result._version, result._ticket = self._store, self._version, self._ticket
        result._zeros_of = self._zeros_of
        return result

    def stored(self, index: int) -> Any:
        """The element at `index`, or None if it is not set."""
        history = self._store.get(index)
        while history is not None and history[0] > self._version:
            history = history[2]
        return None if history is None else history[1]

    def stored_elements(self) -> dict[int, Any]:
        pairs = ((index, self.stored(index)) for index in list(self._store) if index < self.length)
        return {index: value for index, value in pairs if value is not None}

    def element_shapes(self) -> set[tuple[int, ...]]:
        """Those of its elements, with the shapes that unset ones are known to have."""
        found = {value.shape for value in self.stored_elements().values()}
        model = self._zeros_of
        while model is not None:
            found.update(value.shape for value in model.stored_elements().values())
            model = model._zeros_of
        return found

    def _claim_store(self) -> bool:
        if self._version > 2 * len(self._store):
            return False  # A copy lets go of the overwritten values, which are now the majority.
        try:
            self._ticket.pop()
        except IndexError:
            return False
        return True

    def _dropped(self, indices: range) -> list[int]:
        """The indices at which the store still holds elements of a longer, earlier list."""
        candidates = indices if len(indices) < len(self._store) else self._store
        return [index for index in candidates if index in indices and index in self._store]

    def updated(self, changes: Mapping[int, Any], length: int) -> TensorList:
        """A list of `length` elements with `changes` made. Those added and not given are unset."""
        result = self._with_length(length)
        if self._claim_store():
            if length > self.length + 1 or (length > self.length and self.length not in changes):
                changes = {**dict.fromkeys(self._dropped(range(self.length, length))), **changes}
        else:
            result._store, result._version = {}, 0
            changes = {**self.stored_elements(), **changes}
        store = result._store
        result._version = version = result._version + len(changes)
        for index, value in changes.items():
            store[index] = version, value, store.get(index)
        result._ticket = [None]
        return result

    def resized(self, length: int) -> TensorList:
        return self._with_length(length) if length <= self.length else self.updated({}, length)

    def read(self, index: int, shape: Shape) -> Any:
        """An element. `shape` is what the caller knows of it, in case it is not set."""
        if not 0 <= index < self.length:
            raise ValueError(f"Cannot read element {index} of a list of {self.length} elements")
        value = self.stored(index)
        if value is not None:
            return value
        declared, dtype = self.handle_data
        shape = shapes.merge(shape, declared)
        if dtype.is_opaque or not shapes.is_static(shape):
            model = self._zeros_of
            while model is not None:
                if (value := model.stored(index)) is not None:
                    return zeros_like(value)
                model = model._zeros_of
            for other in self.stored_elements().values():
                shape = shapes.merge(shape, other.shape)
        if dtype.is_opaque or not shapes.is_static(shape):
            raise ValueError(
                f"Element {index} of the list was never set, and its shape "
                f"{format_shape(shape)} is not known well enough to make zeros"
            )
        return zeros(shape, dtype.numpy)

    def zeros_like(self) -> TensorList:
        result = TensorList(self.handle_data, self.length)
        result._zeros_of = self if self._store else self._zeros_of
        return result

    def __add__(self, other: TensorList) -> TensorList:
        """The elementwise sum, in time proportional to the elements set in the sparser list."""
        if self.length != other.length:
            raise ValueError(f"Cannot add lists of {self.length} and {other.length} elements")
        dense, sparse = (self, other) if len(self._store) >= len(other._store) else (other, self)
        changes = {
            index: value if (old := dense.stored(index)) is None else add(old, value)
            for index, value in sparse.stored_elements().items()
        }
        result = dense.updated(changes, self.length)
        result._zeros_of = dense._zeros_of or sparse._zeros_of
        return result
