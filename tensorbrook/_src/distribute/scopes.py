"""Being in a strategy's scope."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.strategy import Scope, Strategy
from tensorbrook._src.state.creation import variable_creator_scope


class StrategyScope:
    """Enters cross-replica mode, and has `creator` make the variables. It may be entered again."""

    def __init__(
        self,
        strategy: Strategy,
        creator: Callable[..., Any],
        placement: Callable[[], Scope] = contextlib.nullcontext,
    ) -> None:
        self._strategy, self._creator, self._placement = strategy, creator, placement
        self._entered: list[Scope] = []

    def __enter__(self) -> Strategy:
        block = self._block()
        block.__enter__()
        self._entered.append(block)
        return self._strategy

    def __exit__(self, *exception: Any) -> None:
        self._entered.pop().__exit__(None, None, None)

    @contextlib.contextmanager
    def _block(self) -> Iterator[None]:
        mode = modes.local.mode
        if mode is None or mode.strategy.extended._is_default:
            creating = variable_creator_scope(self._creator)
            with modes.entered(self._strategy, None), creating, self._placement():
                yield
        elif mode.strategy is self._strategy:
            yield
        else:
            raise RuntimeError(
                f"Mixing different tf.distribute.Strategy objects: the scope of {self._strategy!r} "
                f"cannot be entered under {mode.strategy!r}."
            )


class _Lasting(threading.local):
    scope: Scope | None = None


_lasting = _Lasting()


def experimental_set_strategy(strategy: Strategy | None) -> None:
    """Puts this thread in a strategy's scope until the next call. None ends the last one."""
    if _lasting.scope is not None:
        _lasting.scope.__exit__(None, None, None)
        _lasting.scope = None
    if modes.local.mode is not None:
        raise RuntimeError("`experimental_set_strategy` cannot be called in a strategy's scope.")
    if strategy is not None:
        _lasting.scope = strategy.scope()
        _lasting.scope.__enter__()
