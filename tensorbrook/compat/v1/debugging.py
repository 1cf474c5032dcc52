"""tf.debugging as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.debugging import *

    # isort: split
    import tensorbrook as v2
    from tensorbrook._src.compat.v1.debugging import (
        assert_all_finite as assert_all_finite,
        assert_equal as assert_equal,
        assert_greater as assert_greater,
        assert_greater_equal as assert_greater_equal,
        assert_less as assert_less,
        assert_less_equal as assert_less_equal,
        assert_near as assert_near,
        assert_negative as assert_negative,
        assert_non_negative as assert_non_negative,
        assert_non_positive as assert_non_positive,
        assert_none_equal as assert_none_equal,
        assert_positive as assert_positive,
        assert_rank as assert_rank,
        assert_rank_at_least as assert_rank_at_least,
        assert_rank_in as assert_rank_in,
        assert_scalar as assert_scalar,
    )

    is_finite = v2.math.is_finite
    is_inf = v2.math.is_inf
    is_nan = v2.math.is_nan
    is_non_decreasing = v2.math.is_non_decreasing
    is_strictly_increasing = v2.math.is_strictly_increasing

__getattr__, __dir__ = lazy_exports(__name__)
