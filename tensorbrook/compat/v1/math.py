"""tf.math as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.math import *

    # isort: split
    from tensorbrook._src.compat.v1.tensors import (
        argmax as argmax,
        argmin as argmin,
        bincount as bincount,
        confusion_matrix as confusion_matrix,
        count_nonzero as count_nonzero,
        in_top_k as in_top_k,
        log_softmax as log_softmax,
        reduce_all as reduce_all,
        reduce_any as reduce_any,
        reduce_logsumexp as reduce_logsumexp,
        reduce_max as reduce_max,
        reduce_mean as reduce_mean,
        reduce_min as reduce_min,
        reduce_prod as reduce_prod,
        reduce_sum as reduce_sum,
        softmax as softmax,
    )


__getattr__, __dir__ = lazy_exports(__name__)
