"""Messages to the logger of `tf.get_logger`."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.logs import (
        DEBUG as DEBUG,
        ERROR as ERROR,
        FATAL as FATAL,
        INFO as INFO,
        WARN as WARN,
        TaskLevelStatusMessage as TaskLevelStatusMessage,
        debug as debug,
        error as error,
        fatal as fatal,
        flush as flush,
        get_verbosity as get_verbosity,
        info as info,
        log as log,
        log_every_n as log_every_n,
        log_first_n as log_first_n,
        log_if as log_if,
        set_verbosity as set_verbosity,
        warning as warning,
    )

    vlog = log
    warn = warning

__getattr__, __dir__ = lazy_exports(__name__)
