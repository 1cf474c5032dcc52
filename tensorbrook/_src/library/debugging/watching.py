"""Switches that look at every op that the calling thread runs eagerly.

A call of a tf.function is one such op. `tf.config.run_functions_eagerly` exposes those inside it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dispatch, errors
from tensorbrook._src.core.context import local
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.tensor import CPU_DEVICE, EagerTensor, Tensor
from tensorbrook._src.ops.assertions import non_finite_kinds

_filters_tracebacks = True


class Watcher:
    """A recorder that hands each op to a function."""

    def __init__(
        self, inspect: Callable[[Op, Sequence[Tensor], Sequence[Tensor], Attrs], None]
    ) -> None:
        self._inspect = inspect

    @property
    def is_on(self) -> bool:
        return self in local.state.recorders

    def switch(self, on: bool) -> None:
        others = tuple(each for each in local.state.recorders if each is not self)
        local.state.recorders = (self, *others) if on else others

    def record(
        self, op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], attrs: Attrs
    ) -> None:
        self._inspect(op, inputs, outputs, attrs)

    def tracks(self, tensor: Tensor) -> bool:
        return False

    def variable_accessed(self, variable: Any) -> None:
        pass


def _require_finite(op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], _: Attrs) -> None:
    for position, output in enumerate(outputs):
        if not isinstance(output, EagerTensor) or not output.dtype.is_floating:
            continue
        try:
            kinds = non_finite_kinds(output._value)
        except errors.UnimplementedError:  # A parallel tensor has no one value.
            continue
        if kinds:
            error = errors.invalid_argument(f"Detected {kinds} values in output {position}")
            raise dispatch.run_time_error(error, op, inputs, errors.user_location())


def _log_placement(op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor], _: Attrs) -> None:
    device = next((tensor.device for tensor in (*outputs, *inputs)), CPU_DEVICE)
    print(f"Executing op {op.name} in device {device}", file=sys.stderr)


_numerics = Watcher(_require_finite)
_placement = Watcher(_log_placement)


def enable_check_numerics(stack_height_limit: int = 30, path_length_limit: int = 50) -> None:
    """From now on, an op that yields NaN or an infinity raises InvalidArgumentError.

    The message names one line of the user's and holds no stack, so the two limits are always met.
    """
    _numerics.switch(True)


def disable_check_numerics() -> None:
    """Undoes `enable_check_numerics`."""
    _numerics.switch(False)


def set_log_device_placement(enabled: bool) -> None:
    """Whether to write each op's name and device to standard error."""
    _placement.switch(enabled)


def get_log_device_placement() -> bool:
    """Whether each op's device is being logged."""
    return _placement.is_on


def enable_traceback_filtering() -> None:
    """Allows libraries to hide their own frames. Those of this package are always shown."""
    global _filters_tracebacks
    _filters_tracebacks = True


def disable_traceback_filtering() -> None:
    """Asks libraries to show their own frames in tracebacks."""
    global _filters_tracebacks
    _filters_tracebacks = False


def is_traceback_filtering_enabled() -> bool:
    """Whether libraries may hide their own frames."""
    return _filters_tracebacks
