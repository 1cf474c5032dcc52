"""Finding a checkpoint of either format."""

from __future__ import annotations

import re

from tensorbrook._src.core import errors
from tensorbrook._src.formats import filesystems, gfile, staging
from tensorbrook._src.formats.checkpoints.bundle import BundleReader, index_path, remove_bundle
from tensorbrook._src.formats.checkpoints.legacy import LegacyReader
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader

_BUNDLE_SUFFIX = re.compile(r"\.(index|data-\d+-of-\d+)$")


def _legacy_files(pattern: str) -> list[str]:
    if gfile.exists(pattern):
        return [] if gfile.isdir(pattern) else [pattern]
    try:
        return sorted(gfile.glob(pattern))
    except errors.NotFoundError:
        return []


def checkpoint_exists(checkpoint_prefix: filesystems.Path) -> bool:
    """Whether there is a V2 checkpoint with this prefix, or a V1 file that matches it."""
    prefix = filesystems.as_text(checkpoint_prefix)
    return gfile.exists(index_path(prefix)) or bool(_legacy_files(prefix))


def open_checkpoint(filepattern: filesystems.Path) -> CheckpointReader:
    """A reader for the V2 checkpoint with this prefix, or else for the V1 files that match it."""
    path = filesystems.as_text(filepattern)
    if gfile.exists(index_path(path)):
        return BundleReader(path)
    prefix = _BUNDLE_SUFFIX.sub("", path)
    if gfile.exists(index_path(prefix)):
        message = f"{path} is one file of a checkpoint. Give its prefix instead: {prefix}"
        raise errors.NotFoundError(None, None, message)
    if files := _legacy_files(path):
        return LegacyReader(path, files)
    message = f"Failed to find any matching files for {path}"
    if gfile.isdir(path):
        message += ", which is a folder. tf.train.latest_checkpoint gives a checkpoint in a folder"
    raise errors.NotFoundError(None, None, message)


def remove_checkpoint(prefix: str) -> None:
    """Deletes the files of a checkpoint of either format."""
    if not gfile.exists(index_path(prefix)):
        for path in _legacy_files(prefix):
            staging.discard(path)
    remove_bundle(prefix)
