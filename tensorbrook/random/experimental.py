"""Older and less settled names for random numbers."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.random.arguments import Algorithm as Algorithm
    from tensorbrook._src.library.random.generator import (
        Generator as Generator,
        create_rng_state as create_rng_state,
        get_global_generator as get_global_generator,
        set_global_generator as set_global_generator,
    )
    from tensorbrook._src.library.random.stateless import (
        index_shuffle as index_shuffle,
        stateless_fold_in as stateless_fold_in,
        stateless_shuffle as stateless_shuffle,
        stateless_split as stateless_split,
    )

__getattr__, __dir__ = lazy_exports(__name__)
