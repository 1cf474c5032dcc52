"""Errors that arise on another thread, and that the program may never wait for."""

from __future__ import annotations

import warnings
import weakref

# By the id of each error that has not been raised in the program: what warns of it.
_unheard: dict[int, weakref.finalize[..., object]] = {}


def _warn(key: int, description: str) -> None:
    _unheard.pop(key, None)
    message = f"Asynchronous work failed, and nothing waited for it. {description}"
    warnings.warn(message, RuntimeWarning, stacklevel=1)


def watch(error: BaseException, owner: object) -> None:
    """Warns of an error that `owner` holds, when that is collected or the process exits."""
    # Only its text is kept, since its traceback would keep `owner` alive.
    lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
    _unheard[id(error)] = weakref.finalize(owner, _warn, id(error), "\n".join(lines))


def heard(error: BaseException | None) -> None:
    """The program is being told of this error, or has asked to forget it."""
    if (warning := _unheard.pop(id(error), None)) is not None:
        warning.detach()


def warn_unless_heard(error: BaseException | None) -> None:
    if (warning := _unheard.get(id(error))) is not None:
        warning()
