"""Settings that TensorFlow may still change."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.core.device_names as _names
    import tensorbrook._src.devices.configuration as _configuration
    from tensorbrook._src.devices.asynchrony import (
        get_synchronous_execution as get_synchronous_execution,
        set_synchronous_execution as set_synchronous_execution,
    )
    from tensorbrook._src.devices.configuration import (
        get_device_details as get_device_details,
        get_device_policy as get_device_policy,
        get_memory_growth as get_memory_growth,
        get_memory_info as get_memory_info,
        get_memory_usage as get_memory_usage,
        get_visible_devices as get_visible_devices,
        list_logical_devices as list_logical_devices,
        list_physical_devices as list_physical_devices,
        reset_memory_stats as reset_memory_stats,
        set_device_policy as set_device_policy,
        set_memory_growth as set_memory_growth,
        set_visible_devices as set_visible_devices,
    )
    from tensorbrook._src.library.configuration import (
        enable_op_determinism as enable_op_determinism,
        enable_tensor_float_32_execution as enable_tensor_float_32_execution,
        tensor_float_32_execution_enabled as tensor_float_32_execution_enabled,
    )

    VirtualDeviceConfiguration = _names.LogicalDeviceConfiguration
    get_virtual_device_configuration = _configuration.get_logical_device_configuration
    set_virtual_device_configuration = _configuration.set_logical_device_configuration

__getattr__, __dir__ = lazy_exports(__name__)
