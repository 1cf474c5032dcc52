"""tf.compat.v1.logging: functions over the logger that `tf.get_logger` gives."""

from __future__ import annotations

import collections
import logging
import sys
from collections.abc import Callable
from typing import Any

from tensorbrook._src.library.printing import get_logger

DEBUG, INFO, WARN, ERROR, FATAL = (
    logging.DEBUG,
    logging.INFO,
    logging.WARNING,
    logging.ERROR,
    logging.CRITICAL,
)

# By file and line: how often a call that logs only sometimes was made.
_calls = collections.Counter[tuple[str, int]]()


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    """Logs at a level."""
    get_logger().log(level, msg, *args, **kwargs)


def _at(level: int) -> Callable[..., None]:
    def log_at(msg: Any, *args: Any, **kwargs: Any) -> None:
        log(level, msg, *args, **kwargs)

    return log_at


debug, info, warning, error, fatal = map(_at, (DEBUG, INFO, WARN, ERROR, FATAL))


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Logs if `condition` holds."""
    if condition:
        log(level, msg, *args)


def _earlier_calls() -> int:
    caller = sys._getframe(2)
    place = caller.f_code.co_filename, caller.f_lineno
    _calls[place] += 1
    return _calls[place] - 1


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first time that its line runs, and every `n` times after that."""
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first `n` times that its line runs."""
    log_if(level, msg, _earlier_calls() < n, *args)


def get_verbosity() -> int:
    """The lowest level that is logged."""
    return get_logger().getEffectiveLevel()


def set_verbosity(v: Any) -> None:
    """Sets the lowest level that is logged."""
    get_logger().setLevel(v)


def flush() -> None:
    """Writes out what the logger's handlers hold back."""
    for handler in get_logger().handlers:
        handler.flush()


def TaskLevelStatusMessage(msg: Any) -> None:
    """Logs as an error."""
    error(msg)
