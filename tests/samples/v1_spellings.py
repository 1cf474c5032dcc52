import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform

MATRIX, IMAGE, KERNEL = normal(3, 4), normal(1, 4, 4, 2), normal(2, 2, 2, 3)
VOLUME, VOLUME_KERNEL = normal(1, 3, 3, 3, 1), normal(2, 2, 2, 1, 2)
ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]
IDS, TEXT = np.int32([2, 0, 1]), np.array([b"a b", b"c,,d e"], object)
SHARDS = [normal(3, 2), normal(2, 2)]


def v1(path, *args, **kwargs):
    return sample(f"compat.v1.{path}", *args, **kwargs)


def values_only(path, *args, **kwargs):
    return v1(path, *args, **kwargs).options(gradient=False)


def on_sparse(function):
    return sample(
        lambda tf, x: function(tf.compat.v1, tf.sparse.from_dense(x)),
        np.int64([[1, 0, 4], [0, 2, 3]]),
    )


def ctc_loss(tf, logits):
    labels = tf.sparse.from_dense(tf.constant([[1, 2], [2, 0]]))
    return tf.compat.v1.nn.ctc_loss(labels, logits, [4, 3])


def sampled_loss(kind):
    def loss(tf, weights, inputs):
        candidates = tf.constant([4, 1], tf.int64), tf.ones([1, 1]), tf.ones([2])
        labels, biases = tf.constant([[3]], tf.int64), [w[:, 0] for w in weights]
        return getattr(tf.compat.v1.nn, kind)(weights, biases, labels, inputs, 2, 5, 1, candidates)

    return sample(loss, SHARDS, normal(1, 2))


