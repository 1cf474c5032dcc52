"""The strategy in force when a program has chosen none, and the questions about the current one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.options import InputContext, ReduceOp, ValueContext
from tensorbrook._src.distribute.strategy import (
    AnyFunction,
    Keywords,
    ReplicaContext,
    Scope,
    Strategy,
    StrategyExtended,
)


class _DefaultExtended(StrategyExtended):
    """One replica, with plain variables and datasets, on whatever device is current."""

    _is_default = True

    @property
    def _num_replicas_in_sync(self) -> int:
        return 1

    @property
    def worker_devices(self) -> NoReturn:
        raise RuntimeError("The default strategy has no devices of its own.")

    parameter_devices = worker_devices

    def _scope(self) -> Scope:
        if has_strategy():
            raise RuntimeError(f"The default strategy cannot be used under {get_strategy()!r}.")
        return contextlib.nullcontext(self._strategy)

    def _call_for_each_replica(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        with modes.entered(self._strategy, ReplicaContext(self._strategy, 0)):
            return fn(*args, **kwargs)

    def _merge_call(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        with modes.entered(self._strategy, None):
            return fn(self._strategy, *args, **kwargs)

    def _reduce_to(self, reduce_op: ReduceOp, value: Any, destinations: Any, options: Any) -> Any:
        return value

    def _gather(self, value: Any, axis: Any, options: Any) -> Any:
        return value

    def _update(self, var: Any, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        return fn(var, *args, **kwargs)

    def _distribute_dataset(self, dataset: Any, options: Any) -> Any:
        return dataset

    def _datasets_from_function(self, fn: Callable[[InputContext], Any], options: Any) -> Any:
        return fn(InputContext())

    def _values_from_function(self, fn: Callable[[ValueContext], Any]) -> Any:
        return fn(ValueContext())

    def _use_merge_call(self) -> bool:
        return False

    def colocate_vars_with(self, colocate_with_variable: Any) -> Scope:
        return contextlib.nullcontext()

    def variable_created_in_scope(self, v: Any) -> bool:
        return getattr(v, "_distribute_strategy", None) is None


class _DefaultStrategy(Strategy):
    def __init__(self) -> None:
        super().__init__(_DefaultExtended(self))

    def __reduce__(self) -> str:
        """There is only one, so a copy of what refers to it, such as an optimizer, shares it."""
        return "_STRATEGY"


_STRATEGY = _DefaultStrategy()
_OUTSIDE = modes.Mode(_STRATEGY, ReplicaContext(_STRATEGY, 0))


def get_strategy() -> Strategy:
    """The strategy whose scope this thread is in, or else the default one."""
    return (modes.local.mode or _OUTSIDE).strategy


def has_strategy() -> bool:
    """Whether the current strategy is another than the default one."""
    return get_strategy() is not _STRATEGY


def get_replica_context() -> ReplicaContext | None:
    """The context of the replica that is running; None in cross-replica context."""
    return (modes.local.mode or _OUTSIDE).replica


def in_cross_replica_context() -> bool:
    """Whether this thread acts for all replicas, as it does in a scope or a `merge_call`."""
    return get_replica_context() is None
