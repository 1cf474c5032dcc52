"""What the handle of a queue holds."""

from __future__ import annotations

import collections
import heapq
import itertools
import math
import random
import threading
from collections.abc import Callable, Iterable, Sequence

from tensorbrook._src.core import errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Opaque
from tensorbrook._src.core.shapes import Shape

# One array for each component.
Element = Sequence[Array]


class Queue(Opaque):
    """Elements that threads put in and take out, first in first out. Both may have to wait."""

    def __init__(self, dtypes: Sequence[DType], shapes: Sequence[Shape], capacity: int) -> None:
        self.dtypes, self.shapes = tuple(dtypes), tuple(shapes)
        self.is_closed = False
        self._capacity = math.inf if capacity < 0 else capacity
        self._elements: collections.deque[Element] = collections.deque()
        self._changed = threading.Condition()
        self._is_cancelled = False
        self._unfinished_puts = 0
        # How many elements stay behind while it is open.
        self._reserve = 0
        # The size that each waiting taker needs, which may be above the capacity.
        self._awaited: list[int] = []

    def __len__(self) -> int:
        return len(self._elements)

    def _push(self, element: Element) -> None:
        self._elements.append(element)

    def _pop(self) -> Element:
        return self._elements.popleft()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        if not condition():
            self._changed.notify_all()
            self._changed.wait_for(condition)

    def _has_room(self) -> bool:
        return self._is_cancelled or len(self) < max([self._capacity, *self._awaited])

    def put(self, elements: Iterable[Element]) -> None:
        with self._changed:
            if self.is_closed:
                raise errors.CancelledError(None, None, "The queue is closed")
            self._unfinished_puts += 1
            try:
                for element in elements:
                    self._wait_for(self._has_room)
                    if self._is_cancelled:
                        raise errors.CancelledError(None, None, "The enqueue was cancelled")
                    self._push(element)
            finally:
                self._unfinished_puts -= 1
                self._changed.notify_all()

    def take(self, count: int, or_fewer: bool = False) -> list[Element]:
        """`count` elements. With `or_fewer`, a closed queue gives those that it has left."""
        needed = count + self._reserve if count else 0
        with self._changed:
            self._awaited.append(needed)
            try:
                self._wait_for(
                    lambda: len(self) >= needed or (self.is_closed and not self._unfinished_puts)
                )
            finally:
                self._awaited.remove(needed)
            if len(self) < (min(count, 1) if or_fewer else count):
                message = f"The queue is closed, with {len(self)} of the {count} elements wanted"
                raise errors.OutOfRangeError(None, None, message)
            self._changed.notify_all()
            return [self._pop() for _ in range(min(count, len(self)))]

    def close(self, cancel_pending_puts: bool) -> None:
        with self._changed:
            self.is_closed = True
            self._is_cancelled |= cancel_pending_puts
            self._changed.notify_all()


class ShufflingQueue(Queue):
    """Gives its elements in a random order."""

    def shuffle(self, reserve: int, seeds: tuple[int, int]) -> None:
        self._reserve = reserve
        self._random = random.Random(str(seeds) if any(seeds) else None)

    def _pop(self) -> Element:
        elements, at = self._elements, self._random.randrange(len(self))
        elements[at], elements[-1] = elements[-1], elements[at]
        return elements.pop()


class PriorityQueue(Queue):
    """Gives first the element whose first component is least."""

    def __init__(self, dtypes: Sequence[DType], shapes: Sequence[Shape], capacity: int) -> None:
        super().__init__(dtypes, shapes, capacity)
        self._heap: list[tuple[int, int, Element]] = []
        self._arrivals = itertools.count()

    def __len__(self) -> int:
        return len(self._heap)

    def _push(self, element: Element) -> None:
        heapq.heappush(self._heap, (int(element[0]), next(self._arrivals), element))

    def _pop(self) -> Element:
        return heapq.heappop(self._heap)[-1]
