"""Saving into folders, so that a crash at any moment leaves one whole version of their files."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator, Sequence

from tensorbrook._src.core import errors
from tensorbrook._src.formats import atomic, filesystems, gfile
from tensorbrook._src.formats.damage import damaged

_STAGED = re.compile(r"\.tensorbrook-[0-9a-f]{16}\.staged")
# While this file exists in a folder, the folder's current version is the staged one that it names.
_POINTER = ".tensorbrook-current"


def duplicate(source: str, target: str) -> None:
    """Atomically makes `target` a copy of a synced file that will not be written to again."""
    local_source, local_target = map(filesystems.local_path, (source, target))
    if local_source is not None and local_target is not None:
        folder = os.path.dirname(local_target)
        temporary = atomic.unique_path(folder, "tmp")
        # Where hard links are not to be had, the bytes are copied.
        with contextlib.suppress(OSError):
            os.link(os.path.realpath(local_source), temporary)
            try:
                os.replace(temporary, local_target)
            finally:
                discard(temporary)
            atomic.sync(folder)
            return
    elif filesystems.split_scheme(source)[0] == filesystems.split_scheme(target)[0]:
        gfile.copy(source, target, overwrite=True)
        return
    atomic.copy_file(source, target)


def names_in(folder: str) -> list[str]:
    """What a folder holds; nothing if there is no such folder."""
    try:
        return [name.rstrip("/") for name in gfile.listdir(folder or ".")]
    except errors.NotFoundError:
        return []


def discard(path: str) -> None:
    """Removes a file, if there is one."""
    with contextlib.suppress(errors.NotFoundError):
        gfile.remove(path)


def discard_if_empty(folder: str) -> None:
    if (local := filesystems.local_path(folder)) is not None:
        with contextlib.suppress(OSError):
            os.rmdir(local)
    elif not names_in(folder):
        with contextlib.suppress(errors.NotFoundError):
            gfile.rmtree(folder)


def prepare_folder(folder: str) -> None:
    """Makes a folder to save into, or clears it of the temporary files of killed processes."""
    local = filesystems.local_path(folder)
    if local is None:
        gfile.makedirs(folder)
        return
    with filesystems.translated_errors(folder):
        made, parent = [], os.path.abspath(local)
        while not os.path.lexists(parent):
            parent = os.path.dirname(parent)
            made.append(parent)
        os.makedirs(local or ".", exist_ok=True)
        for changed in made:
            atomic.sync(changed)
    atomic.remove_abandoned(local, names_in(local))


def _files_under(folder: str) -> list[str]:
    """The paths of the files at any depth, relative to the folder."""
    paths = [os.path.join(top, name) for top, _, names in gfile.walk(folder) for name in names]
    return [path.removeprefix(folder).lstrip("/" + os.sep) for path in paths]


def current_folder(folder: str) -> str:
    """Where the whole of the current version is, for a folder that `replacing_folder` wrote."""
    pointer = os.path.join(folder, _POINTER)
    try:
        name = filesystems.read_bytes(pointer).decode(errors="replace")
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return folder
    if not _STAGED.fullmatch(name):
        raise damaged(pointer, "it names no staged folder")
    return os.path.join(folder, name)


def _sync_folder(folder: str) -> None:
    if (local := filesystems.local_path(folder)) is not None:
        with filesystems.translated_errors(folder):
            atomic.sync(local)


def sync_tree(folder: str) -> None:
    """Waits until all that a local folder holds is on the disk."""
    if (local := filesystems.local_path(folder)) is not None:
        with filesystems.translated_errors(folder):
            for top, _, names in os.walk(local):
                for name in (*names, ""):
                    atomic.sync(os.path.join(top, name))


def _install(staged: str, folder: str, commit: str, obsolete: Sequence[str]) -> None:
    """Copies a staged version to its usual place, where programs that know no better look."""
    names = _files_under(staged)
    # Without its commit file the folder is no version at all, which is better than a mix of two.
    discard(os.path.join(folder, commit))
    for pattern in obsolete:
        subfolder, name_pattern = os.path.split(pattern)
        for name in fnmatch.filter(names_in(os.path.join(folder, subfolder)), name_pattern):
            discard(os.path.join(folder, subfolder, name))
    _sync_folder(folder)
    for top, _, _ in gfile.walk(staged):
        prepare_folder(folder + top.removeprefix(staged))
    for name in sorted(names, key=lambda name: name == commit):
        duplicate(os.path.join(staged, name), os.path.join(folder, name))


def _discard_staged(folder: str) -> None:
    """Removes the staged versions that the folder does not point to."""
    with contextlib.suppress(errors.OpError):
        current = os.path.basename(current_folder(folder))
        for name in filter(_STAGED.fullmatch, names_in(folder)):
            if name != current:
                gfile.rmtree(os.path.join(folder, name))


@contextlib.contextmanager
def replacing_folder(folder: str, commit: str, obsolete: Sequence[str] = ()) -> Iterator[str]:
    """An empty folder to write to, whose files all take effect in `folder` when the block ends.

    The file called `commit` arrives last. Files that match a pattern in `obsolete` are removed
    unless they are rewritten, and all others stay. Readers go through `current_folder`, and a
    folder has one writer at a time.
    """
    folder = folder.rstrip("/") or folder or "."
    is_new = not gfile.exists(folder)
    prepare_folder(folder)
    _discard_staged(folder)
    staged, pointer = atomic.unique_path(folder, "staged"), os.path.join(folder, _POINTER)
    try:
        prepare_folder(staged)
        yield staged
        sync_tree(staged)
        atomic.replace_file(pointer, os.path.basename(staged).encode())
        _install(staged, folder, commit, obsolete)
        discard(pointer)
        _sync_folder(folder)
    finally:
        _discard_staged(folder)
        if is_new:
            discard_if_empty(folder)
