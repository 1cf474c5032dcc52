"""Element types, and conversion between them."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.dtypes import (
        DType as DType,
        as_dtype as as_dtype,
        bfloat16 as bfloat16,
        bool as bool,
        complex64 as complex64,
        complex128 as complex128,
        double as double,
        float16 as float16,
        float32 as float32,
        float64 as float64,
        half as half,
        int8 as int8,
        int16 as int16,
        int32 as int32,
        int64 as int64,
        resource as resource,
        string as string,
        uint8 as uint8,
        uint16 as uint16,
        uint32 as uint32,
        uint64 as uint64,
        variant as variant,
    )
    from tensorbrook._src.library.math.casting import cast as cast, saturate_cast as saturate_cast
    from tensorbrook._src.library.math.elementwise import complex as complex
    from tensorbrook.dtypes import experimental as experimental

__getattr__, __dir__ = lazy_exports(__name__)
