"""The text file called `checkpoint`, which lists a folder's checkpoints and names the latest."""

from __future__ import annotations

import os
import pathlib
import warnings
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.formats import atomic, filesystems
from tensorbrook._src.formats.checkpoints.reader import checkpoint_exists
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.filesystems import Path, as_text
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_text, to_text


def _state_path(folder: Path, latest_filename: str | None) -> str:
    return os.path.join(as_text(folder), latest_filename or "checkpoint")


def _is_absolute(path: str) -> bool:
    return os.path.isabs(path) or bool(filesystems.split_scheme(path)[0])


def _relative(path: str, folder: str) -> str:
    is_elsewhere = filesystems.split_scheme(path)[0] != filesystems.split_scheme(folder)[0]
    return path if is_elsewhere else os.path.relpath(path, folder or ".")


def _state(
    paths: Sequence[str], timestamps: Sequence[float] | None, last_preserved: float | None
) -> Any:
    if timestamps and len(timestamps) != len(paths):
        raise ValueError(f"There are {len(timestamps)} timestamps for {len(paths)} checkpoints.")
    return pb.CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=timestamps,
        last_preserved_timestamp=last_preserved,
    )


def _write(state: Any, folder: Path, latest_filename: str | None = None) -> None:
    atomic.replace_file(_state_path(folder, latest_filename), to_text(state).encode())


def record_checkpoints(
    folder: str,
    *paths: str,
    timestamps: Sequence[float] | None = None,
    last_preserved: float | None = None,
) -> None:
    """Lists checkpoints, the latest last, by relative paths so that the folder can be moved."""
    _write(_state([_relative(path, folder) for path in paths], timestamps, last_preserved), folder)


def generate_checkpoint_state_proto(
    save_dir: Path,
    model_checkpoint_path: Path,
    all_model_checkpoint_paths: Sequence[Path] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Any:
    """A CheckpointState whose relative paths start from `save_dir`."""
    folder, latest = as_text(save_dir), as_text(model_checkpoint_path)
    paths = list(map(as_text, all_model_checkpoint_paths or ()))
    if paths[-1:] != [latest]:
        paths.append(latest)
    paths = [path if _is_absolute(path) else _relative(path, folder) for path in paths]
    return _state(paths, all_model_checkpoint_timestamps, last_preserved_timestamp)


def update_checkpoint_state(
    save_dir: Path,
    model_checkpoint_path: Path,
    all_model_checkpoint_paths: Sequence[Path] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Rewrites the state file of `save_dir`."""
    if as_text(model_checkpoint_path) == _state_path(save_dir, latest_filename):
        raise RuntimeError(f"{model_checkpoint_path!r} is the state file; save under another name.")
    state = generate_checkpoint_state_proto(
        save_dir,
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    _write(state, save_dir, latest_filename)


def get_checkpoint_state(checkpoint_dir: Path, latest_filename: str | None = None) -> Any:
    """A folder's CheckpointState, with the folder put before its paths; None if it has none."""
    folder, path = as_text(checkpoint_dir), _state_path(checkpoint_dir, latest_filename)
    try:
        text = filesystems.read_bytes(path)
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return None
    state = parse_text(pb.CheckpointState, text, path)
    if not state.model_checkpoint_path:
        raise damaged(path, "it names no checkpoint")
    listed = [state.model_checkpoint_path, *state.all_model_checkpoint_paths]
    found = [each if _is_absolute(each) else os.path.join(folder, each) for each in listed]
    state.model_checkpoint_path, *state.all_model_checkpoint_paths[:] = found
    return state


def latest_checkpoint(checkpoint_dir: Path, latest_filename: str | None = None) -> str | None:
    """The prefix of the checkpoint that was saved last in a folder, or None."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    prefix: str = state.model_checkpoint_path
    if checkpoint_exists(prefix):
        return prefix
    path = _state_path(checkpoint_dir, latest_filename)
    message = f"{path} names the checkpoint {prefix}, whose files are missing."
    nearby = os.path.join(as_text(checkpoint_dir), pathlib.PureWindowsPath(prefix).name)
    if checkpoint_exists(nearby):
        message += f" If the folder was moved, restore {nearby} by its name."
    warnings.warn(message, stacklevel=2)
    return None
