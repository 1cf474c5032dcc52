"""Moving averages of the variables and tensors of a graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorbrook._src.compat.v1 import collections
from tensorbrook._src.compat.v1.optimizer import create_slot, filled_like
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.compat.v1.variables import holding_graph
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.flow.scopes import group
from tensorbrook._src.library.training import moving_average
from tensorbrook._src.ops.building import cast


@api
def assign_moving_average(
    variable: Any, value: Any, decay: Any, zero_debias: bool = True, name: str | None = None
) -> Any:
    """Moves a variable towards `value`. With `zero_debias`, as if it had not started from zero."""
    decay = cast(convert(decay, hint=variable.dtype), variable.dtype)
    if not zero_debias:
        return variable.assign_sub((variable - value) * (1 - decay))
    biased = create_slot(variable, filled_like(variable, 0), "biased")
    steps = create_slot(variable, lambda: convert(0, variable.dtype), "local_step")
    average = biased.assign_sub((biased - value) * (1 - decay))
    return variable.assign(average / (1 - decay ** convert(steps.assign_add(1))))


def _key(item: Any) -> str:
    return item.name if isinstance(item, Tensor) else item._unique_id  # type: ignore[attr-defined,no-any-return]


class ExponentialMovingAverage(moving_average.ExponentialMovingAverage):
    """Keeps a decaying average of each variable, or in a tf.Graph of each tensor too."""

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        super().__init__(decay, num_updates, zero_debias, name)
        self._zero_debias = zero_debias

    def _shadow(self, item: Any) -> Any:
        if not item.dtype.is_floating:
            raise TypeError(f"{item.name} is {item.dtype.name}, not floating-point.")
        if _key(item) not in self._averages:
            is_tensor = isinstance(item, Tensor)
            first = filled_like(item, 0) if is_tensor else item.initialized_value
            self._averages[_key(item)] = create_slot(item, first, self.name)
            if not is_tensor:
                collections.add_to_collection(collections.GraphKeys.MOVING_AVERAGE_VARIABLES, item)
        return self._averages[_key(item)]

    def apply(self, var_list: Iterable[Any] | None = None) -> Any:
        """Moves each average towards its current value: in a graph, when the result is run."""
        if holding_graph() is None:
            return super().apply(var_list)
        items = collections.trainable_variables() if var_list is None else list(var_list)
        shadows = list(map(self._shadow, items))
        with name_scope(self.name) as scope:
            decay = self._current_decay()
            updates = [
                assign_moving_average(shadow, x, decay, self._zero_debias and isinstance(x, Tensor))
                for shadow, x in zip(shadows, items, strict=True)
            ]
            return group(updates, name=scope)

    def average(self, var: Any) -> Any:
        """The variable that holds the average of `var`, or None if there is none."""
        return self._averages.get(_key(var))

    def average_name(self, var: Any) -> str:
        """The name that the average of `var` has, or would have."""
        shadow = self.average(var)
        return super().average_name(var) if shadow is None else str(shadow._shared_name)

    def variables_to_restore(self, moving_avg_variables: Any = None) -> dict[str, Any]:
        """For a Saver: these variables under the names of their averages, and all the others."""
        if moving_avg_variables is None:
            moving_avg_variables = collections.trainable_variables()
            moving_avg_variables += collections.moving_average_variables()
        averaged = super().variables_to_restore(moving_avg_variables)
        taken = set(map(id, averaged.values()))
        others = (each for each in collections.global_variables() if id(each) not in taken)
        return {each._shared_name: each for each in others} | averaged
