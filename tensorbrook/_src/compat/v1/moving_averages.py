"""Moving averages of variables, and of the tensors of a graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorbrook._src.compat.v1 import collections
from tensorbrook._src.compat.v1.graph_building import holding_graph
from tensorbrook._src.compat.v1.optimizer import create_slot, filled_like
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.replay import evaluate_now
from tensorbrook._src.library.flow.scopes import group
from tensorbrook._src.ops.building import cast
from tensorbrook._src.state.variable import Variable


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
    """A variable shares its id with its stand-ins, such as the argument of a function."""
    return item.name if isinstance(item, Tensor) else item._unique_id  # type: ignore[attr-defined,no-any-return]


class ExponentialMovingAverage:
    """Keeps a decaying average of each variable, or in a tf.Graph of each tensor too.

    A variable's average starts from its value, so `zero_debias` applies only to tensors. With
    `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`.
    """

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._num_updates = decay, num_updates
        self._zero_debias, self._name = zero_debias, name
        self._averages: dict[str, Any] = {}

    @property
    def name(self) -> str:
        return self._name

    def _current_decay(self) -> Tensor:
        decay = convert(self._decay, hint=dtypes.float32)
        if self._num_updates is None:
            return decay
        count = ops.Cast(self._num_updates, DstT=decay.dtype)
        return ops.Minimum(decay, (1 + count) / (10 + count))

    def _new_average(self, item: Any) -> Any:
        if holding_graph() is None:
            first = evaluate_now(item.read_value())
            with context.scoped(handler=None, recorders=()), name_scope(None):
                return Variable(first, trainable=False, name=self.average_name(item))
        if isinstance(item, Tensor):
            return create_slot(item, filled_like(item, 0), self._name)
        collections.add_to_collection(collections.GraphKeys.MOVING_AVERAGE_VARIABLES, item)
        return create_slot(item, item.initialized_value, self._name)

    def _average_of(self, item: Any) -> Any:
        if holding_graph() is None and not isinstance(item, Variable):
            raise TypeError(f"Only variables can be averaged, not {item!r}.")
        if not item.dtype.is_floating:
            raise TypeError(f"{item.name} is {item.dtype.name}, not floating-point.")
        if _key(item) not in self._averages:
            self._averages[_key(item)] = self._new_average(item)
        return self._averages[_key(item)]

    def apply(self, var_list: Iterable[Any] | None = None) -> Any:
        """Moves each average towards its current value: in a graph, when the result is run."""
        items = collections.trainable_variables() if var_list is None else list(var_list)
        averages = list(map(self._average_of, items))
        with name_scope(self._name) as scope:
            decay = self._current_decay()
            updates = [
                assign_moving_average(mean, x, decay, self._zero_debias and isinstance(x, Tensor))
                for mean, x in zip(averages, items, strict=True)
            ]
            return None if holding_graph() is None else group(updates, name=scope)

    def average(self, var: Any) -> Any:
        """The variable that holds the average of `var`, or None if there is none."""
        return self._averages.get(_key(var))

    def average_name(self, var: Any) -> str:
        """The name that the average of `var` has, or would have."""
        shadow = self.average(var)
        if shadow is None:
            return f"{var.name.removesuffix(':0')}/{self._name}"
        return str(shadow._shared_name)

    def variables_to_restore(self, moving_avg_variables: Any = None) -> dict[str, Any]:
        """For a Saver: these variables under the names of their averages, and all the others."""
        if moving_avg_variables is None:
            moving_avg_variables = collections.trainable_variables()
            moving_avg_variables += collections.moving_average_variables()
        averaged = {self.average_name(each): each for each in moving_avg_variables}
        taken = set(map(id, averaged.values()))
        others = (each for each in collections.global_variables() if id(each) not in taken)
        return {each._shared_name: each for each in others} | averaged