SAMPLES = [
    *(
        v1(f"reduce_{kind}", MATRIX, reduction_indices=[1], keep_dims=True)
        for kind in ("sum", "mean", "max", "min", "prod", "logsumexp")
    ),
    *(v1(f"reduce_{kind}", MATRIX > 0, reduction_indices=0) for kind in ("all", "any")),
    *(v1(kind, MATRIX, dimension=1) for kind in ("argmax", "argmin", "arg_max", "arg_min")),
    *(
        values_only(f"to_{kind}", MATRIX)
        for kind in ("float", "double", "int32", "int64", "bfloat16", "complex64", "complex128")
    ),
    rejects("compat.v1.reduce_sum", MATRIX, axis=0, reduction_indices=0),
    v1("count_nonzero", IDS, reduction_indices=0),
    v1("norm", MATRIX, axis=0, keep_dims=True),
    v1("nn.in_top_k", MATRIX, IDS, 2),
    v1("bincount", IDS),
    v1("confusion_matrix", IDS, IDS[::-1], 4),
    v1("nn.softmax", MATRIX, dim=0),
    v1("nn.log_softmax", MATRIX, dim=0),
    v1("div", IDS - 3, np.int32(2)),
    v1("div", MATRIX, np.float32(2)),
    v1("floor_div", IDS, np.int32(2)),
    v1("shape", MATRIX, "shape", "int64"),
    v1("size", MATRIX),
    v1("squeeze", IMAGE, squeeze_dims=[0]),
    v1("expand_dims", MATRIX, dim=1),
    v1("transpose", MATRIX, [1, 0], "t"),
    v1("pad", MATRIX, [[1, 0], [0, 1]], "CONSTANT", "p", 2.0),
    v1("gather", MATRIX, IDS, None, "g", 1),
    v1("gather_nd", MATRIX, [[1, 2]], "g"),
    v1("batch_gather", MATRIX, IDS[:, None]).options(unknown_shapes=False),
    v1("boolean_mask", MATRIX, IDS > 0, "m", 0),
    v1("reverse_sequence", MATRIX, IDS, seq_dim=1, batch_dim=0),
    v1("where", IDS > 0, MATRIX, -MATRIX),
    v1("where", MATRIX > 0),
    v1("batch_to_space", normal(4, 1, 1, 1), [[0, 0], [0, 0]], 2),
    v1("batch_to_space_nd", normal(4, 1, 1), [2], [[0, 0]]),
    v1("space_to_batch", IMAGE, [[0, 0], [0, 0]], 2),
    v1("space_to_depth", IMAGE, 2, "s"),
    v1("depth_to_space", normal(1, 1, 2, 4), 2, "d"),
    values_only("zeros_like", tensor=MATRIX, optimize=False),
    values_only("ones_like", tensor=MATRIX),
    v1("constant", [1, 2], shape=[2, 3]).options(
        expected=np.int32([[1, 2, 2], [2, 2, 2]]), why="TensorFlow fills only in a graph"
    ),
    v1("convert_to_tensor", [1], preferred_dtype="float64"),
    v1("convert_to_tensor_or_indexed_slices", [1]),
    v1("convert_to_tensor_or_sparse_tensor", [1]),
    v1("setdiff1d", IDS, IDS[:1]),
    v1("clip_by_average_norm", MATRIX, 0.1),
    v1("sparse_matmul", MATRIX, MATRIX, transpose_b=True),
    v1("sparse_to_dense", [0, 2], [4], 1.5),
    v1("random.stateless_multinomial", MATRIX, 2, [1, 2]),
    sample(lambda tf, x: tf.compat.v1.cond(x > 0, fn1=lambda: [x], fn2=lambda: [-x]), normal()),
    sample(lambda tf, x: tf.compat.v1.py_func(np.tanh, [x], tf.float32), MATRIX).options(
        gradient=False
    ),
    v1("verify_tensor_all_finite", t=MATRIX, msg="finite"),
    rejects("compat.v1.assert_equal", IDS, IDS + 1, [IDS]),
    rejects("compat.v1.assert_positive", IDS),
    v1("nn.conv1d", normal(1, 4, 2), normal(2, 2, 1), 1, "VALID"),
    v1("nn.conv2d", IMAGE, filter=KERNEL, strides=TWOS, padding="SAME", use_cudnn_on_gpu=False),
    v1("nn.conv3d", VOLUME, filter=VOLUME_KERNEL, strides=[1] * 5, padding="VALID"),
    v1("nn.conv2d_transpose", normal(1, 2, 2, 3), KERNEL, [1, 4, 4, 2], TWOS),
    v1("nn.conv3d_transpose", normal(1, 3, 3, 3, 2), VOLUME_KERNEL, [1, 3, 3, 3, 1], [1] * 5),
    v1("nn.conv2d_backprop_input", [1, 4, 4, 2], KERNEL, normal(1, 2, 2, 3), TWOS, "SAME"),
    v1("nn.conv2d_backprop_filter", IMAGE, [2, 2, 2, 3], normal(1, 2, 2, 3), TWOS, "SAME"),
    v1(
        "nn.conv3d_backprop_filter",
        VOLUME,
        [2, 2, 2, 1, 2],
        normal(1, 2, 2, 2, 2),
        [1] * 5,
        "VALID",
    ).options(gradient=False),
    v1("nn.convolution", IMAGE, KERNEL, "VALID", dilation_rate=[2, 2]),
    v1("nn.depthwise_conv2d", IMAGE, KERNEL, ONES, "SAME", rate=[2, 2]),
    v1("nn.depthwise_conv2d_native", IMAGE, KERNEL, ONES, "SAME"),
    v1("nn.separable_conv2d", IMAGE, KERNEL, normal(1, 1, 6, 2), ONES, "VALID"),
    v1("nn.dilation2d", IMAGE, normal(2, 2, 2), ONES, ONES, "VALID"),
    v1("nn.erosion2d", IMAGE, normal(2, 2, 2), ONES, ONES, "VALID"),
    v1("nn.avg_pool", value=IMAGE, ksize=TWOS, strides=TWOS, padding="SAME"),
    v1("nn.max_pool", value=IMAGE, ksize=TWOS, strides=TWOS, padding="SAME"),
    v1("nn.max_pool_with_argmax", IMAGE, TWOS, TWOS, "SAME"),
    v1("nn.pool", IMAGE, [2, 2], "AVG", "VALID", strides=[2, 2]),
    *(
        v1(
            f"nn.fractional_{kind}_pool",
            IMAGE,
            [1.0, 2.0, 2.0, 1.0],
            deterministic=True,
            seed=1,
            seed2=2,
        )
        for kind in ("avg", "max")
    ),
    v1("nn.moments", MATRIX, [0], keep_dims=True),
    v1("nn.sufficient_statistics", MATRIX, [0], keep_dims=True),
    v1("nn.weighted_moments", MATRIX, [0], uniform(3, 1, low=1, high=2), keep_dims=True),
    v1(
        "nn.batch_norm_with_global_normalization",
        IMAGE,
        *[uniform(2, low=1, high=2)] * 4,
        0.1,
        True,
    ),
    sample(lambda tf, x, s: tf.compat.v1.nn.fused_batch_norm(x, s, s)[0], IMAGE, normal(2)),
    v1("nn.crelu", MATRIX, "c", 0),
    v1("nn.dropout", MATRIX, keep_prob=1.0),
    v1("nn.xw_plus_b", MATRIX, normal(4, 2), normal(2)),
    v1("nn.relu_layer", MATRIX, normal(4, 2), normal(2)),
    sample(
        lambda tf, x: tf.compat.v1.nn.softmax_cross_entropy_with_logits(tf.eye(3, 4), x), MATRIX
    ),
    v1("nn.softmax_cross_entropy_with_logits_v2", np.eye(3, 4, dtype="float32"), MATRIX, dim=1),
    v1("nn.sparse_softmax_cross_entropy_with_logits", labels=IDS, logits=MATRIX),
    v1("nn.weighted_cross_entropy_with_logits", targets=MATRIX, logits=MATRIX, pos_weight=2.0),
    sample(ctc_loss, normal(4, 2, 4)),
    values_only("nn.ctc_beam_search_decoder", normal(4, 1, 3), [4], 3, 2),
    v1("nn.embedding_lookup", SHARDS, integers(4, low=0, high=5)),
    on_sparse(lambda tf, s: tf.nn.embedding_lookup_sparse(SHARDS, s, None, combiner="sum")),
    on_sparse(lambda tf, s: tf.nn.safe_embedding_lookup_sparse(SHARDS, s)),
    sampled_loss("nce_loss"),
    sampled_loss("sampled_softmax_loss"),
    *(values_only("image.resize_images", IMAGE, [3, 6], method, True) for method in range(4)),
    *(
        values_only(f"image.resize_{kind}", IMAGE, [3, 6])
        for kind in ("area", "bicubic", "bilinear", "nearest_neighbor")
    ),
    values_only("image.resize_image_with_pad", IMAGE, 3, 6),
    v1("image.crop_and_resize", IMAGE, [[0.0, 0.0, 1.0, 1.0]], box_ind=[0], crop_size=[2, 2]),
    v1("extract_image_patches", IMAGE, TWOS, TWOS, ONES, "VALID"),
    values_only("image.draw_bounding_boxes", normal(1, 4, 4, 3), [[[0.0, 0.0, 1.0, 1.0]]]),
    v1("strings.length", TEXT, "n"),
    v1("substr", TEXT, 1, 2),
    v1("reduce_join", TEXT, reduction_indices=0, separator="-"),
    v1("string_to_hash_bucket", string_tensor=TEXT, num_buckets=7),
    v1("string_to_number", string_tensor=["1.5"]),
    v1("strings.split", TEXT, ","),
    v1("string_split", TEXT, ", "),
    v1("decode_csv", ["1,2"], [[0], [0.0]]),
    v1("decode_raw", bytes=["ab"], out_type="uint8"),
    on_sparse(lambda tf, s: tf.sparse_add(s, s, thresh=3)),
    on_sparse(lambda tf, s: tf.sparse_concat(1, [s, s], "c")),
    on_sparse(lambda tf, s: tf.sparse_split(sp_input=s, num_split=2, axis=0)),
    on_sparse(lambda tf, s: tf.sparse_merge(s, s, 5)),
    on_sparse(
        lambda tf, s: [tf.sparse_reduce_sum(s, reduction_axes=0), tf.sparse_reduce_max(s, 1)]
    ),
    on_sparse(lambda tf, s: [tf.sparse_reduce_sum_sparse(s, 0), tf.sparse_reduce_max_sparse(s, 1)]),
    *(
        v1(f"sparse_segment_{kind}", MATRIX, IDS, [0, 0, 1], "s")
        for kind in ("sum", "mean", "sqrt_n")
    ),
]
