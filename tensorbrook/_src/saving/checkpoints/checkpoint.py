"""tf.train.Checkpoint."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.checkpoints.bundle import write_bundle
from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.graph.interfaces import sessions
from tensorbrook._src.saving.checkpoints import state_file
from tensorbrook._src.saving.checkpoints.object_graph import (
    OBJECT_GRAPH_KEY,
    ObjectGraph,
    checkpoint_children,
)
from tensorbrook._src.saving.checkpoints.options import CheckpointOptions
from tensorbrook._src.saving.checkpoints.restoring import (
    SAVE_COUNTER,
    BaseRestoration,
    Restoration,
    RestorationByName,
)
from tensorbrook._src.saving.checkpoints.status import LoadStatus
from tensorbrook._src.saving.models.files import exported_variables
from tensorbrook._src.state.name_scope import name_scope
from tensorbrook._src.state.trackable import AutoTrackable, NoDependency, Trackable
from tensorbrook._src.state.variable import Variable

# Among several workers: given a prefix and a function that writes there, calls that unless the
# chief has done so, and tells whether it did.
share_writes: Callable[[str, Callable[[], None]], bool] | None = None


class _BackgroundWrite(threading.Thread):
    """The process waits for it before it exits, and a failure is printed as well as kept."""

    error: BaseException | None = None

    def run(self) -> None:
        try:
            super().run()
        except BaseException as error:
            self.error = error
            raise


def _as_path(path: Any) -> str:
    return filesystems.as_text(path.numpy() if is_tensor_like(path) else path)


def require_eager(what: str) -> None:
    if context.local.state.handler is not None:
        raise NotImplementedError(
            f"{what} cannot be part of a traced function; only Checkpoint.write can. Call it "
            "outside the function."
        )


def _not_trackable(name: str, value: Any) -> ValueError:
    return ValueError(
        f"`{name}` must be a trackable object, such as a variable, a tf.Module, or a list or dict "
        f"of those, but is {value!r}."
    )


class Checkpoint(AutoTrackable):
    """Saves and restores the objects given as keywords or attributes, and all that they hold.

    The children of a `root` are saved as if they were the checkpoint's own.
    """

    _root: Trackable | None = None
    _background: _BackgroundWrite | None = None

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        if isinstance(root, weakref.ref):  # As from a model that keeps a checkpoint of itself.
            root = root()
        if root is not None and not isinstance(root, Trackable):
            raise _not_trackable("root", root)
        self._root = NoDependency(root)  # type: ignore[assignment]
        taken = {} if root is None else checkpoint_children(root)
        for name, value in sorted(kwargs.items()):
            setattr(self, name, value)
            if name not in self._dependencies() and not isinstance(value, tuple):
                raise _not_trackable(name, value)
            if name in taken and taken[name] is not value:
                raise ValueError(f"`root` has a child called {name!r}, which is another object.")
        if root is not None:
            self.root = root

    def _children_of(self, obj: Any) -> Mapping[str, Any]:
        children = checkpoint_children(obj)
        return {**children, **self._dependencies()} if obj is self._root else children

    @property
    def _top(self) -> Trackable:
        return self if self._root is None else self._root

    @property
    def save_counter(self) -> Any:
        """The variable that numbers the checkpoints that `save` writes."""
        counter = self._dependencies().get(SAVE_COUNTER)
        if counter is None:
            counter = self._top._lookup_dependency(SAVE_COUNTER)
        if counter is None:
            with context.scoped(handler=None, distribution=None), name_scope(""):
                counter = Variable(0, trainable=False, name=SAVE_COUNTER, dtype=dtypes.int64)
            self._track_trackable(counter, SAVE_COUNTER)
        return counter

    @save_counter.setter
    def save_counter(self, counter: Any) -> None:
        self._track_trackable(counter, SAVE_COUNTER, overwrite=True)

    def _graph(self, options: CheckpointOptions) -> ObjectGraph:
        slots = not options.experimental_skip_slot_variables
        return ObjectGraph(self._top, self._children_of, slots)

    def _write(
        self,
        path: str,
        options: CheckpointOptions | None,
        record: Callable[[str], None] | None,
        written_by_chief: Callable[[str], None] | None = None,
    ) -> str:
        """Writes the files and calls `record` with their prefix, or leaves both to the chief."""
        self.sync()
        options = options or CheckpointOptions()
        snapshot = self._graph(options).snapshot()

        def write() -> None:
            write_bundle(path, snapshot)
            if record is not None:
                record(path)
            options._run_callbacks(path)

        if share_writes is not None:
            if not share_writes(path, write) and written_by_chief is not None:
                written_by_chief(path)
        elif options.enable_async:
            self._background = _BackgroundWrite(
                target=write, name="checkpoint writer", daemon=False
            )
            self._background.start()
        else:
            write()
        return path

    def write(self, file_prefix: Any, options: CheckpointOptions | None = None) -> Any:
        """Writes a checkpoint at exactly this prefix, and returns the prefix."""
        if context.local.state.handler is None:
            return self._write(_as_path(file_prefix), options, record=None)
        options = options or CheckpointOptions()
        if options.experimental_write_callbacks:
            require_eager("A write callback")
        prefix = convert(file_prefix if is_tensor_like(file_prefix) else _as_path(file_prefix))
        self._graph(options).write(prefix)
        if (graph := current_graph()) is not None and not graph.building_function:
            sessions().run_element(graph.nodes[-1], None, None)  # Or nothing would ever run it.
            return file_prefix
        return prefix

    def save(self, file_prefix: Any, options: CheckpointOptions | None = None) -> str:
        """Writes the next numbered checkpoint, marks it as the latest, and returns its prefix."""
        require_eager("Checkpoint.save")
        path = f"{_as_path(file_prefix)}-{int(self.save_counter.assign_add(1))}"
        record = functools.partial(state_file.record_checkpoints, os.path.dirname(path))
        return self._write(path, options, record)

    def sync(self) -> None:
        """Waits for a save that is under way, and raises the error that it met."""
        background = self._background
        if background is not None and background is not threading.current_thread():
            background.join()
            self._background = None
            if background.error is not None:
                raise background.error

    def read(self, save_path: Any, options: CheckpointOptions | None = None) -> LoadStatus:
        """Restores what `write` wrote. Objects that are created later get their values then."""
        require_eager("Restoring a checkpoint")
        self.sync()
        if save_path is None:
            return LoadStatus(None)
        reader = open_checkpoint(_as_path(save_path))
        restoration: BaseRestoration
        if reader.has_tensor(OBJECT_GRAPH_KEY):
            slots = not (options and options.experimental_skip_slot_variables)
            restoration = Restoration(reader, self._children_of, slots)
        else:
            restoration = RestorationByName(reader, self._children_of)
        restoration.restore_root(self._top)
        return LoadStatus(restoration)

    def restore(self, save_path: Any, options: CheckpointOptions | None = None) -> LoadStatus:
        """Like `read`, for what `save` wrote or for the folder of a SavedModel."""
        require_eager("Restoring a checkpoint")
        _ = self.save_counter
        exported = None if save_path is None else exported_variables(_as_path(save_path))
        if exported is None:
            return self.read(save_path, options)
        return self.read(exported, options).expect_partial()
