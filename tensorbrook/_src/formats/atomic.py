"""Replacing files and folders so that a crash at any moment leaves one whole version.

On a disk, new content goes under a temporary name, is synced, and is renamed into place. An object
store shows an object only once its upload is complete, so there the final name is used at once.
"""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

from tensorbrook._src.core import errors
from tensorbrook._src.formats import filesystems, gfile

_TEMPORARY = re.compile(r"\.tensorbrook-[0-9a-f]{16}\.tmp")
_STAGED = re.compile(r"\.tensorbrook-[0-9a-f]{16}\.staged")
# While this file exists in a folder, the folder's current version is the staged one that it names.
_POINTER = ".tensorbrook-current"


def _unique(folder: str, suffix: str) -> str:
    return os.path.join(folder, f".tensorbrook-{os.urandom(8).hex()}.{suffix}")


def _sync_descriptor(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts have no such thing.
            raise


def _sync(path: str) -> None:
    """Waits until a local file, or a local folder's list of names, is on the disk."""
    is_windows = sys.platform == "win32"
    if is_windows and os.path.isdir(path or "."):
        return
    descriptor = os.open(path or ".", os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def _claim(file: IO[bytes]) -> bool:
    """Locks a file until it is closed, which also happens when its process is killed."""
    if sys.platform != "win32":  # There, an open file cannot be deleted anyway.
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


@contextlib.contextmanager
def _replacing_local(path: str) -> Iterator[IO[bytes]]:
    folder = os.path.dirname(path)
    temporary = _unique(folder, "tmp")
    try:
        with open(temporary, "xb") as file:
            _claim(file)  # Tells `prepare_folder`, in any process, that the file is not abandoned.
            yield file
            file.flush()
            _sync_descriptor(file.fileno())
            if sys.platform == "win32":
                file.close()
            os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        raise
    _sync(folder)


@contextlib.contextmanager
def replacing_file(path: str) -> Iterator[IO[bytes]]:
    """A file to write to, which takes the place of `path` if the block ends without an error.

    A symbolic link at `path` is replaced, and what it points to is left as it is.
    """
    with filesystems.translated_errors(path):
        if (local := filesystems.local_path(path)) is not None:
            with _replacing_local(local) as file:
                yield file
            return
        filesystem, name = filesystems.filesystem_for(path)
        # Closing a remote file would publish it, finished or not. So it is uploaded afterwards.
        with tempfile.TemporaryDirectory() as spool:
            with open(os.path.join(spool, "upload"), "wb") as file:
                yield file
            filesystem.put_file(file.name, name)


def replace_file(path: str, data: bytes) -> None:
    with replacing_file(path) as file:
        file.write(data)


def duplicate(source: str, target: str) -> None:
    """Atomically makes `target` a copy of a synced file that will not be written to again."""
    local_source, local_target = map(filesystems.local_path, (source, target))
    if local_source is not None and local_target is not None:
        folder = os.path.dirname(local_target)
        temporary = _unique(folder, "tmp")
        # Where hard links are not to be had, the bytes are copied.
        with contextlib.suppress(OSError):
            os.link(os.path.realpath(local_source), temporary)
            try:
                os.replace(temporary, local_target)
            finally:
                discard(temporary)
            _sync(folder)
            return
    elif filesystems.split_scheme(source)[0] == filesystems.split_scheme(target)[0]:
        gfile.copy(source, target, overwrite=True)
        return
    with filesystems.open_file(source) as old, replacing_file(target) as new:
        shutil.copyfileobj(old, new)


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
            _sync(changed)
    for name in filter(_TEMPORARY.fullmatch, names_in(local)):
        path = os.path.join(local, name)
        with contextlib.suppress(OSError), open(path, "rb+") as file:
            # A writer claims its file a moment after making it, but before it writes.
            if os.path.getsize(path) and _claim(file):
                os.remove(path)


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
        raise errors.DataLossError(None, None, f"{pointer} is damaged: it names no staged folder")
    return os.path.join(folder, name)


def _sync_folder(folder: str) -> None:
    if (local := filesystems.local_path(folder)) is not None:
        with filesystems.translated_errors(folder):
            _sync(local)


def _sync_tree(folder: str) -> None:
    if (local := filesystems.local_path(folder)) is not None:
        with filesystems.translated_errors(folder):
            for top, _, names in os.walk(local):
                for name in (*names, ""):
                    _sync(os.path.join(top, name))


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
    staged, pointer = _unique(folder, "staged"), os.path.join(folder, _POINTER)
    try:
        prepare_folder(staged)
        yield staged
        _sync_tree(staged)
        replace_file(pointer, os.path.basename(staged).encode())
        _install(staged, folder, commit, obsolete)
        discard(pointer)
        _sync_folder(folder)
    finally:
        _discard_staged(folder)
        if is_new:
            discard_if_empty(folder)
