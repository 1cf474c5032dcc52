"""What a monitored session does around each run."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.compat.v1 import logs
from tensorbrook._src.compat.v1.collections import collecting_graph
from tensorbrook._src.compat.v1.global_step import get_global_step
from tensorbrook._src.compat.v1.saver import Saver
from tensorbrook._src.compat.v1.summary import FileWriter
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.saving.graphs.files import write_graph


class SessionRunArgs(NamedTuple):
    """What a caller or a hook asks of a run."""

    fetches: Any
    feed_dict: Any = None
    options: Any = None


class SessionRunValues(NamedTuple):
    """What a hook's fetches gave."""

    results: Any
    options: Any
    run_metadata: Any


class SessionRunContext:
    """The run that is under way."""

    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self.original_args, self.session = original_args, session
        self.stop_requested = False

    def request_stop(self) -> None:
        self.stop_requested = True


class SessionRunHook:
    """The base of hooks. Its methods do nothing."""

    def begin(self) -> None:
        """The last chance to add to the graph."""

    def after_create_session(self, session: Any, coord: Any) -> None:
        """The variables have been initialized or restored."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """May ask for more fetches and feeds."""

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Gets what `before_run` asked for."""

    def end(self, session: Any) -> None:
        """The session is about to close, and not because of an error."""


class SecondOrStepTimer:
    """Says when something that is done every so many seconds, or steps, is due."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError("Give a period either in seconds or in steps.")
        self._seconds, self._steps = every_secs, every_steps
        self.reset()

    def reset(self) -> None:
        self._last: tuple[float, int] | None = None

    def should_trigger_for_step(self, step: int) -> bool:
        if self._last is None:
            return True
        then, last_step = self._last
        if self._steps is not None:
            return step >= last_step + self._steps
        return step != last_step and time.time() >= then + (self._seconds or 0)

    def update_last_triggered_step(self, step: int) -> tuple[Any, Any]:
        """Returns the seconds and the steps since the last time; None twice at first."""
        before, self._last = self._last, (time.time(), step)
        return (None, None) if before is None else (self._last[0] - before[0], step - before[1])

    def last_triggered_step(self) -> int | None:
        return None if self._last is None else self._last[1]


class _StepHook(SessionRunHook):
    def begin(self) -> None:
        self._counter = get_global_step()
        if self._counter is None:
            raise RuntimeError(f"A {type(self).__name__} needs a global step.")

    def _step(self, session: Any) -> int:
        return int(session.run(self._counter))


class StopAtStepHook(_StepHook):
    """Stops after `num_steps` more global steps, or once the count is `last_step`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Give either `num_steps` or `last_step`.")
        self._count, self._last = num_steps, last_step or 0

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._count is not None:
            self._last = self._step(session) + self._count

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._step(run_context.session) >= self._last:
            run_context.request_stop()


class CheckpointSaverListener:
    """What a CheckpointSaverHook tells of its saves. Its methods do nothing."""

    def begin(self) -> None:
        """The last chance to add to the graph."""

    def before_save(self, session: Any, global_step_value: int) -> None:
        """A checkpoint is about to be written."""

    def after_save(self, session: Any, global_step_value: int) -> bool | None:
        """May return True to stop the training."""

    def end(self, session: Any, global_step_value: int) -> None:
        """The last checkpoint has been written."""


class CheckpointSaverHook(_StepHook):
    """Saves at the start, at the end, and every so often between."""

    def __init__(
        self,
        checkpoint_dir: Any,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: Any = None,
        save_graph_def: bool = True,
    ) -> None:
        self._listeners = list(listeners or ())
        self._folder, self._prefix = (
            checkpoint_dir,
            os.path.join(checkpoint_dir, checkpoint_basename),
        )
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._saver, self._scaffold, self._writes_graph = saver, scaffold, save_graph_def

    def begin(self) -> None:
        super().begin()
        for listener in self._listeners:
            listener.begin()

    def _save(self, session: Any, step: int) -> bool:
        """Says whether a listener asks to stop."""
        for listener in self._listeners:
            listener.before_save(session, step)
        saver = self._saver or (self._scaffold and self._scaffold.saver)
        (saver or session.graph.get_collection("savers")[0]).save(session, self._prefix, step)
        self._timer.update_last_triggered_step(step)
        answers = [listener.after_save(session, step) for listener in self._listeners]
        return any(answers)

    def after_create_session(self, session: Any, coord: Any) -> None:
        if self._writes_graph:
            write_graph(session.graph, self._folder, "graph.pbtxt")
        self._save(session, self._step(session))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step(run_context.session)
        if self._timer.should_trigger_for_step(step) and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Any) -> None:
        if (step := self._step(session)) != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)


