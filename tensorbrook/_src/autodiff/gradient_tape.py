"""tf.GradientTape."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.autodiff.backprop import Tape, backpropagate, zeros_for
from tensorbrook._src.core import context, nest
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.tensor import Tensor


class UnconnectedGradients(enum.Enum):
    """What a gradient is when the target does not depend on the source."""

    NONE = "none"
    ZERO = "zero"


def _watchable(value: Any) -> Tensor:
    """The tensor by which a tape knows a tensor or a variable."""
    tensor = value if isinstance(value, Tensor) else getattr(value, "handle", None)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"Expected a tensor or a variable, but got {value!r}.")
    return tensor


class GradientTape:
    """Records the ops run inside its `with` block, so as to differentiate them."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._watch_accessed_variables = watch_accessed_variables
        self._tape = Tape(watch_accessed_variables)
        self._spent = False

    def _is_recording(self) -> bool:
        return self._tape in local.state.recorders

    def _others(self) -> tuple[Any, ...]:
        return tuple(each for each in local.state.recorders if each is not self._tape)

    def __enter__(self) -> GradientTape:
        if self._is_recording():
            raise ValueError("This tape is already recording; it cannot be entered again.")
        if self._spent:
            self._tape, self._spent = Tape(self._watch_accessed_variables), False
        local.state.recorders += (self._tape,)
        return self

    def __exit__(self, typ: Any, value: Any, traceback: Any) -> None:
        local.state.recorders = self._others()

    def watch(self, tensor: Any) -> None:
        """Records what depends on these tensors or variables."""
        for leaf in nest.flatten(tensor, expand_composites=True):
            if isinstance(leaf, Tensor):
                self._tape.watch(leaf)
            elif hasattr(leaf, "handle"):
                self._tape.watch_variable(leaf)
            else:
                raise ValueError(f"Only tensors and variables can be watched, not {leaf!r}.")

    def watched_variables(self) -> tuple[Any, ...]:
        return tuple(self._tape.variables.values())

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        if not self._is_recording():
            raise RuntimeError("This tape is not recording, so it cannot stop.")
        with context.scoped(recorders=self._others()):
            yield

    def reset(self) -> None:
        """Forgets everything recorded so far."""
        if not self._is_recording():
            raise ValueError("Only a tape that is recording can be reset.")
        others = self._others()
        self._tape = Tape(self._watch_accessed_variables)
        local.state.recorders = (*others, self._tape)

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of `target` for each of `sources`, nested as they are."""
        if self._spent:
            raise RuntimeError(
                "A non-persistent GradientTape can only be used to compute one set of gradients."
            )
        if target is None:
            raise TypeError("`target` is None; it should be a tensor or a structure of tensors.")
        fill_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        flat_sources = [_watchable(source) for source in nest.flatten(sources)]
        with context.scoped(recorders=(*self._others(), self._tape)):
            targets = [convert(each) for each in nest.flatten(target)]
        seeds: list[Any] = [None] * len(targets)
        if output_gradients is not None:
            seeds = nest.flatten(output_gradients)
            if len(seeds) != len(targets):
                raise ValueError(f"Got {len(seeds)} output_gradients for {len(targets)} targets.")
            seeds = [
                seed
                if seed is None or isinstance(seed, IndexedSlices)
                else convert(seed, hint=t.dtype)
                for seed, t in zip(seeds, targets, strict=True)
            ]
        tracked = [self._tape.tracks(source) for source in flat_sources]
        if self._persistent:
            records = list(self._tape.records)
        else:
            local.state.recorders = self._others()
            records, self._spent = self._tape.take_records(), True
        watched = [source for source, flag in zip(flat_sources, tracked, strict=True) if flag]
        found = iter(backpropagate(records, targets, seeds, watched))
        grads = [next(found) if flag else None for flag in tracked]
        if fill_zeros:
            pairs = zip(flat_sources, grads, strict=True)
            grads = [zeros_for(source) if grad is None else grad for source, grad in pairs]
        return nest.fill(sources, iter(grads))
