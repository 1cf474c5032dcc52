"""tf.distribute.OneDeviceStrategy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.local import LocalExtended, computing_on
from tensorbrook._src.distribute.options import ReduceOp
from tensorbrook._src.distribute.scopes import strategy_scope
from tensorbrook._src.distribute.strategy import AnyFunction, Keywords, Scope, Strategy


class OneDeviceExtended(LocalExtended):
    """One replica, with plain variables on its device."""

    def __init__(self, strategy: Strategy, device: Any) -> None:
        super().__init__(strategy, [device])

    def _scope(self) -> Scope:
        return strategy_scope(self._strategy, self._create_variable)

    def _create_variable(self, next_creator: AnyFunction, **arguments: Any) -> Any:
        with computing_on(self._devices[0]):
            variable = next_creator(**arguments)
        variable._distribute_strategy = self._strategy
        return variable

    def _reduce_to(self, reduce_op: ReduceOp, value: Any, destinations: Any, options: Any) -> Any:
        return value

    def _gather(self, value: Any, axis: Any, options: Any) -> Any:
        return value

    def _update(self, var: Any, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        with modes.entered(self._strategy, None, 0), computing_on(self._devices[0]):
            return fn(var, *args, **kwargs)


class OneDeviceStrategy(Strategy):
    """Puts variables, and the functions that it runs, on one device."""

    def __init__(self, device: Any) -> None:
        super().__init__(OneDeviceExtended(self, device))
