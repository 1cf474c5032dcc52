"""Devices, threads and the way in which functions run."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.device_names import (
        LogicalDevice as LogicalDevice,
        LogicalDeviceConfiguration as LogicalDeviceConfiguration,
        PhysicalDevice as PhysicalDevice,
    )
    from tensorbrook._src.devices.configuration import (
        get_logical_device_configuration as get_logical_device_configuration,
        get_soft_device_placement as get_soft_device_placement,
        get_visible_devices as get_visible_devices,
        list_logical_devices as list_logical_devices,
        list_physical_devices as list_physical_devices,
        set_logical_device_configuration as set_logical_device_configuration,
        set_soft_device_placement as set_soft_device_placement,
        set_visible_devices as set_visible_devices,
    )
    from tensorbrook._src.distribute.cluster.connection import (
        experimental_connect_to_cluster as experimental_connect_to_cluster,
        experimental_connect_to_host as experimental_connect_to_host,
    )
    from tensorbrook._src.tracing.function import (
        functions_run_eagerly as functions_run_eagerly,
        run_functions_eagerly as run_functions_eagerly,
    )
    from tensorbrook.config import (
        experimental as experimental,
        optimizer as optimizer,
        threading as threading,
    )

    experimental_functions_run_eagerly = functions_run_eagerly
    experimental_run_functions_eagerly = run_functions_eagerly

__getattr__, __dir__ = lazy_exports(__name__)
