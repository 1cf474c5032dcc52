"""Reading a checkpoint's tensors by name."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.formats import gfile
from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader
from tensorbrook._src.formats.filesystems import Path, as_text
from tensorbrook._src.saving.checkpoints.state_file import latest_checkpoint
from tensorbrook._src.saving.models.files import exported_variables


def load_checkpoint(ckpt_dir_or_file: Path) -> CheckpointReader:
    """A reader for the checkpoint with this prefix, or for the latest one in this folder."""
    path = as_text(ckpt_dir_or_file)
    prefix = (latest_checkpoint(path) or exported_variables(path)) if gfile.isdir(path) else path
    if prefix is None:
        raise ValueError(f"Couldn't find a 'checkpoint' file that names a checkpoint in {path}")
    return open_checkpoint(prefix)


def list_variables(ckpt_dir_or_file: Path) -> list[tuple[str, list[int]]]:
    """The name and shape of each tensor in a checkpoint, in order of name."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: Path, name: str) -> Any:
    """The value of one tensor in a checkpoint."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))
