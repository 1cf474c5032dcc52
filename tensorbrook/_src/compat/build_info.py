"""tf.sysconfig."""

from __future__ import annotations

import collections


def get_build_info() -> collections.OrderedDict[str, bool]:
    """Which of TensorFlow's accelerator libraries this build holds: none."""
    names = "is_cuda_build", "is_rocm_build", "is_tensorrt_build"
    return collections.OrderedDict.fromkeys(names, False)
