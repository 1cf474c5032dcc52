"""Tools for testing models."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.test_case import TestCase as TestCase, main as main
    from tensorbrook._src.devices.configuration import (
        gpu_device_name as gpu_device_name,
        is_built_with_cuda as is_built_with_cuda,
        is_built_with_rocm as is_built_with_rocm,
        is_gpu_available as is_gpu_available,
    )
    from tensorbrook._src.library.debugging.gradient_check import (
        compute_gradient as compute_gradient,
    )
    from tensorbrook.test import experimental as experimental

    is_built_with_gpu_support = is_built_with_cuda
    is_built_with_xla = is_built_with_rocm

__getattr__, __dir__ = lazy_exports(__name__)
