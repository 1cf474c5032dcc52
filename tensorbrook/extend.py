"""All that a plug-in may build on. docs/extending.md walks through it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.plugins import (
        INTERFACE_VERSION as INTERFACE_VERSION,
        Plugin as Plugin,
        PluginError as PluginError,
        list_plugins as list_plugins,
    )
    from tensorbrook._src.devices.asynchrony import executor_scope as executor_scope
    from tensorbrook._src.devices.base import DeviceOp as DeviceOp
    from tensorbrook._src.devices.executor import Executor as Executor
    from tensorbrook._src.devices.interface import (
        CustomDevice as CustomDevice,
        KernelContext as KernelContext,
        PluggableDevice as PluggableDevice,
    )
    from tensorbrook._src.devices.registration import (
        debug_info as debug_info,
        is_custom_device as is_custom_device,
        register_custom_device as register_custom_device,
        register_device_type as register_device_type,
    )
    from tensorbrook._src.extension.loading import load_plugin as load_plugin
    from tensorbrook._src.extension.ops import (
        define_op as define_op,
        register_kernel as register_kernel,
    )
    from tensorbrook._src.extension.rules import TensorInfo as TensorInfo
    from tensorbrook._src.formats.filesystems import register_filesystem as register_filesystem
    from tensorbrook._src.passes.node_rules import rewrite_graph as rewrite_graph
    from tensorbrook._src.passes.pipeline import register_pass as register_pass
    from tensorbrook._src.tracing.cost import Cost as Cost
    from tensorbrook._src.tracing.engine import TracingEngine as TracingEngine
    from tensorbrook._src.tracing.engines import (
        register_tracing_engine as register_tracing_engine,
        trace as trace,
    )

__getattr__, __dir__ = lazy_exports(__name__)
