"""The one kind of variant tensor that is not a scalar: a vector, such as a stacked list makes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import HandleData, Opaque


class VariantVector(Opaque):
    """It is read as an array's rows are, so the ops that turn rows into a list take it."""

    __slots__ = ("items", "shape")

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = tuple(items)
        self.shape = (len(self.items),)

    @property
    def handle_data(self) -> HandleData:
        return HandleData(self.shape, dtypes.variant)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: tuple[int, Any]) -> Any:
        return self.items[key[0]]

    def zeros_like(self) -> VariantVector:
        return VariantVector(item.zeros_like() for item in self.items)

    def __add__(self, other: VariantVector) -> VariantVector:
        return VariantVector(a + b for a, b in zip(self.items, other.items, strict=True))
