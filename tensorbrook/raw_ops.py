"""Every op, by its name in graphs, as a function of keyword arguments."""

from tensorbrook._src.core.registry import all_ops as _all_ops
from tensorbrook._src.library.raw_ops import raw_op as _raw_op

__getattr__ = _raw_op


def __dir__() -> list[str]:
    # TensorFlow lists neither its private ops nor XLA's.
    return sorted(name for name in _all_ops() if not name.startswith(("_", "Xla")))
