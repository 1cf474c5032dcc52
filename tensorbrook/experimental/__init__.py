"""Parts of the API that TensorFlow may still change."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.dtypes import (
        float8_e4m3fn as float8_e4m3fn,
        float8_e5m2 as float8_e5m2,
    )
    from tensorbrook._src.devices.asynchrony import (
        async_clear_error as async_clear_error,
        async_scope as async_scope,
    )
    from tensorbrook._src.extension.loading import (
        register_filesystem_plugin as register_filesystem_plugin,
    )
    from tensorbrook._src.library.flow.optional import Optional as Optional
    from tensorbrook._src.library.ragged.row_partition import RowPartition as RowPartition
    from tensorbrook._src.library.ragged.shape import DynamicRaggedShape as DynamicRaggedShape
    from tensorbrook.experimental import dlpack as dlpack, numpy as numpy

__getattr__, __dir__ = lazy_exports(
    __name__, unlisted={"tensorbrook._src.compat.absent": ("dtensor",)}
)
