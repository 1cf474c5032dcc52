"""TensorFlow's exception classes, and the user's line that an error points to."""

from __future__ import annotations

import errno
import os
import sys
from typing import Any, ClassVar

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16

Location = tuple[str, int]

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


def user_location() -> Location | None:
    """The file and line of the innermost caller outside this package."""
    frame: Any = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame = frame.f_back
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


class OpError(Exception):
    """An op failed while it ran."""

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int, *args: Any) -> None:
        super().__init__()
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = error_code
        self.experimental_payloads: dict[Any, Any] = args[0] if args else {}

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, None, self.message, self.error_code)


class _CodedError(OpError):
    _code: ClassVar[int]

    def __init__(self, node_def: Any, op: Any, message: str, *args: Any) -> None:
        super().__init__(node_def, op, message, self._code, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, None, self.message)


class CancelledError(_CodedError):
    """The operation was cancelled."""

    _code = CANCELLED


class UnknownError(_CodedError):
    """A failure that fits no other class."""

    _code = UNKNOWN


class InvalidArgumentError(_CodedError):
    """An op was given a wrong shape, dtype or value."""

    _code = INVALID_ARGUMENT


class DeadlineExceededError(_CodedError):
    """Time ran out before the operation finished."""

    _code = DEADLINE_EXCEEDED


class NotFoundError(_CodedError):
    """A file, op or other named thing does not exist."""

    _code = NOT_FOUND


class AlreadyExistsError(_CodedError):
    """The thing to be created exists already."""

    _code = ALREADY_EXISTS


class PermissionDeniedError(_CodedError):
    """The caller may not do this."""

    _code = PERMISSION_DENIED


class ResourceExhaustedError(_CodedError):
    """Memory, disk or a quota ran out."""

    _code = RESOURCE_EXHAUSTED


class FailedPreconditionError(_CodedError):
    """The system is not in the state that the operation needs."""

    _code = FAILED_PRECONDITION


class AbortedError(_CodedError):
    """A concurrent action stopped the operation."""

    _code = ABORTED


class OutOfRangeError(_CodedError):
    """Iteration or reading went past the end."""

    _code = OUT_OF_RANGE


class UnimplementedError(_CodedError):
    """The operation does not support these arguments."""

    _code = UNIMPLEMENTED


class InternalError(_CodedError):
    """The runtime broke one of its own invariants."""

    _code = INTERNAL


class UnavailableError(_CodedError):
    """A service cannot be reached at present."""

    _code = UNAVAILABLE


class DataLossError(_CodedError):
    """Stored data is cut short or damaged."""

    _code = DATA_LOSS


class UnauthenticatedError(_CodedError):
    """The request has no valid credentials."""

    _code = UNAUTHENTICATED


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked for the value of a tensor that has none until its graph runs."""


class InaccessibleTensorError(ValueError):
    """A tensor was used outside the graph that made it."""


def invalid_argument(message: str) -> InvalidArgumentError:
    return InvalidArgumentError(None, None, message)


def unimplemented(message: str) -> UnimplementedError:
    return UnimplementedError(None, None, message)


# Errors that have a class of their own carry no number when a library raises them.
_OS_ERROR_NUMBERS: dict[type, int] = {
    FileNotFoundError: errno.ENOENT,
    FileExistsError: errno.EEXIST,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
    TimeoutError: errno.ETIMEDOUT,
}
_OS_ERROR_CLASSES: dict[type[_CodedError], str] = {
    NotFoundError: "ENOENT ENODEV ENXIO",
    AlreadyExistsError: "EEXIST",
    PermissionDeniedError: "EACCES EPERM EROFS",
    FailedPreconditionError: "EISDIR ENOTDIR ENOTEMPTY EBUSY EBADF",
    ResourceExhaustedError: "ENOSPC EDQUOT EMFILE ENFILE EMLINK ENOMEM",
    InvalidArgumentError: "EINVAL ENAMETOOLONG ESPIPE",
    OutOfRangeError: "EFBIG",
    UnimplementedError: "EXDEV ENOTSUP",
    DeadlineExceededError: "ETIMEDOUT",
    UnavailableError: "EAGAIN ECONNREFUSED ECONNRESET EHOSTUNREACH ENETUNREACH",
}


def from_os_error(error: OSError, path: str | None = None) -> OpError:
    """The error of TensorFlow's that stands for one from the operating system."""
    number = error.errno or _OS_ERROR_NUMBERS.get(type(error))
    name = errno.errorcode.get(number or 0)
    kinds = (kind for kind, names in _OS_ERROR_CLASSES.items() if name in names.split())
    message = str(error)
    if path is not None:
        message = f"{path}; {error.strerror or (os.strerror(number) if number else error)}"
    return next(kinds, UnknownError)(None, None, message)
