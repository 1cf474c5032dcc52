"""Native routines that kernels may use. Each gives None where NumPy should do the work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from tensorbrook._src.core.facts import Array
from tensorbrook._src.services import Service


class ResizeRoutines(Protocol):
    def bilinear(
        self, images: Array, size: list[int], align_corners: bool, half_pixel: bool
    ) -> Array | None: ...


class BoxRoutines(Protocol):
    def crop(
        self,
        images: Array,
        owners: Array,
        rows: Sequence[Array],
        columns: Sequence[Array],
        fill: float,
    ) -> Array | None: ...

    def suppress(
        self, boxes: Array, scores: Array, limit: int, most: float, least: float
    ) -> Array | None: ...


resize_routines: Service[ResizeRoutines] = Service("resize_routines")
box_routines: Service[BoxRoutines] = Service("box_routines")
