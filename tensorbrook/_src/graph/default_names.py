"""Programs fetch unnamed tensors by the names that TensorFlow's Python functions give them."""

BY_OP = {
    "AddV2": "Add",
    "ConcatV2": "concat",
    "OneHot": "one_hot",
    "Pack": "stack",
    "Range": "range",
    "Split": "split",
    "SplitV": "split",
    "StridedSlice": "strided_slice",
    "Transpose": "transpose",
    "Unpack": "unstack",
}

_OWN_NAME = """
    clip_by_norm clip_by_value conv2d_transpose conv3d_transpose convolution div floordiv
    l2_normalize ones ones_like per_image_standardization relu_layer saturate_cast separable_conv2d
    truediv truncated_normal zeros zeros_like
"""
_OWN_SCOPE = """
    argsort boolean_mask clip_by_global_norm confusion_matrix conv1d count_nonzero dropout einsum
    embedding_lookup embedding_lookup_sparse eye flip_left_right global_norm in_top_k linspace
    meshgrid moments non_max_suppression norm reduce_std reduce_variance resize
    softmax_cross_entropy_with_logits sort stft
"""

# A function of several ops puts them in a scope, so that they do not use up `add_1` and the like.
# Its result takes the scope's name, unless that ends in a slash.
BY_FUNCTION = {
    **{name: name for name in _OWN_NAME.split()},
    **{name: f"{name}/" for name in _OWN_SCOPE.split()},
    "batch_normalization": "batchnorm/",
    "convert_image_dtype": "convert_image",
    "depthwise_conv2d": "depthwise",
    "divide": "truediv",
    "divide_no_nan": "div_no_nan",
    "log_sigmoid": "LogSigmoid",
    "normal": "random_normal",
    "reduce_logsumexp": "ReduceLogSumExp",
    "sequence_mask": "SequenceMask/",
    "sigmoid_cross_entropy_with_logits": "logistic_loss",
    "sparse_softmax_cross_entropy_with_logits": "SparseSoftmaxCrossEntropyWithLogits/",
    "tensordot": "Tensordot",
    "uniform": "random_uniform",
    "weighted_cross_entropy_with_logits": "logistic_loss",
}
