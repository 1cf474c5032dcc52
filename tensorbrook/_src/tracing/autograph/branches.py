"""What converted code does for `if`, conditional expressions, `and`, `or`, `not` and `assert`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Operand, Tensor
from tensorbrook._src.graph.graph import Subgraph, current_graph
from tensorbrook._src.tracing.autograph.state import UNDEFINED, Slot, State
from tensorbrook._src.tracing.control import structures
from tensorbrook._src.tracing.control.structures import ABSENT


def is_traced(value: Any) -> bool:
    """Whether `value` is a tensor or a variable, and a graph is being traced."""
    return isinstance(value, Operand) and current_graph() is not None


def as_condition(test: Any) -> Tensor:
    tensor = convert(test)
    if not tensor.dtype.is_bool:
        raise ValueError(
            f"A condition must be a tf.bool scalar, but is {tensor!r}. Compare it with a value, "
            "cast it, or test `is not None`."
        )
    return structures.scalar_condition(tensor)


class Guard:
    """If an exception leaves its block, closes the branches and loops that were opened in it."""

    def __enter__(self) -> None:
        state = local.state
        self._before = state.handler, state.recorders

    def __exit__(self, *exception: object) -> None:
        state = local.state
        if exception[0] is not None and state.handler is not self._before[0]:
            state.handler, state.recorders = self._before


class PythonIf:
    def __init__(self, test: bool) -> None:
        self._test = test

    def enter_then(self) -> bool:
        return self._test

    def enter_else(self) -> bool:
        return not self._test

    def finish(self) -> None:
        """The variables are as the branch left them."""


class TensorIf:
    """Traces both branches from the same values, and joins what they leave."""

    def __init__(self, test: Tensor, state: State) -> None:
        self._test, self._state = test, state
        self._initial = state.get()
        self._graphs: list[Subgraph] = []
        self._outcomes: list[list[Any]] = []

    def enter_then(self) -> bool:
        self._graphs.append(Subgraph("cond"))
        self._graphs[-1].open()
        return True

    def _leave(self) -> None:
        self._graphs[-1].close()
        self._outcomes.append(self._state.get())

    def enter_else(self) -> bool:
        self._leave()
        self._state.set(self._initial)
        return self.enter_then()

    def _alternatives(self, slot: Slot, values: tuple[Any, ...]) -> list[Any]:
        """A slot's value in each branch. One that has jumped away need not have any."""
        results = []
        for value, outcome, other in zip(values, self._outcomes, values[::-1], strict=True):
            if value is UNDEFINED:
                pairs = zip(self._state.slots, outcome, strict=True)
                if not slot.is_result and not any(s.is_flag and v is True for s, v in pairs):
                    raise ValueError(
                        f"{slot.label} is set in only one branch of an `if` on a tensor. "
                        "Set it in both, or before the `if`."
                    )
            elif slot.is_result and value is None and other is not None and other is not UNDEFINED:
                raise ValueError(
                    "One branch of an `if` on a tensor returns a value, so the other must as well."
                )
            results.append(ABSENT if value is UNDEFINED else value)
        return results

    def finish(self, *extra: list[Any], is_first_step: bool = False) -> list[Any]:
        """Also joins the `extra` pairs of values, and returns the results for those.

        is_first_step: the first branch is a loop's first step, and the other takes no step.
        """
        self._leave()
        joined: dict[str, Any] = {f"Value {i}": pair for i, pair in enumerate(extra)}
        slots = []
        for slot, initial, *values in zip(
            self._state.slots, self._initial, *self._outcomes, strict=True
        ):
            then, otherwise = values
            is_settled = then is initial or slot.is_flag or not structures.is_passable(then)
            if not slot.is_live or (then is otherwise and is_settled):
                continue
            if is_first_step and (otherwise is None or otherwise is UNDEFINED):
                joined[slot.label] = [then, ABSENT]
            else:
                joined[slot.label] = self._alternatives(slot, (then, otherwise))
            slots.append(slot)
        results = structures.join_branches("If", self._test, self._graphs, joined)
        for slot, result in zip(slots, results[len(extra) :], strict=True):
            slot.set(result)
        return results[: len(extra)]


_TAKEN, _NOT_TAKEN = PythonIf(True), PythonIf(False)


def if_(test: Any, state: Callable[[], State]) -> PythonIf | TensorIf:
    if is_traced(test):
        return TensorIf(as_condition(test), state())
    return _TAKEN if test else _NOT_TAKEN


def _choose(test: Tensor, name: str, *branches: Callable[[], Any]) -> Any:
    graphs, results = [], []
    for branch in branches:
        graphs.append(Subgraph("cond"))
        with graphs[-1].as_default():
            results.append(branch())
    return structures.join_branches("If", test, graphs, {name: results})[0]


def if_exp(test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if is_traced(test):
        return _choose(as_condition(test), "The conditional expression", then, otherwise)
    return then() if test else otherwise()


def and_(first: Any, second: Callable[[], Any]) -> Any:
    if is_traced(first):
        return _choose(as_condition(first), "The result of `and`", second, lambda: False)
    return first and second()


def or_(first: Any, second: Callable[[], Any]) -> Any:
    if is_traced(first):
        return _choose(as_condition(first), "The result of `or`", lambda: True, second)
    return first or second()


def not_(value: Any) -> Any:
    return ops.LogicalNot(value) if is_traced(value) else not value


def assert_(test: Any, message: Callable[[], Any]) -> Any:
    """Checks a tensor when the graph runs. Anything else is left to Python's own `assert`."""
    if not is_traced(test):
        return test
    text = message()
    if text is None or not structures.is_passable(text):
        text = "Assertion failed" if text is None else str(text)
    parts = text if isinstance(text, list | tuple) else [text]
    ops.Assert.many(as_condition(test), [convert(part) for part in parts])
    return True
