"""Exception classes and their codes."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.errors import (
        ABORTED as ABORTED,
        ALREADY_EXISTS as ALREADY_EXISTS,
        CANCELLED as CANCELLED,
        DATA_LOSS as DATA_LOSS,
        DEADLINE_EXCEEDED as DEADLINE_EXCEEDED,
        FAILED_PRECONDITION as FAILED_PRECONDITION,
        INTERNAL as INTERNAL,
        INVALID_ARGUMENT as INVALID_ARGUMENT,
        NOT_FOUND as NOT_FOUND,
        OK as OK,
        OUT_OF_RANGE as OUT_OF_RANGE,
        PERMISSION_DENIED as PERMISSION_DENIED,
        RESOURCE_EXHAUSTED as RESOURCE_EXHAUSTED,
        UNAUTHENTICATED as UNAUTHENTICATED,
        UNAVAILABLE as UNAVAILABLE,
        UNIMPLEMENTED as UNIMPLEMENTED,
        UNKNOWN as UNKNOWN,
        AbortedError as AbortedError,
        AlreadyExistsError as AlreadyExistsError,
        CancelledError as CancelledError,
        DataLossError as DataLossError,
        DeadlineExceededError as DeadlineExceededError,
        FailedPreconditionError as FailedPreconditionError,
        InternalError as InternalError,
        InvalidArgumentError as InvalidArgumentError,
        NotFoundError as NotFoundError,
        OperatorNotAllowedInGraphError as OperatorNotAllowedInGraphError,
        OpError as OpError,
        OutOfRangeError as OutOfRangeError,
        PermissionDeniedError as PermissionDeniedError,
        ResourceExhaustedError as ResourceExhaustedError,
        UnauthenticatedError as UnauthenticatedError,
        UnavailableError as UnavailableError,
        UnimplementedError as UnimplementedError,
        UnknownError as UnknownError,
    )

__getattr__, __dir__ = lazy_exports(__name__)
