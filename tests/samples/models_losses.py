"""Losses, moments and normalization."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform

DENSE = "nn.softmax_cross_entropy_with_logits"
SPARSE = "nn.sparse_softmax_cross_entropy_with_logits"


def distributions(*shape, axis=-1, dtype="float32"):
    weights = uniform(*shape)
    return (weights / weights.sum(axis, keepdims=True)).astype(dtype)


def variance_hessian_product(tf, x, direction):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            variance = tf.nn.moments(x, [0])[1]
        slope = tf.reduce_sum(inner.gradient(variance, x) * direction)
    return outer.gradient(slope, x)


def fused(op, outputs=1, **attrs):
    def batch_norm(tf, x, scale, offset):
        running = {"mean": [0.5, -1.0, 0.0], "variance": [2.0, 0.5, 1.0]}
        results = getattr(tf.raw_ops, op)(x=x, scale=scale, offset=offset, **running, **attrs)
        return results[0], *map(tf.stop_gradient, results[1:outputs])

    return batch_norm


def batch_norm_curvature(tf, x, scale, weights):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = fused("FusedBatchNormV3")(tf, x, scale, scale)[0]
        loss = y * y * weights
    return tape.gradient(loss, x)


SAMPLES = [
    sample("nn.l2_loss", normal(2, 3)),
    sample("nn.l2_loss", normal(0)),
    sample("nn.l2_loss", normal(dtype="float16")),
    sample(DENSE, distributions(3, 4), normal(3, 4)),
    sample(DENSE, distributions(4), normal(4) * 30),
    sample(DENSE, distributions(2, 3, 4, axis=1), normal(2, 3, 4), axis=1),
    sample(DENSE, distributions(2, 3, dtype="float16"), normal(2, 3, dtype="float16")),
    sample(DENSE, distributions(1, 3), normal(2, 3)),
    sample(DENSE, np.eye(3, dtype=np.int32), normal(3, 3)),
    sample(DENSE, distributions(0, 3), normal(0, 3)),
    rejects(DENSE, distributions(2, 4), normal(2, 3)),
    rejects(DENSE, None, normal(2, 3)),
    sample(SPARSE, integers(3, high=4), normal(3, 4)),
    sample(SPARSE, integers(2, 3, high=4, dtype="int64"), normal(2, 3, 4) * 30),
    sample(SPARSE, np.int32(1), normal(3, dtype="float64")),
    sample(SPARSE, [0, 2], normal(2, 3, dtype="bfloat16")),
    sample(SPARSE, integers(0), normal(0, 3)),
    sample(SPARSE, np.int32([1]), np.float32([[-np.inf, 0, 1]])).options(gradient=False),
    rejects(SPARSE, np.int32([0, 3]), normal(2, 3)),
    rejects(SPARSE, np.int64([-1, 0]), normal(2, 3)),
    rejects(SPARSE, integers(2, 1, high=3), normal(2, 3)),
    rejects(SPARSE, integers(2, 3, high=2), normal(3, 2, 2)),
    rejects(SPARSE, np.int32([0]), normal(1, 0)),
    sample("nn.sigmoid_cross_entropy_with_logits", uniform(2, 3), normal(2, 3) * 3),
    sample("nn.sigmoid_cross_entropy_with_logits", uniform(3), np.float32([-200, 0, 200])),
    rejects("nn.sigmoid_cross_entropy_with_logits", uniform(3), normal(3, 1)),
    sample("nn.weighted_cross_entropy_with_logits", uniform(2, 3), normal(2, 3), uniform(3) * 3),
    sample("nn.weighted_cross_entropy_with_logits", uniform(2), np.float32([-200, 200]), 2.0),
    sample("nn.log_poisson_loss", uniform(4) * 5, normal(4)),
    sample("nn.log_poisson_loss", np.float32([0.5, 2, 7]), normal(3), compute_full_loss=True),
    sample("nn.compute_average_loss", normal(4, 2)),
    sample("nn.compute_average_loss", normal(4), uniform(4, 1), global_batch_size=8),
    sample("nn.compute_average_loss", normal(3), 0.5, np.int64(6)),
    sample("nn.compute_average_loss", normal(0)),
    rejects("nn.compute_average_loss", normal(3), global_batch_size=np.int32(-1)),
    rejects("nn.compute_average_loss", normal(3), global_batch_size=2.0),
    sample("nn.scale_regularization_loss", [normal(), normal()]),
    # Moments
    sample("nn.moments", normal(3, 4), [-1], keepdims=True),
    sample("nn.moments", normal(2, 3, 4), [0, 1]),
    sample("nn.moments", normal(3, 1), 0, shift=1.0),
    sample("nn.moments", normal(4, 2, dtype="float16") * 100, [0]),
    sample("nn.moments", normal(0, 2), [0]),
    rejects("nn.moments", normal(3), [1]),
    sample(variance_hessian_product, normal(2), np.float32([1, 1])).options(
        expected=np.zeros(2, np.float32), why="TensorFlow's second derivative ignores the mean"
    ),
    sample("nn.weighted_moments", normal(3, 4), [0], uniform(3, 1)),
    sample("nn.weighted_moments", normal(3, 4), [1], np.zeros(4, np.float32), True).options(
        gradient=False
    ),
    sample("nn.sufficient_statistics", normal(2, 3, 4), [0, -1], np.float32(0.5)),
    sample("nn.sufficient_statistics", normal(2, 3), [1], keepdims=True),
    sample("nn.normalize_moments", np.float32(4), normal(3), uniform(3) + 4, np.float32(1)),
    sample("nn.normalize_moments", np.float32(4), normal(3), uniform(3) + 4, None),
    sample(
        "nn.batch_normalization", normal(4, 3), normal(3), uniform(3), normal(3), normal(3), 0.1
    ),
    sample("nn.batch_normalization", normal(4, 3), normal(3), uniform(3), None, None, 0.1),
    sample(
        "nn.batch_normalization",
        *(normal(4, 3), normal(4, 1), uniform(4, 1), normal(3), normal(3), 0.1),
    ),
    sample(
        "nn.batch_normalization",
        normal(2, 3, dtype="float16"),
        normal(3),
        uniform(3),
        None,
        None,
        1,
    ).options(rtol=1e-2, atol=1e-2),
    sample(
        "nn.batch_norm_with_global_normalization",
        *(normal(1, 2, 2, 3), normal(3), uniform(3), normal(3), normal(3), 0.1, True),
    ),
    # Fused batch normalization
    sample(fused("FusedBatchNorm", 5), normal(2, 2, 2, 3), normal(3), normal(3)),
    sample(
        fused("FusedBatchNormV2", 3), normal(2, 2, 2, 3, dtype="float16"), normal(3), normal(3)
    ).options(rtol=1e-2, atol=1e-2),
    sample(
        fused("FusedBatchNormV3", 5, data_format="NCHW", exponential_avg_factor=0.25, epsilon=0.1),
        *(normal(2, 3, 2, 2), normal(3), normal(3)),
    ),
    sample(
        fused("FusedBatchNormV3", 3, is_training=False), normal(2, 1, 2, 3), normal(3), normal(3)
    ),
    sample(
        fused("FusedBatchNormV3", data_format="NDHWC"), normal(2, 2, 1, 2, 3), normal(3), normal(3)
    ),
    sample(fused("FusedBatchNormV3", 3), normal(1, 1, 1, 3), normal(3), normal(3)).options(
        gradient=False
    ),
    sample(batch_norm_curvature, normal(2, 2, 2, 3), normal(3), normal(2, 2, 2, 3)).options(
        rtol=1e-3, atol=1e-4
    ),
    rejects(fused("FusedBatchNormV3"), normal(2, 2, 2, 3), normal(2), normal(3)),
    rejects(fused("FusedBatchNormV3"), normal(2, 3), normal(3), normal(3)),
    sample("nn.lrn", normal(1, 2, 2, 4)),
    sample("nn.local_response_normalization", normal(2, 1, 2, 6), 1, 2.0, 0.3, 0.75),
    rejects("nn.lrn", normal(2, 3)),
    # Isotonic regression
    sample("nn.isotonic_regression", normal(3, 7)),
    sample(
        lambda tf, x: tuple(tf.nn.isotonic_regression(x, False, 0)), normal(6, 2, dtype="float64")
    ),
    sample("nn.isotonic_regression", np.int32([[3, 1, 2, 2], [1, 1, 1, 0]])),
]
