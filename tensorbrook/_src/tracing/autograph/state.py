"""Access to the variables of a running function that a branch or a loop assigns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any

from tensorbrook._src.tracing.autograph import jumps
from tensorbrook._src.tracing.autograph.syntax import RESULT

UNDEFINED: Any = object()


class Slot:
    """A variable, an attribute or an item.

    is_live: code after the statement, or the next step of the loop, may read it.
    is_read_first: a step of the loop may read it before it assigns it.
    """

    def __init__(self, name: str, owner: Any, key: Any, is_item: bool) -> None:
        self.name = name
        self._owner, self._key, self._is_item = owner, key, is_item
        self.is_live = self.is_read_first = True
        self.is_local = isinstance(owner, CellType)
        self.is_flag, self.is_result = jumps.is_flag(name), name == RESULT

    @property
    def label(self) -> str:
        return "The returned value" if self.is_result else repr(self.name)

    def get(self) -> Any:
        owner, key = self._owner, self._key
        try:
            return owner[key] if self._is_item else getattr(owner, key)
        except (AttributeError, LookupError, ValueError):  # An empty cell raises ValueError.
            return UNDEFINED

    def set(self, value: Any) -> None:
        owner, key = self._owner, self._key
        if value is self.get():
            return
        if self._is_item and value is UNDEFINED:
            del owner[key]
        elif self._is_item:
            owner[key] = value
        elif value is UNDEFINED:
            delattr(owner, key)
        else:
            setattr(owner, key, value)


class State:
    """The slots of one statement.

    mention: a function that mentions the `assigned` variables, and so has their cells.
    places: for each attribute or item, its text, a function that gives its owner and key, and
        whether it is an item.
    """

    def __init__(
        self,
        mention: FunctionType,
        assigned: Sequence[str],
        live: Sequence[str],
        read_first: Sequence[str],
        places: Sequence[tuple[str, Callable[[], tuple[Any, Any]], bool]],
    ) -> None:
        cells = dict(zip(mention.__code__.co_freevars, mention.__closure__ or (), strict=True))
        self.slots = []
        for name in assigned:
            if name in cells:
                slot = Slot(name, cells[name], "cell_contents", is_item=False)
            else:
                slot = Slot(name, mention.__globals__, name, is_item=True)
            slot.is_live, slot.is_read_first = name in live, name in read_first
            self.slots.append(slot)
        for text, locate, is_item in places:
            try:
                owner, key = locate()
            except (NameError, AttributeError, LookupError):
                continue  # The statement itself makes the owner.
            self.slots.append(Slot(text, owner, key, is_item))

    def get(self) -> list[Any]:
        return [slot.get() for slot in self.slots]

    def set(self, values: Sequence[Any]) -> None:
        for slot, value in zip(self.slots, values, strict=True):
            slot.set(value)
