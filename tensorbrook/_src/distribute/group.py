"""The processes that train together, and what they do together.

Before any data moves, the workers tell one another what they are about to do. So a worker that has
finished, or that does something else than the others, causes an error and never a wrong sum.
"""

from __future__ import annotations

import contextlib
import hashlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from tensorbrook._src.core import errors, settings
from tensorbrook._src.core.facts import Array

DEFAULT_TIMEOUT_SECONDS = 600.0
DEFAULT_BUCKET_BYTES = 4 << 20
# What a worker may announce, besides the positive digest of a collective and the negative one of a
# checkpoint.
FINISHED = 0
_SUMMED_AS_THEY_ARE = frozenset(map(np.dtype, ["f4", "f8", "c8", "c16", "i4", "i8", "u4", "u8"]))


class Transport(Protocol):
    """Each method waits for all workers, and raises TimeoutError after `timeout` seconds."""

    rank: int
    size: int

    def announce(self, word: int, timeout: float) -> list[int]:
        """The word of each worker."""

    def add_up(self, vector: Array, timeout: float) -> None:
        """Replaces a vector by the sum of all workers' vectors, the same to the bit for each."""

    def all_gather(self, item: Any, timeout: float) -> list[Any]:
        """The picklable item of each worker."""

    def close(self, is_in_order: bool) -> None:
        """Ends this worker's part, which may have been left in the middle of a collective."""


def _patience(timeout: float | None) -> float:
    """The seconds that a wait may take. Zero means no limit, as in TensorFlow."""
    if timeout is not None:
        return timeout or math.inf
    return settings.seconds("TENSORBROOK_COLLECTIVE_TIMEOUT", DEFAULT_TIMEOUT_SECONDS)


def _digest(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest()) + 1


def _listed(ranks: Sequence[int]) -> str:
    return f"worker{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}"


def _summed_as(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype in _SUMMED_AS_THEY_ARE:
        return dtype
    return np.dtype(np.int64 if dtype.kind in "iu" else np.float32)


def _buckets(arrays: Sequence[Array], limit: int) -> Iterator[list[int]]:
    """The positions of arrays that travel together: alike in dtype, and up to `limit` bytes."""
    for dtype in dict.fromkeys(array.dtype for array in arrays):
        bucket: list[int] = []
        size = 0
        for position, array in enumerate(arrays):
            if array.dtype == dtype:
                if bucket and size + array.nbytes > limit:
                    yield bucket
                    bucket, size = [], 0
                bucket.append(position)
                size += array.nbytes
        yield bucket


class Group:
    """This process alone, or with the others that `transport` reaches."""

    def __init__(self, transport: Transport | None = None, timeout: float | None = None) -> None:
        self.rank, self.size = (transport.rank, transport.size) if transport else (0, 1)
        self.timeout = timeout
        self._transport: Any = transport
        self._lock = threading.RLock()
        # Once a worker has left a collective halfway, the workers no longer keep step.
        self._is_in_step = True

    @contextlib.contextmanager
    def _turn(self, what: str, timeout: float | None) -> Iterator[float]:
        """Gives the seconds that each wait may take."""
        seconds = _patience(self.timeout if timeout is None else timeout)
        with self._lock:
            if not self._is_in_step:
                message = "An earlier collective failed. Restart the workers from a checkpoint."
                raise errors.UnavailableError(None, None, message)
            self._is_in_step = False
            try:
                yield seconds
            except TimeoutError:
                message = (
                    f"Worker {self.rank} waited {seconds:g} s for the others to {what}. One has "
                    "died or is stuck; if it only needs more time, raise `timeout_seconds` in "
                    "CommunicationOptions, or TENSORBROOK_COLLECTIVE_TIMEOUT."
                )
                raise errors.DeadlineExceededError(None, None, message) from None
            self._is_in_step = True

    def _meet(self, what: str, details: str, timeout: float) -> None:
        """Waits until all workers are about to do the same."""
        word = _digest((what + details).encode())
        words = self._transport.announce(word, timeout)
        while min(words) < 0:  # Some worker has written a checkpoint by itself.
            words = self._transport.announce(word, timeout)
        if set(words) == {word}:
            return
        self._is_in_step = True
        if finished := [rank for rank, other in enumerate(words) if other == FINISHED]:
            message = f"Worker {self.rank} is to {what}, but {_listed(finished)} exited."
            raise errors.UnavailableError(None, None, message)
        plans = self._transport.all_gather(f"{what} {details:.300}", timeout)
        listed = "; ".join(f"worker {rank} is to {plan}" for rank, plan in enumerate(plans))
        raise errors.invalid_argument(
            f"All workers must make the same collective calls in the same order, but {listed}"
        )

    def all_reduce(
        self, arrays: Sequence[Array], bucket_bytes: int = 0, timeout: float | None = None
    ) -> list[Array]:
        """The sums over all workers. Small arrays are fused, and half precision is widened."""
        results = list(arrays)
        details = " ".join([f"{array.dtype.name}{list(array.shape)}" for array in arrays])
        with self._turn("sum", timeout) as seconds:
            self._meet("sum", f"{details} in packs of {bucket_bytes}", seconds)
            for bucket in _buckets(arrays, bucket_bytes or DEFAULT_BUCKET_BYTES):
                dtype = arrays[bucket[0]].dtype
                fused = np.concatenate([arrays[i] for i in bucket], None, dtype=_summed_as(dtype))
                self._transport.add_up(fused, seconds)
                fused, start = fused.astype(dtype, copy=False), 0
                for position in bucket:
                    array = arrays[position]
                    results[position] = fused[start : start + array.size].reshape(array.shape)
                    start += array.size
        return results

    def all_gather(
        self, item: Any, what: str = "gather", details: str = "", timeout: float | None = None
    ) -> list[Any]:
        """Each worker's item. All must give the same `what` and `details`."""
        if self.size == 1:
            return [item]
        with self._turn(what, timeout) as seconds:
            self._meet(what, details, seconds)
            return self._transport.all_gather(item, seconds)  # type: ignore[no-any-return]

    def broadcast(
        self, item: Any, what: str, details: str = "", timeout: float | None = None
    ) -> Any:
        """The chief's item."""
        return self.all_gather(None if self.rank else item, what, details, timeout)[0]

    def barrier(self) -> None:
        self.all_gather(None, "meet")

    def write_once(self, write: Callable[[], None], read: Callable[[], bytes]) -> bool:
        """Calls `write`, unless `read` finds what the chief has just written. Tells if it did.

        The other workers need not call this. It returns when they next do something together.
        """
        is_chief, chiefs = self.rank == 0, None
        if is_chief:
            write()
        own = -_digest(read() if is_chief else b"")
        # A lost worker is no reason to lose a checkpoint. The next collective reports it.
        with (
            contextlib.suppress(errors.UnavailableError, errors.DeadlineExceededError),
            self._turn("save a checkpoint, or go on training", None) as seconds,
        ):
            chiefs = self._transport.announce(own, seconds)[0]
        if is_chief or chiefs == -_digest(read()):
            return is_chief
        write()
        return True

    def close(self) -> None:
        self._transport.close(self._is_in_step)


ALONE = Group()
