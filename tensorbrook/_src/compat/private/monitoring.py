"""Stands in for `tensorflow.python.eager.monitoring`. The values stay in the process."""

from __future__ import annotations

import collections
import functools
from typing import Any, ClassVar


class _Cell:
    def __init__(self, value: Any) -> None:
        self._value = value

    def value(self) -> Any:
        return self._value

    def set(self, value: Any) -> None:
        self._value = value

    def increase_by(self, value: int) -> None:
        self._value += value


class _Metric:
    _first: ClassVar[Any] = 0

    def __init__(self, name: str, description: str, *labels: str) -> None:
        self._labels = labels
        self._cells = collections.defaultdict[Any, _Cell](functools.partial(_Cell, self._first))

    def get_cell(self, *labels: str) -> _Cell:
        if len(labels) != len(self._labels):
            raise ValueError(f"Expected a value for each of {self._labels}, but got {labels}.")
        return self._cells[labels]


Counter = IntGauge = _Metric


class BoolGauge(_Metric):
    _first = False


class StringGauge(_Metric):
    _first = ""
