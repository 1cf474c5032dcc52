"""Top-level names."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import bitwise as bitwise, dtypes as dtypes, math as math
    from tensorbrook._src.library.math.casting import cast as cast, saturate_cast as saturate_cast
    from tensorbrook._src.library.math.counting import (
        histogram_fixed_width as histogram_fixed_width,
        histogram_fixed_width_bins as histogram_fixed_width_bins,
    )
    from tensorbrook._src.library.math.elementwise import (
        abs as abs,
        acos as acos,
        acosh as acosh,
        add as add,
        add_n as add_n,
        asin as asin,
        asinh as asinh,
        atan as atan,
        atan2 as atan2,
        atanh as atanh,
        complex as complex,
        cos as cos,
        cosh as cosh,
        divide as divide,
        equal as equal,
        exp as exp,
        floor as floor,
        greater as greater,
        greater_equal as greater_equal,
        less as less,
        less_equal as less_equal,
        logical_and as logical_and,
        logical_not as logical_not,
        logical_or as logical_or,
        maximum as maximum,
        minimum as minimum,
        multiply as multiply,
        negative as negative,
        not_equal as not_equal,
        pow as pow,
        realdiv as realdiv,
        round as round,
        scalar_mul as scalar_mul,
        sigmoid as sigmoid,
        sign as sign,
        sin as sin,
        sinh as sinh,
        sqrt as sqrt,
        square as square,
        subtract as subtract,
        tan as tan,
        tanh as tanh,
        truediv as truediv,
        truncatediv as truncatediv,
        truncatemod as truncatemod,
    )
    from tensorbrook._src.library.math.ranking import approx_top_k as approx_top_k
    from tensorbrook._src.library.math.reductions import (
        argmax as argmax,
        argmin as argmin,
        cumsum as cumsum,
        reduce_all as reduce_all,
        reduce_any as reduce_any,
        reduce_logsumexp as reduce_logsumexp,
        reduce_max as reduce_max,
        reduce_mean as reduce_mean,
        reduce_min as reduce_min,
        reduce_prod as reduce_prod,
        reduce_sum as reduce_sum,
    )

__getattr__, __dir__ = lazy_exports(__name__)
