"""Settings that TensorFlow may still change."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.configuration import (
        enable_op_determinism as enable_op_determinism,
        enable_tensor_float_32_execution as enable_tensor_float_32_execution,
        tensor_float_32_execution_enabled as tensor_float_32_execution_enabled,
    )
    from tensorbrook._src.library.devices import (
        get_device_details as get_device_details,
        get_visible_devices as get_visible_devices,
        list_logical_devices as list_logical_devices,
        list_physical_devices as list_physical_devices,
        set_memory_growth as set_memory_growth,
        set_visible_devices as set_visible_devices,
    )

__getattr__, __dir__ = lazy_exports(__name__)
