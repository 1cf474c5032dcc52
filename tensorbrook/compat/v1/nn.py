"""tf.nn as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.nn import *

    # isort: split
    import tensorbrook as v2
    from tensorbrook._src.compat.v1.embeddings import (
        embedding_lookup as embedding_lookup,
        embedding_lookup_sparse as embedding_lookup_sparse,
        nce_loss as nce_loss,
        safe_embedding_lookup_sparse as safe_embedding_lookup_sparse,
        sampled_softmax_loss as sampled_softmax_loss,
    )
    from tensorbrook._src.compat.v1.nn import (
        avg_pool as avg_pool,
        batch_norm_with_global_normalization as batch_norm_with_global_normalization,
        conv1d as conv1d,
        conv2d as conv2d,
        conv2d_backprop_filter as conv2d_backprop_filter,
        conv2d_backprop_input as conv2d_backprop_input,
        conv2d_transpose as conv2d_transpose,
        conv3d as conv3d,
        conv3d_backprop_filter as conv3d_backprop_filter,
        conv3d_transpose as conv3d_transpose,
        convolution as convolution,
        crelu as crelu,
        ctc_beam_search_decoder as ctc_beam_search_decoder,
        ctc_loss as ctc_loss,
        depthwise_conv2d as depthwise_conv2d,
        depthwise_conv2d_native as depthwise_conv2d_native,
        dilation2d as dilation2d,
        dropout as dropout,
        erosion2d as erosion2d,
        fractional_avg_pool as fractional_avg_pool,
        fractional_max_pool as fractional_max_pool,
        fused_batch_norm as fused_batch_norm,
        max_pool as max_pool,
        max_pool_with_argmax as max_pool_with_argmax,
        moments as moments,
        pool as pool,
        relu_layer as relu_layer,
        separable_conv2d as separable_conv2d,
        softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits,
        softmax_cross_entropy_with_logits_v2 as softmax_cross_entropy_with_logits_v2,
        sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits,
        sufficient_statistics as sufficient_statistics,
        weighted_cross_entropy_with_logits as weighted_cross_entropy_with_logits,
        weighted_moments as weighted_moments,
        xw_plus_b as xw_plus_b,
    )
    from tensorbrook._src.compat.v1.recurrence import (
        bidirectional_dynamic_rnn as bidirectional_dynamic_rnn,
        dynamic_rnn as dynamic_rnn,
        static_bidirectional_rnn as static_bidirectional_rnn,
        static_rnn as static_rnn,
    )
    from tensorbrook._src.compat.v1.tensors import (
        depth_to_space as depth_to_space,
        in_top_k as in_top_k,
        log_softmax as log_softmax,
        softmax as softmax,
        space_to_batch as space_to_batch,
        space_to_depth as space_to_depth,
    )

    avg_pool2d = avg_pool
    avg_pool_v2 = v2.nn.avg_pool
    conv3d_backprop_filter_v2 = conv3d_backprop_filter
    ctc_beam_search_decoder_v2 = v2.nn.ctc_beam_search_decoder
    ctc_loss_v2 = v2.nn.ctc_loss
    depthwise_conv2d_native_backprop_filter = v2.nn.depthwise_conv2d_backprop_filter
    depthwise_conv2d_native_backprop_input = v2.nn.depthwise_conv2d_backprop_input
    log_uniform_candidate_sampler = v2.random.log_uniform_candidate_sampler
    max_pool_v2 = v2.nn.max_pool
    uniform_candidate_sampler = v2.random.uniform_candidate_sampler
    del gelu, isotonic_regression

__getattr__, __dir__ = lazy_exports(
    __name__, unlisted={"tensorbrook._src.compat.v1.keras_2": ("rnn_cell",)}
)
