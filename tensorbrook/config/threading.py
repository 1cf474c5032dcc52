"""How many threads ops may use."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.configuration import (
        get_inter_op_parallelism_threads as get_inter_op_parallelism_threads,
        get_intra_op_parallelism_threads as get_intra_op_parallelism_threads,
        set_inter_op_parallelism_threads as set_inter_op_parallelism_threads,
        set_intra_op_parallelism_threads as set_intra_op_parallelism_threads,
    )

__getattr__, __dir__ = lazy_exports(__name__)