class SummarySaverHook(_StepHook):
    """Runs the summary op along with every so many runs, and writes what it gives."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: FileWriter | None = None,
        scaffold: Any = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Give either `scaffold` or `summary_op`.")
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._folder, self._writer = output_dir, summary_writer
        self._scaffold, self._op = scaffold, summary_op

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._owns_writer = self._writer is None and self._folder is not None
        if self._owns_writer:
            self._writer = FileWriter(self._folder, session.graph)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        op = self._op if self._scaffold is None else self._scaffold.summary_op
        self._began_at = self._step(run_context.session)
        if op is None or not self._timer.should_trigger_for_step(self._began_at):
            return None
        return SessionRunArgs(op if isinstance(op, list) else [op])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is not None and self._writer is not None:
            self._timer.update_last_triggered_step(self._began_at)
            for summary in run_values.results:
                self._writer.add_summary(summary, self._began_at)

    def end(self, session: Any = None) -> None:
        if self._owns_writer and self._writer is not None:
            self._writer.close()
            self._writer = None


class LoggingTensorHook(SessionRunHook):
    """Logs the values of tensors every so many runs, at the level INFO."""

    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        self._tensors = (
            tensors if isinstance(tensors, Mapping) else {each: each for each in tensors}
        )
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        self._at_end, self._formatter, self._runs = at_end, formatter, 0

    def begin(self) -> None:
        find = collecting_graph().as_graph_element
        found = (
            find(f"{x}:0" if isinstance(x, str) and ":" not in x else x)
            for x in self._tensors.values()
        )
        self._fetches = list(found)

    def _log(self, results: list[Any]) -> None:
        values = dict(zip(self._tensors, results, strict=True))
        plain = ", ".join(f"{key} = {value}" for key, value in values.items())
        logs.info(self._formatter(values) if self._formatter else plain)

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        self._runs += 1
        if self._timer is None or not self._timer.should_trigger_for_step(self._runs):
            return None
        self._timer.update_last_triggered_step(self._runs)
        return SessionRunArgs(self._fetches)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is not None:
            self._log(run_values.results)

    def end(self, session: Any) -> None:
        if self._at_end:
            self._log(session.run(self._fetches))


class FeedFnHook(SessionRunHook):
    """Feeds each run what `feed_fn` returns."""

    def __init__(self, feed_fn: Callable[[], Any]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` at the end, and keeps what they give in `final_ops_values`."""

    def __init__(self, final_ops: Any, final_ops_feed_dict: Any = None) -> None:
        self._fetches, self._feeds = final_ops, final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Any) -> None:
        if self._fetches is not None:
            self.final_ops_values = session.run(self._fetches, self._feeds)


class NanLossDuringTrainingError(RuntimeError):
    """What a NanTensorHook raises."""

    def __str__(self) -> str:
        return "The loss became NaN during training."


class NanTensorHook(SessionRunHook):
    """Raises, or else stops, when the loss is NaN."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss, self._fails = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            if self._fails:
                raise NanLossDuringTrainingError
            run_context.request_stop()


class StepCounterHook(_StepHook):
    """Logs the global steps per second, and writes that as a summary if it is told where."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: Any = None,
        summary_writer: FileWriter | None = None,
    ) -> None:
        self._timer = SecondOrStepTimer(every_n_secs, every_n_steps)
        self._writer = summary_writer or (FileWriter(output_dir) if output_dir else None)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not self._timer.should_trigger_for_step(step := self._step(run_context.session)):
            return
        seconds, steps = self._timer.update_last_triggered_step(step)
        if seconds:
            speed = {"tag": "global_step/sec", "simple_value": steps / seconds}
            logs.info("%(tag)s: %(simple_value)g", speed)
            if self._writer is not None:
                self._writer.add_summary(pb.Summary(value=[speed]), step)
