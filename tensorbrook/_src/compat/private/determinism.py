"""Stands in for `tensorflow.python.framework.config`."""

from tensorbrook._src.core import settings
from tensorbrook._src.library.configuration import enable_op_determinism as enable_op_determinism


def disable_op_determinism() -> None:
    settings.deterministic = False


def is_op_determinism_enabled() -> bool:
    return settings.deterministic
