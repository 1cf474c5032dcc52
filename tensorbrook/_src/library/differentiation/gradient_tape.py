"""tf.GradientTape."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.autodiff import operands
from tensorbrook._src.autodiff.backprop import Record, Tape
from tensorbrook._src.autodiff.operands import UnconnectedGradients
from tensorbrook._src.core import context, dispatch, nest
from tensorbrook._src.core.context import local
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.tracing.repeated_gradients import backpropagate_eagerly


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
        recorders = local.state.recorders
        if self._tape not in recorders:
            return recorders
        position = recorders.index(self._tape)
        return recorders[:position] + recorders[position + 1 :]

    def __enter__(self) -> GradientTape:
        if self._is_recording():
            raise ValueError("This tape is already recording; it cannot be entered again.")
        if self._spent:
            self._tape, self._spent = Tape(self._watch_accessed_variables), False
        # Before any forward accumulator, so as to see the tangents that it computes.
        local.state.recorders = (self._tape, *local.state.recorders)
        return self

    def __exit__(self, typ: Any, value: Any, traceback: Any) -> None:
        local.state.recorders = self._others()

    def watch(self, tensor: Any) -> None:
        """Records what depends on these tensors or variables."""
        for leaf in nest.flatten(tensor, expand_composites=True):
            if isinstance(leaf, Tensor):
                self._tape.watch(dispatch.substitute(leaf))
            elif operands.is_variable(leaf):
                self._tape.watch_variable(leaf)
            else:
                raise ValueError(f"Only tensors and variables can be watched, not {leaf!r}.")

    def watched_variables(self) -> tuple[Any, ...]:
        """The variables that it watches, in the order of their creation."""
        return tuple(operands.in_creation_order(self._tape.variables.values()))

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Within its block, this tape records nothing."""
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
        local.state.recorders = (self._tape, *others)

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of `target` for each of `sources`, nested as they are."""
        zeros = operands.wants_zeros(unconnected_gradients)
        leaves = nest.flatten(sources)
        tensors = self._watched(leaves)
        targets = self._targets(target)
        seeds: list[Any] = [None] * len(targets)
        if output_gradients is not None:
            seeds = nest.flatten(output_gradients)
            if len(seeds) != len(targets):
                raise ValueError(f"Got {len(seeds)} output_gradients for {len(targets)} targets.")
            seeds = list(map(operands.as_gradient, seeds, targets))
        grads = backpropagate_eagerly(self._release(), targets, seeds, tensors)
        return nest.fill(sources, iter(operands.finish_gradients(leaves, grads, zeros)))

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """For each source, the derivatives of `target`, of shape `target.shape + source.shape`."""
        found = self._jacobians(
            target,
            nest.flatten(sources),
            zeros=operands.wants_zeros(unconnected_gradients),
            vectorized=experimental_use_pfor,
            chunk=parallel_iterations,
        )
        return nest.fill(sources, iter(found))

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The Jacobian of `target[i]` for `source[i]`, for each `i`; zeros if they are unconnected.

        `target[i]` must not depend on any other entry of `source`.
        """
        operands.wants_zeros(unconnected_gradients)
        target_batch, source_batch = (x.shape.with_rank_at_least(2)[:1] for x in (target, source))
        if not target_batch.is_compatible_with(source_batch):
            raise ValueError(
                f"`target` and `source` must have the same first dimension, but have shapes "
                f"{target.shape} and {source.shape}."
            )
        return self._jacobians(
            target,
            [source],
            batch_rank=1,
            zeros=True,
            vectorized=experimental_use_pfor,
            chunk=parallel_iterations,
        )[0]

    def _jacobians(self, target: Any, sources: list[Any], **options: Any) -> list[Tensor | None]:
        # Imported here, since it brings in control flow and AutoGraph.
        from tensorbrook._src.library.differentiation.jacobians import jacobians

        if nest.is_nested(target):
            raise TypeError("The `target` of a Jacobian must be one tensor, not a structure.")
        tensors, targets = self._watched(sources), self._targets(target)
        return jacobians(self._release(), targets[0], tensors, **options)

    def _watched(self, sources: list[Any]) -> list[Tensor]:
        """The tensors for sources. One that is not watched gives a copy that nothing depends on."""
        if self._spent:
            raise RuntimeError(
                "A non-persistent GradientTape can only be used to compute one set of gradients "
                "or Jacobians. Pass persistent=True to use it again."
            )
        tensors = map(operands.source_tensor, sources)
        return [t if self._tape.tracks(t) else ops.StopGradient(t) for t in tensors]

    def _targets(self, target: Any) -> list[Tensor]:
        if isinstance(target, EagerTensor):
            return [target]
        leaves = nest.flatten(target)
        if any(leaf is None for leaf in leaves):
            raise TypeError("`target` is or holds None; it must consist of tensors.")
        # A variable is read now, and the tape must see that.
        with context.scoped(recorders=(self._tape, *self._others())):
            return [operands.target_tensor(leaf) for leaf in leaves]

    def _release(self) -> list[Record]:
        """The records for one backward pass. Unless the tape is persistent, that is its last."""
        if self._persistent:
            return list(self._tape.records)
        local.state.recorders = self._others()
        self._spent = True
        return self._tape.take_records()
