"""Turning the flexible arguments of convolutions and poolings into the attributes of their ops."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.signature import whole_number
from tensorbrook._src.core.tensor import Tensor

_SPATIAL_LETTERS = {1: "W", 2: "HW", 3: "DHW"}
_FORMATS = ["NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW"]


class Layout(NamedTuple):
    """How many spatial axes there are, and where. No op has just one, so that gets a second."""

    spatial: int
    channels_first: bool

    @classmethod
    def of(cls, count: int | None, data_format: str | None) -> Layout:
        """`count` may be unknown if the format tells it."""
        if count is None and data_format is not None:
            count = len(data_format) - 2
        if count not in _SPATIAL_LETTERS:
            found = "the rank is unknown" if count is None else f"there are {count}"
            raise ValueError(f"There must be 1, 2 or 3 spatial dimensions, but {found}.")
        if data_format is not None and data_format not in _FORMATS:
            raise ValueError(f"`data_format` must be one of {_FORMATS}, not {data_format!r}.")
        return cls(count, data_format is not None and data_format.startswith("NC"))

    @property
    def first_spatial_axis(self) -> int:
        return 2 if self.channels_first else 1

    def lift(self, x: Tensor) -> Tensor:
        """`x` as the op wants it."""
        return ops.ExpandDims(x, self.first_spatial_axis) if self.spatial == 1 else x

    def lower(self, x: Tensor) -> Tensor:
        """Undoes `lift`."""
        return ops.Squeeze(x, squeeze_dims=(self.first_spatial_axis,)) if self.spatial == 1 else x

    def lift_items(self, items: list[Any], neutral: Any) -> list[Any]:
        """`lift`, for a list with one item per axis."""
        start = self.first_spatial_axis
        return [*items[:start], neutral, *items[start:]] if self.spatial == 1 else items

    def per_axis(self, value: Any, name: str) -> tuple[int, ...]:
        """One integer for each axis of the op, from one for all, or each, of the spatial axes."""
        if value is None or type(value) is int:
            items = [1 if value is None else value]
        else:
            items = [whole_number(item) for item in (value if np.ndim(value) else [value])]
        if len(items) in (1, self.spatial):
            spatial = items * (self.spatial // len(items))
            items = [1, 1, *spatial] if self.channels_first else [1, *spatial, 1]
        if len(items) != self.spatial + 2:
            lengths = sorted({1, self.spatial, self.spatial + 2})
            raise ValueError(f"The length of `{name}` must be one of {lengths}, not {len(items)}.")
        return tuple(self.lift_items(items, 1))

    def attrs(self, strides: Any, padding: Any) -> dict[str, Any]:
        """The attributes that all of these ops have."""
        letters = _SPATIAL_LETTERS[max(self.spatial, 2)]
        attrs = {
            "strides": self.per_axis(strides, "strides"),
            "padding": padding,
            "data_format": f"NC{letters}" if self.channels_first else f"N{letters}C",
        }
        if padding == "EXPLICIT":
            raise ValueError("For explicit padding, pass the list of amounts as `padding`.")
        if not isinstance(padding, list | tuple):
            return attrs
        if self.spatial == 3:
            raise ValueError("`padding` must be 'SAME' or 'VALID' for three spatial dimensions.")
        if len(padding) != self.spatial + 2 or any(np.shape(pair) != (2,) for pair in padding):
            raise ValueError(f"`padding` must be {self.spatial + 2} pairs, not {padding}.")
        amounts = tuple(int(n) for pair in self.lift_items(list(padding), (0, 0)) for n in pair)
        return attrs | {"padding": "EXPLICIT", "explicit_paddings": amounts}


def spatial_count(*tensors: Tensor) -> int | None:
    """The number of spatial axes of the first of these inputs or filters whose rank is known."""
    return next((len(tensor.shape) - 2 for tensor in tensors if tensor.shape), None)


def refuse_strided_dilation(strides: tuple[int, ...], dilations: tuple[int, ...]) -> None:
    if max(strides) > 1 and max(dilations) > 1:
        raise ValueError(
            f"Strides {list(strides)} and dilations {list(dilations)} cannot both be above 1 here."
        )
