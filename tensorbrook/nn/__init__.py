"""Building blocks of neural networks."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.nn.activations import (
        bias_add as bias_add,
        crelu as crelu,
        elu as elu,
        gelu as gelu,
        leaky_relu as leaky_relu,
        log_softmax as log_softmax,
        relu as relu,
        relu6 as relu6,
        selu as selu,
        silu as silu,
        softmax as softmax,
        softplus as softplus,
        softsign as softsign,
    )
    from tensorbrook._src.library.nn.embeddings import (
        embedding_lookup as embedding_lookup,
    )
    from tensorbrook._src.library.nn.losses import (
        compute_average_loss as compute_average_loss,
        l2_loss as l2_loss,
        log_poisson_loss as log_poisson_loss,
        scale_regularization_loss as scale_regularization_loss,
        sigmoid_cross_entropy_with_logits as sigmoid_cross_entropy_with_logits,
        softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits,
        sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits,
        weighted_cross_entropy_with_logits as weighted_cross_entropy_with_logits,
    )
    from tensorbrook._src.library.nn.normalization import (
        batch_norm_with_global_normalization as batch_norm_with_global_normalization,
        batch_normalization as batch_normalization,
        local_response_normalization as local_response_normalization,
        moments as moments,
        normalize_moments as normalize_moments,
        sufficient_statistics as sufficient_statistics,
        weighted_moments as weighted_moments,
    )

    lrn = local_response_normalization
    swish = silu

__getattr__, __dir__ = lazy_exports(__name__)
