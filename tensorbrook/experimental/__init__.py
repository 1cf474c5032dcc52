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
    from tensorbrook._src.library.extension_types.dispatch import (
        dispatch_for_api as dispatch_for_api,
        dispatch_for_binary_elementwise_apis as dispatch_for_binary_elementwise_apis,
        dispatch_for_binary_elementwise_assert_apis as dispatch_for_binary_elementwise_assert_apis,
        dispatch_for_unary_elementwise_apis as dispatch_for_unary_elementwise_apis,
        unregister_dispatch_for as unregister_dispatch_for,
    )
    from tensorbrook._src.library.extension_types.records import (
        BatchableExtensionType as BatchableExtensionType,
        ExtensionType as ExtensionType,
        ExtensionTypeBatchEncoder as ExtensionTypeBatchEncoder,
        ExtensionTypeSpec as ExtensionTypeSpec,
    )
    from tensorbrook._src.library.flow.optional import Optional as Optional
    from tensorbrook._src.library.ragged.row_partition import RowPartition as RowPartition
    from tensorbrook._src.library.ragged.shape import DynamicRaggedShape as DynamicRaggedShape
    from tensorbrook.experimental import (
        dlpack as dlpack,
        extension_type as extension_type,
        numpy as numpy,
    )

__getattr__, __dir__ = lazy_exports(
    __name__, unlisted={"tensorbrook._src.compat.absent": ("dtensor",)}
)
