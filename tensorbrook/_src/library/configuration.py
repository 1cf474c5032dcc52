"""The settings of `tf.config` that are not about devices."""

from __future__ import annotations

import dataclasses
import operator
from typing import Any

from tensorbrook._src.core import settings


@dataclasses.dataclass
class _Permissions:
    """What a program allows the runtime to do. Any choice is met without a change of behaviour."""

    # Ops of one call run one after another, which is within any limit.
    inter_op_threads: int = 0
    # CPUs have no TensorFloat-32.
    tensor_float_32: bool = True
    # Functions are compiled when that pays, whether or not it is asked for.
    jit: str = ""


_permissions = _Permissions()


def _thread_count(num_threads: Any) -> int:
    count = operator.index(num_threads)
    if count < 0:
        raise ValueError(f"The number of threads is {count}; it must be 0 (automatic) or more.")
    return count


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Sets how many threads compiled code may use; 0 means one for each core."""
    settings.thread_count = _thread_count(num_threads)


def get_intra_op_parallelism_threads() -> int:
    """How many threads compiled code may use; 0 means one for each core."""
    return settings.thread_count


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Sets how many independent ops may run at once; 0 leaves that to the runtime."""
    _permissions.inter_op_threads = _thread_count(num_threads)


def get_inter_op_parallelism_threads() -> int:
    """How many independent ops may run at once; 0 leaves that to the runtime."""
    return _permissions.inter_op_threads


def enable_op_determinism() -> None:
    """Makes results repeat bit for bit, by keeping each function in one tier."""
    settings.deterministic = True


def enable_tensor_float_32_execution(enabled: bool) -> None:
    """Sets whether hardware that has TensorFloat-32 may use it for float32 products."""
    _permissions.tensor_float_32 = bool(enabled)


def tensor_float_32_execution_enabled() -> bool:
    """Whether hardware that has TensorFloat-32 may use it for float32 products."""
    return _permissions.tensor_float_32


def set_jit(enabled: bool | str) -> None:
    """Asks for automatic compilation, which TENSORBROOK_JIT alone can turn off."""
    _permissions.jit = "autoclustering" if enabled in (True, "autoclustering") else ""


def get_jit() -> str:
    """What `set_jit` asked for: "autoclustering" or an empty string."""
    return _permissions.jit
