"""Arrays that are views of a file, and that keep their values whatever happens to the file.

Their pages cost memory only while they are in use. A plain mapping would change when its file is
overwritten, and kill the process when the file is cut. So a file is mapped only under one of
Linux's read leases: the kernel then holds back any writer and signals a thread of ours, which puts
a private copy at the same address before it lets the writer go on.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import signal
import struct
import sys
import threading
import warnings
import weakref
from typing import Any

import numpy as np

from tensorbrook._src.core import c_library, settings
from tensorbrook._src.core.facts import Array

if sys.platform == "linux":
    import fcntl

_MOST_FILES = 64  # Each holds a descriptor.
# On others, such as NFS and FUSE, a file can change without this kernel's knowledge.
_LOCAL_FILESYSTEMS = re.compile("ext[234]|xfs|btrfs|f2fs|zfs|tmpfs|overlay|erofs|squashfs")
_F_SETOWN_EX, _F_OWNER_TID, _MAP_FIXED, _MREMAP_TO_ADDRESS = 15, 0, 0x10, 3

_files: weakref.WeakSet[MappedFile] = weakref.WeakSet()
_lock = threading.RLock()
_watcher_id: int | None = None


def _is_local(descriptor: int) -> bool:
    with open(f"/proc/self/fdinfo/{descriptor}") as info:
        mount = re.findall(r"mnt_id:\s*(\d+)", info.read())
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        kinds = [line.split(" - ")[1].split()[0] for line in mounts if line.split()[:1] == mount]
    return any(map(_LOCAL_FILESYSTEMS.fullmatch, kinds))


def _watch(started: threading.Event, starter_id: int) -> None:
    global _watcher_id
    if threading.get_native_id() != starter_id:  # Under gevent it is no thread, and cannot wait.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        _watcher_id = threading.get_native_id()
    started.set()
    while _watcher_id is not None:
        signal.sigwait([signal.SIGURG])
        _leave_wanted_files()


def _leave_wanted_files() -> None:
    with _lock:
        for file in list(_files):
            file.leave_if_wanted()


def _report_to_watcher(descriptor: int) -> None:
    if _watcher_id is None:
        started = threading.Event()
        arguments = started, threading.get_native_id()
        threading.Thread(None, _watch, "tensorbrook mapped files", arguments, daemon=True).start()
        started.wait()
    if _watcher_id is None:
        raise OSError("No thread can watch the file")
    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # By default it is ignored.
    fcntl.fcntl(descriptor, _F_SETOWN_EX, struct.pack("ii", _F_OWNER_TID, _watcher_id))


def _open_leased(path: str) -> Any:
    """Only a file's owner gets a lease, and only while nobody has the file open for writing."""
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(open(path, "rb", buffering=0))
        _report_to_watcher(file.fileno())
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        on_failure.pop_all()
    return file


class _Region:
    """The base of an array in a file."""

    def __init__(self, file: MappedFile, offset: int, size: int) -> None:
        self.file, self.offset, self.size = file, offset, size
        data = file.address + offset, True
        self.__array_interface__ = {"shape": (size,), "typestr": "|u1", "data": data, "version": 3}
        weakref.finalize(self, file.drop_pages, data[0], size).atexit = False


class MappedFile:
    """A whole file, mapped for as long as this or an array from it is alive."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._for_child: Any = None
        self._hold(_open_leased(path))
        self._regions: weakref.WeakSet[_Region] = weakref.WeakSet()
        if not _is_local(self._file.fileno()):
            raise OSError("The file is not on a local disk")
        self._status = os.fstat(self._file.fileno())
        self.size = self._status.st_size
        self.address = self._map(None, mmap.MAP_SHARED)
        weakref.finalize(self, c_library.call, "munmap", self.address, self.size).atexit = False

    def _hold(self, file: Any) -> None:
        self._file, self._closing = file, weakref.finalize(self, file.close)
        self._closing.atexit = False

    def _map(self, address: int | None, flags: int) -> int:
        descriptor = self._file.fileno()
        return c_library.call("mmap", address, self.size, mmap.PROT_READ, flags, descriptor, 0)

    def bytes_at(self, offset: int, size: int) -> Array | None:
        """A read-only array; None if the file is too short or has had to be given up."""
        with _lock:
            if self not in _files or offset + size > self.size:
                return None
            self._regions.add(region := _Region(self, offset, size))
            return np.asarray(region)

    def drop_pages(self, address: int, size: int) -> None:
        with _lock, contextlib.suppress(OSError):  # Locked pages stay.
            if self in _files:  # A private copy would be lost.
                skipped = address % mmap.PAGESIZE
                c_library.call("madvise", address - skipped, size + skipped, mmap.MADV_DONTNEED)

    def leave_if_wanted(self) -> None:
        if fcntl.fcntl(self._file, fcntl.F_GETLEASE) != fcntl.F_RDLCK:
            self._leave()

    def _leave(self) -> None:
        """Replaces the mapping with a copy, in one step: other threads may be reading it."""
        _files.discard(self)
        size, descriptor = self.size, self._file.fileno()
        access, private = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        copy = c_library.call("mmap", None, size, access, private, -1, 0)
        for region in list(self._regions):
            left = c_library.memory_at(copy + region.offset, region.size)
            self._file.seek(region.offset)
            while left and (count := self._file.readinto(left)):
                left = left[count:]
        c_library.call("mremap", copy, size, size, _MREMAP_TO_ADDRESS, self.address)
        has_changed = os.fstat(descriptor).st_mtime_ns != self._status.st_mtime_ns
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            has_changed = False  # The lease held until now, so it was only touched.
        self._closing()
        if has_changed:
            message = (
                f"{self._path} was overwritten while this process was stopped. The variables "
                "that were read from it have lost their values: load them again."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    def before_fork(self) -> None:
        """A lease reports to one process, so the child gets one of its own."""
        try:
            self._for_child = _open_leased(f"/proc/self/fd/{self._file.fileno()}")
        except OSError:
            self._leave()

    def after_fork(self, is_child: bool) -> None:
        file, self._for_child = self._for_child, None
        if is_child:
            self._closing()
            self._hold(file)
            self._map(self.address, mmap.MAP_SHARED | _MAP_FIXED)  # The old one holds the lease.
            _report_to_watcher(file.fileno())
            self.leave_if_wanted()
        else:
            file.close()


def map_file(path: str) -> MappedFile | None:
    """None if that cannot be done safely."""
    if sys.platform != "linux" or not settings.maps_files():
        return None
    with _lock, contextlib.suppress(OSError, RuntimeError):
        if len(_files) < _MOST_FILES:
            _files.add(file := MappedFile(path))
            return file
    return None


def drop_pages(array: Array) -> None:
    """If a row-major array is in a file, frees its memory until it is next read."""
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, _Region) and array.flags.c_contiguous:
        base.file.drop_pages(array.ctypes.data, array.nbytes)


def drop_all_pages() -> None:
    with _lock:
        for file in list(_files):
            file.drop_pages(file.address, file.size)


def _before_fork() -> None:
    _lock.acquire()
    for file in list(_files):
        file.before_fork()


def _after_fork(is_child: bool) -> None:
    global _watcher_id
    try:
        if is_child:
            _watcher_id = None
        for file in list(_files):
            file.after_fork(is_child)
    finally:
        _lock.release()


if sys.platform == "linux":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(is_child=False),
        after_in_child=lambda: _after_fork(is_child=True),
    )
