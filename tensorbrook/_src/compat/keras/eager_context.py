"""Stands in for `tensorflow.python.eager.context`."""

from __future__ import annotations

import contextlib

from tensorbrook._src.core.context import scoped
from tensorbrook._src.library.flow.scopes import executing_eagerly as executing_eagerly


class _Context:
    executing_eagerly = staticmethod(executing_eagerly)

    def clear_kernel_cache(self) -> None:
        """There is nothing to drop: compiled code goes with its function."""


def context() -> _Context:
    return _Context()


def async_wait() -> None:
    """Returns once every op that was started has run, which each has by the time it returns."""


def eager_mode() -> contextlib.AbstractContextManager[None]:
    """Runs the ops of a `with` block at once, even while a graph is being built."""
    return contextlib.nullcontext() if executing_eagerly() else scoped(handler=None)
