"""tf.train.CheckpointOptions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any


class CheckpointOptions:
    """How a checkpoint is written or read.

    With `enable_async`, saving takes a snapshot and returns while a thread writes it. Each of the
    write callbacks runs once the files are complete, and gets their prefix if it has a parameter.
    """

    def __init__(
        self,
        experimental_io_device: str | None = None,
        experimental_enable_async_checkpoint: bool = False,
        experimental_write_callbacks: Sequence[Callable[..., Any]] | None = None,
        enable_async: bool = False,
        experimental_skip_slot_variables: bool = False,
        experimental_sharding_callback: Any = None,
    ) -> None:
        if experimental_sharding_callback is not None:
            raise NotImplementedError(
                "`experimental_sharding_callback` is not supported: a checkpoint has one data file."
            )
        for callback in experimental_write_callbacks or ():
            if not callable(callback) or len(inspect.signature(callback).parameters) > 1:
                raise ValueError(f"A write callback takes a path or nothing, unlike {callback!r}.")
        self.experimental_io_device = experimental_io_device
        self.enable_async = enable_async or experimental_enable_async_checkpoint
        self.experimental_enable_async_checkpoint = self.enable_async
        self.experimental_write_callbacks = experimental_write_callbacks
        self.experimental_skip_slot_variables = experimental_skip_slot_variables
        self.experimental_sharding_callback = None

    def _run_callbacks(self, path: Any) -> None:
        for callback in self.experimental_write_callbacks or ():
            callback(*[path][: len(inspect.signature(callback).parameters)])
