"""Compiled code on disk. The cache is disposable: any fault in it costs only time."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
import time
from pathlib import Path

import numpy as np

from tensorbrook._src import IMPORTED_AT

SIZE_LIMIT = 256 << 20
_BLOCK = 4096  # What the smallest file takes.
_WRITES_BETWEEN_TRIMS = 256
_CHECKSUM_BYTES = 32
_writes = 0


def key_of(**parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


@functools.cache
def package_version() -> str | None:
    """A digest of our source; None if that may not be what this process is running."""
    digest, count = hashlib.sha256(f"{sys.version} {np.__version__}".encode()), 0
    try:
        for place, folders, names in os.walk(Path(__file__).parents[1]):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(name for name in names if name.endswith(".py")):
                with open(os.path.join(place, name), "rb", buffering=0) as file:
                    digest.update(name.encode() + file.readall())
                    status = os.fstat(file.fileno())
                if IMPORTED_AT <= status.st_ctime <= time.time():  # An upgrade, say.
                    return None
                count += 1
    except OSError:
        return None
    return digest.hexdigest() if count else None


def folder() -> Path:
    if chosen := os.environ.get("TENSORBROOK_CACHE_DIR"):
        return Path(chosen) / "code"
    default = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(default)
    return Path(base) / "tensorbrook" / "code"


def _is_private(status: os.stat_result) -> bool:
    """What we load is run, so it must be something that no other user could have written."""
    return not hasattr(os, "geteuid") or (
        status.st_uid == os.geteuid() and not status.st_mode & 0o022
    )


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    path = folder() / key
    try:
        with path.open("rb") as file:
            stored = file.read() if _is_private(os.fstat(file.fileno())) else b""
    except OSError:
        return None
    content = stored[_CHECKSUM_BYTES:]
    if stored[:_CHECKSUM_BYTES] != _checksum(key, content):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Trimming goes by last use.
    return content


def write(key: str, content: bytes) -> None:
    import tempfile  # Only a process that compiles needs it.

    global _writes
    with contextlib.suppress(OSError):
        place = folder()
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=place)
        with open(descriptor, "wb") as file:
            file.write(_checksum(key, content) + content)
        os.replace(temporary, place / key)
        if _writes % _WRITES_BETWEEN_TRIMS == 0:
            trim()
        _writes += 1


def trim() -> None:
    """Removes the entries that were used longest ago, until the rest fit the limit."""
    entries = [(entry.stat(), entry.path) for entry in os.scandir(folder())]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += max(status.st_size, _BLOCK)
        if total > SIZE_LIMIT:
            os.unlink(path)
