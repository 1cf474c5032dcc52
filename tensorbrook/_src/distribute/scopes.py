"""Being in a strategy's scope."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.devices.scopes import Lasting, Reusable
from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.strategy import Scope, Strategy
from tensorbrook._src.state.creation import variable_creator_scope

_lasting = Lasting()


def strategy_scope(strategy: Strategy, creator: Callable[..., Any]) -> Scope:
    """Enters cross-replica mode, and has `creator` make the variables."""

    @contextlib.contextmanager
    def block() -> Iterator[Strategy]:
        mode = modes.local.mode
        if mode is None or mode.strategy.extended._is_default:
            with modes.entered(strategy, None), variable_creator_scope(creator):
                yield strategy
        elif mode.strategy is strategy:
            yield strategy
        else:
            raise RuntimeError(
                f"Mixing different tf.distribute.Strategy objects: the scope of {strategy!r} "
                f"cannot be entered under {mode.strategy!r}."
            )

    return Reusable(block)


def experimental_set_strategy(strategy: Strategy | None) -> None:
    """Puts this thread in a strategy's scope until the next call. None ends the last one."""
    _lasting.leave()
    if modes.local.mode is not None:
        raise RuntimeError("`experimental_set_strategy` cannot be called in a strategy's scope.")
    if strategy is not None:
        _lasting.enter(strategy.scope())
