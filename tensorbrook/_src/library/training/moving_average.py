"""tf.train.ExponentialMovingAverage."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.replay import evaluate_now
from tensorbrook._src.state.name_scope import name_scope
from tensorbrook._src.state.variable import Variable


class ExponentialMovingAverage:
    """Keeps a decaying average of each variable that it is applied to.

    An average starts from its variable's value, so `zero_debias` has no bias to remove. With
    `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`.
    """

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay = decay
        self._num_updates = num_updates
        self._name = name
        # By an id that a variable shares with its stand-ins, as the argument of a function.
        self._averages: dict[str, Variable] = {}

    @property
    def name(self) -> str:
        return self._name

    def _current_decay(self) -> Tensor:
        decay = convert(self._decay, hint=dtypes.float32)
        if self._num_updates is None:
            return decay
        count = ops.Cast(self._num_updates, DstT=decay.dtype)
        return ops.Minimum(decay, (1 + count) / (10 + count))

    def apply(self, var_list: Iterable[Any] | None = None) -> None:
        """Moves the average of each variable towards its current value."""
        variables = list(var_list or ())
        for variable in variables:
            if not isinstance(variable, Variable):
                raise TypeError(f"Only variables can be averaged, not {variable!r}.")
            if not variable.dtype.is_floating:
                raise TypeError(f"{variable.name} is {variable.dtype.name}, not floating-point.")
        rate = 1 - self._current_decay()
        for variable in variables:
            if variable._unique_id not in self._averages:
                first = evaluate_now(variable.read_value())
                with context.scoped(handler=None, recorders=()), name_scope(""):
                    name = self.average_name(variable)
                    self._averages[variable._unique_id] = Variable(
                        first, trainable=False, name=name
                    )
            average = self._averages[variable._unique_id]
            average.assign_sub((average - variable) * ops.Cast(rate, DstT=variable.dtype))

    def average(self, var: Any) -> Variable | None:
        """The variable that holds the average of `var`, or None if there is none."""
        return self._averages.get(var._unique_id)

    def average_name(self, var: Any) -> str:
        """The name that the average of `var` has, or would have."""
        return f"{var.name.removesuffix(':0')}/{self._name}"

    def variables_to_restore(self, moving_avg_variables: Any = None) -> dict[str, Any]:
        """Each variable under the name of its average, to restore averages in place of values."""
        return {self.average_name(variable): variable for variable in moving_avg_variables or ()}
