"""Metrics that add up over the runs of a session."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.metrics import (
        accuracy as accuracy,
        mean as mean,
        mean_absolute_error as mean_absolute_error,
        mean_squared_error as mean_squared_error,
        precision as precision,
        recall as recall,
        root_mean_squared_error as root_mean_squared_error,
    )


__getattr__, __dir__ = lazy_exports(__name__)
