"""The errors for data that is not as it was written."""

from __future__ import annotations

import contextlib
import os

from tensorbrook._src.core import errors

_LFS_POINTER = b"version https://git-lfs."


class Damage(Exception):
    """A stream cannot be read beyond here. Whoever knows its name and the place tells the user."""


def lfs_advice(name: str) -> str:
    """For a file that a clone without Git LFS has left in place of the real one."""
    if os.path.isfile(name):
        with contextlib.suppress(OSError), open(name, "rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                return ". It is only a Git LFS pointer: run `git lfs pull`"
    return ""


def damaged(name: str, reason: object) -> errors.DataLossError:
    message = f"{name} is damaged or cut short: {reason}{lfs_advice(name)}"
    return errors.DataLossError(None, None, message)
