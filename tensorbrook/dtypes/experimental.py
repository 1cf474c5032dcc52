"""Eight-bit floats, which can be stored and cast."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.dtypes import (
        float8_e4m3fn as float8_e4m3fn,
        float8_e5m2 as float8_e5m2,
    )

__getattr__, __dir__ = lazy_exports(__name__)
