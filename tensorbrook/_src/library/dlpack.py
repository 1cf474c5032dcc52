"""Exchanging tensors with other array libraries."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.devices import catalog
from tensorbrook._src.devices.accelerator import Accelerator

_DLPACK_CPU = 1


def to_dlpack(tf_tensor: Any) -> Any:
    """A DLPack capsule that holds a copy of an eager tensor."""
    if not isinstance(tf_tensor, EagerTensor):
        raise errors.invalid_argument(f"to_dlpack takes an eager tensor, not {tf_tensor!r}.")
    return tf_tensor.__dlpack__()


class _Exporter:
    """Offers a capsule in the way that NumPy asks for one."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0


def _from_accelerator(capsule: Any) -> Tensor | None:
    gpus: list[Any] = catalog.logical_devices("GPU")
    if not gpus or not isinstance(gpus[0].hardware, Accelerator):
        return None
    try:
        position, buffer = gpus[0].hardware.import_capsule(capsule, [gpu.memory for gpu in gpus])
    except (ValueError, RuntimeError, BufferError):
        return None
    return gpus[position].wrap(buffer, dtypes.from_numpy(buffer.dtype))  # type: ignore[no-any-return]


def from_dlpack(dlcapsule: Any) -> Tensor:
    """A tensor with a copy of what a DLPack capsule holds. A capsule can be used only once."""
    if type(dlcapsule).__name__ != "PyCapsule":
        raise TypeError(f"from_dlpack takes a DLPack capsule, not {type(dlcapsule).__name__}.")
    try:
        array = np.from_dlpack(_Exporter(dlcapsule))
    except (ValueError, RuntimeError, BufferError) as error:
        if (tensor := _from_accelerator(dlcapsule)) is not None:
            return tensor
        raise errors.invalid_argument(
            f"Cannot read this capsule, which must be unused and on a visible device: {error}"
        ) from None
    return convert(array, dtypes.from_numpy(array.dtype))
