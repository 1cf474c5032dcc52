"""Two ways to be in a `with` block that a generator's context manager does not offer."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import Any

Scope = contextlib.AbstractContextManager[Any]


class Reusable(contextlib.ContextDecorator):
    """May be entered again and again, as TensorFlow's scopes may. Each time it calls `make`."""

    def __init__(self, make: Callable[[], Scope]) -> None:
        self._make = make
        self._local = threading.local()

    def __enter__(self) -> Any:
        block = self._make()
        value = block.__enter__()
        vars(self._local).setdefault("entered", []).append(block)
        return value

    def __exit__(self, *exception: Any) -> None:
        self._local.entered.pop().__exit__(None, None, None)


class Lasting(threading.local):
    """Keeps a thread in a scope, beyond the call that enters it."""

    _scope: Scope | None = None

    def leave(self) -> None:
        scope, self._scope = self._scope, None
        if scope is not None:
            scope.__exit__(None, None, None)

    def enter(self, scope: Scope) -> None:
        scope.__enter__()
        self._scope = scope
