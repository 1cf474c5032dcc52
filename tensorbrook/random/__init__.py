"""Random numbers."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.random.arguments import Algorithm as Algorithm
    from tensorbrook._src.library.random.candidate_sampling import (
        all_candidate_sampler as all_candidate_sampler,
        fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler,
        learned_unigram_candidate_sampler as learned_unigram_candidate_sampler,
        log_uniform_candidate_sampler as log_uniform_candidate_sampler,
        uniform_candidate_sampler as uniform_candidate_sampler,
    )
    from tensorbrook._src.library.random.generator import (
        Generator as Generator,
        create_rng_state as create_rng_state,
        get_global_generator as get_global_generator,
        set_global_generator as set_global_generator,
    )
    from tensorbrook._src.library.random.seeds import set_seed as set_seed
    from tensorbrook._src.library.random.stateful import (
        categorical as categorical,
        gamma as gamma,
        normal as normal,
        poisson as poisson,
        shuffle as shuffle,
        truncated_normal as truncated_normal,
        uniform as uniform,
    )
    from tensorbrook._src.library.random.stateless import (
        fold_in as fold_in,
        split as split,
        stateless_binomial as stateless_binomial,
        stateless_categorical as stateless_categorical,
        stateless_gamma as stateless_gamma,
        stateless_normal as stateless_normal,
        stateless_parameterized_truncated_normal as stateless_parameterized_truncated_normal,
        stateless_poisson as stateless_poisson,
        stateless_truncated_normal as stateless_truncated_normal,
        stateless_uniform as stateless_uniform,
    )
    from tensorbrook.random import experimental as experimental

__getattr__, __dir__ = lazy_exports(__name__)
