"""tf.compat.v1.train.Saver: checkpoints whose tensors go by the names of variables."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.compat.graph_mode import placeholder_with_default
from tensorbrook._src.compat.session import Session
from tensorbrook._src.compat.v1 import global_step as global_steps
from tensorbrook._src.compat.v1.collections import global_variables
from tensorbrook._src.compat.v1.graph_building import (
    add_operation,
    lifted_to,
    scoped_name,
    unscoped_name,
)
from tensorbrook._src.compat.v1.meta_graph_export import export_meta_graph
from tensorbrook._src.compat.v1.partitions import PartitionedVariable
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.compat.v1.variables import RefVariable, variable_of
from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.formats import atomic, filesystems, gfile
from tensorbrook._src.formats.checkpoints import reader
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.flow.scopes import group
from tensorbrook._src.saving.checkpoints import state_file
from tensorbrook._src.state.name_scope import current_scope

_V1, _V2 = 1, 2


class Saved(NamedTuple):
    """A variable, with its name in the checkpoint and the part of that tensor which it is."""

    name: str
    spec: str
    variable: Any


def saved_variables(var_list: Any) -> list[Saved]:
    """Sorted by name. Takes a list of variables, or a dictionary from names to them."""
    if not isinstance(var_list, Mapping | list | tuple | set):
        raise TypeError(f"`var_list` must be a list or a dictionary, not {var_list!r}.")
    pairs = var_list.items() if isinstance(var_list, Mapping) else ((None, v) for v in var_list)
    found: dict[tuple[str, str], Any] = {}
    for given_name, item in pairs:
        is_several = isinstance(item, list | tuple | PartitionedVariable)
        for variable in map(variable_of, item if is_several else [item]):
            part = getattr(variable, "_save_slice_info", None)
            name = given_name or (variable._shared_name if part is None else part.full_name)
            key = name, "" if part is None else part.spec
            if found.setdefault(key, variable) is not variable:
                raise ValueError(f"At least two variables have the same name: {name}")
    return [Saved(*key, found[key]) for key in sorted(found)]


def _meta_path(prefix: str, suffix: str) -> str:
    return f"{prefix}.{suffix}"


def remove_checkpoint(
    checkpoint_prefix: Any, checkpoint_format_version: int = _V2, meta_graph_suffix: str = "meta"
) -> None:
    """Deletes the files of a checkpoint, and its meta graph."""
    prefix = filesystems.as_text(checkpoint_prefix)
    reader.remove_checkpoint(prefix)
    others = [_meta_path(prefix, meta_graph_suffix)] + [prefix] * (checkpoint_format_version != _V2)
    for path in filter(gfile.exists, others):
        gfile.remove(path)


def get_checkpoint_mtimes(checkpoint_prefixes: Sequence[Any]) -> list[float]:
    """When each of those checkpoints that exist was written."""
    prefixes = map(filesystems.as_text, checkpoint_prefixes)
    found = (next(filter(gfile.exists, (f"{each}.index", each)), None) for each in prefixes)
    return [gfile.stat(path).mtime_nsec / 1e9 for path in found if path is not None]


class Saver:
    """Adds the ops that save and restore variables, and deletes all but the latest checkpoints.

    There is one device, so a `sharded` checkpoint has one shard.
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = _V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if builder is not None:
            raise NotImplementedError("A Saver cannot take a `builder`.")
        if defer_build and var_list:
            raise ValueError("`defer_build` finds the variables itself: give no `var_list`.")
        self._is_eager = current_graph() is None and saver_def is None
        if self._is_eager and var_list is None:
            raise RuntimeError("When executing eagerly, a Saver needs a `var_list`.")
        self._var_list, self._reshape, self._allow_empty = var_list, reshape, allow_empty
        self._name, self._filename = name or "save", filename or "model"
        self._step_format = "{}-{:08d}" if pad_step_number else "{}-{:d}"
        self._relative_paths = save_relative_paths
        self._is_built, self._is_empty = saver_def is not None, False
        self.saver_def = (
            parsing.adopt(pb.SaverDef, saver_def)
            if saver_def is not None
            else pb.SaverDef(
                max_to_keep=max_to_keep,
                sharded=sharded,
                keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
                version=write_version,
            )
        )
        # When each was written, oldest first.
        self._kept: dict[str, float] = {}
        self._keeps_forever_after = time.time() + self._preserving_period
        if not defer_build:
            self.build()

    @property
    def _preserving_period(self) -> float:
        return float(self.saver_def.keep_checkpoint_every_n_hours or 10000) * 3600

    def build(self) -> None:
        """Adds its ops, if `defer_build` put that off."""
        if self._is_built:
            return
        self._saved = saved_variables(
            global_variables() if self._var_list is None else self._var_list
        )
        if not self._saved and not self._allow_empty:
            raise ValueError("No variables to save")
        self._is_built, self._is_empty = True, not self._saved
        if self._saved and (graph := current_graph()) is not None:
            with lifted_to(graph, current_scope()), name_scope(self._name):
                default = placeholder_with_default(self._filename, (), "filename")
                prefix: Any = placeholder_with_default(default, (), "Const")
                self._write(prefix)
                with graph.control_dependencies(graph.nodes[-1:]):
                    written = add_operation(ops.Identity, prefix, name="control_dependency")
                restored: Any = group(self._read(prefix), name="restore_all")
            self.saver_def.filename_tensor_name = prefix.name
            self.saver_def.save_tensor_name = written.outputs[0].name
            self.saver_def.restore_op_name = restored.name

    def _names_and_specs(self) -> list[Any]:
        names, specs, _ = zip(*self._saved, strict=True)
        return [convert(list(names)), convert(list(specs))]

    def _write(self, prefix: Any) -> None:
        op = ops.SaveSlices if self.saver_def.version == _V1 else ops.SaveV2
        op.many(prefix, *self._names_and_specs(), [convert(each.variable) for each in self._saved])

    def _read(self, prefix: Any) -> list[Any]:
        variables = [each.variable for each in self._saved]
        kinds = tuple(variable.dtype for variable in variables)
        values = ops.RestoreV2.many(prefix, *self._names_and_specs(), dtypes=kinds)
        return list(map(self._assign, variables, values))

    def _assign(self, variable: Any, value: Any) -> Any:
        is_fixed = variable.shape.is_fully_defined()
        if self._reshape and is_fixed:
            value = ops.Reshape(value, convert(variable.shape, dtypes.int32))
        if self._is_eager:
            return variable.assign(value)
        op = ops.Assign if isinstance(variable, RefVariable) else ops.AssignVariableOp
        return add_operation(op, variable.handle, value, validate_shape=is_fixed, name=op.name)

    def _require_session(self, sess: Any) -> None:
        if not self._is_built:
            raise RuntimeError("This Saver was deferred: call its build() first.")
        if not self._is_eager and not hasattr(sess, "run"):
            raise TypeError(f"`sess` must be a Session, not {sess!r}.")

    def save(
        self,
        sess: Session,
        save_path: Any,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Writes a checkpoint and the meta graph, and only then marks them as the latest."""
        self._require_session(sess)
        prefix, latest = filesystems.as_text(save_path), latest_filename or "checkpoint"
        if os.path.dirname(latest):
            raise ValueError(f"`latest_filename` must be a bare name, not {latest!r}.")
        if global_step is not None:
            if is_tensor_like(global_step):
                global_step = global_steps.global_step(sess, global_step)
            prefix = self._step_format.format(prefix, global_step)
        if os.path.basename(prefix) == latest:
            raise ValueError(f"{prefix!r} is the name of the state file: save under another.")
        if self._is_eager and not self._is_empty:
            self._write(prefix)
        elif not self._is_empty:
            feed = {self.saver_def.filename_tensor_name: os.fsencode(prefix)}
            prefix = os.fsdecode(sess.run(self.saver_def.save_tensor_name, feed))
        if write_meta_graph and not self._is_eager:
            with sess.graph.as_default():
                self.export_meta_graph(
                    _meta_path(prefix, meta_graph_suffix),
                    strip_default_attrs=strip_default_attrs,
                    save_debug_info=save_debug_info,
                )
        if self._is_empty:
            return None
        if write_state:
            self._record(prefix, latest, meta_graph_suffix)
        return prefix

    def _record(self, prefix: str, latest: str, meta_graph_suffix: str) -> None:
        """Rewrites the state file, and then deletes the checkpoints that it no longer names."""
        limit, folder = self.saver_def.max_to_keep, os.path.dirname(prefix)
        kept = {path: when for path, when in self._kept.items() if path != prefix and limit}
        *older, _ = entries = [*kept.items(), (prefix, time.time())]
        dropped = older[: max(0, len(entries) - limit)]
        paths = [path for path, _ in entries[len(dropped) :]]
        state = state_file.generate_checkpoint_state_proto(folder, prefix, paths)
        if self._relative_paths:
            relative = [os.path.relpath(path, folder or ".") for path in paths]
            state.model_checkpoint_path, state.all_model_checkpoint_paths[:] = (
                relative[-1],
                relative,
            )
        atomic.replace_file(os.path.join(folder, latest), parsing.to_text(state).encode())
        self._kept = dict(entries[len(dropped) :]) if limit else {}
        for path, when in dropped:
            if when > self._keeps_forever_after:
                self._keeps_forever_after += self._preserving_period
            else:
                remove_checkpoint(path, self.saver_def.version, meta_graph_suffix)

    def restore(self, sess: Session, save_path: Any) -> None:
        """Gives the variables their saved values. They need not have been initialized."""
        self._require_session(sess)
        if self._is_empty:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None.")
        prefix = filesystems.as_text(save_path)
        if not reader.checkpoint_exists(prefix):
            raise ValueError(f"The passed save_path is not a valid checkpoint: {prefix}")
        if self._is_eager:
            self._read(prefix)
            return
        feed = {self.saver_def.filename_tensor_name: os.fsencode(prefix)}
        try:
            sess.run(self.saver_def.restore_op_name, feed)
        except (errors.NotFoundError, errors.InvalidArgumentError) as error:
            error.message += (
                f"\nThe graph's variables do not match those of the checkpoint {prefix}."
            )
            raise

    @property
    def last_checkpoints(self) -> list[str]:
        """The checkpoints that it may yet delete, oldest first."""
        return list(self._kept)

    def set_last_checkpoints(self, last_checkpoints: Sequence[str]) -> None:
        self._kept = dict.fromkeys(last_checkpoints, float("inf"))

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Sequence[Any]) -> None:
        self._kept = dict(last_checkpoints_with_time)

    def recover_last_checkpoints(self, checkpoint_paths: Sequence[str]) -> None:
        """Takes over those of an earlier run's checkpoints that still exist."""
        self._kept = {p: when for p in checkpoint_paths for when in get_checkpoint_mtimes([p])}

    def as_saver_def(self) -> Any:
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> Any:
        """Its SaverDef; None if it is outside `export_scope`."""
        if export_scope and not self.saver_def.restore_op_name.startswith(export_scope):
            return None
        return _renamed(self.saver_def, unscoped_name, export_scope)

    @staticmethod
    def from_proto(saver_def: Any, import_scope: str | None = None) -> Saver:
        """The Saver whose nodes a SaverDef names."""
        return Saver(saver_def=_renamed(saver_def, scoped_name, import_scope))

    def export_meta_graph(
        self,
        filename: Any = None,
        collection_list: Any = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Any:
        """The default graph's MetaGraphDef, with this as its Saver."""
        options = {key: value for key, value in locals().items() if key != "self"}
        saver_def = None if self._is_empty else self.saver_def
        return export_meta_graph(saver_def=saver_def, **options)


def _renamed(saver_def: Any, rename: Any, scope: str | None) -> Any:
    result = pb.SaverDef.FromString(saver_def.SerializeToString())
    for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
        setattr(result, field, rename(getattr(result, field), scope))
    return result
