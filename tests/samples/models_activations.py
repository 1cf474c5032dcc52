"""Activations, bias, softmax and clipping."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform, variable

EDGES = np.float32([-np.inf, -100, -20, -1e-8, 0, 1e-8, 6, 20, 100, np.inf, np.nan])
ACTIVATIONS = ["relu", "relu6", "leaky_relu", "elu", "selu", "softplus", "softsign", "silu", "gelu"]


def slices(tf, values):
    return tf.IndexedSlices(values, tf.constant([0, 2, 0]), tf.constant([4, 2]))


def clip_mixed(tf, dense, values):
    clipped, norm = tf.clip_by_global_norm([dense, None, slices(tf, values)], 1.5)
    assert clipped[1] is None
    return clipped[0], clipped[2].values, clipped[2].indices, norm


SAMPLES = [
    *(sample(f"nn.{name}", normal(2, 3) * 4) for name in ACTIVATIONS),
    *(sample(f"nn.{name}", EDGES).options(gradient=False) for name in ACTIVATIONS),
    *(sample(f"nn.{name}", normal(4, dtype="bfloat16")) for name in ["relu", "selu", "softplus"]),
    *(sample(f"nn.{name}", np.float32([-1, 0, 6, 7])) for name in ACTIVATIONS[:5]),
    sample("nn.relu", integers(5, low=-3)),
    sample("nn.relu", normal()),
    sample("nn.relu6", integers(5, dtype="uint8")),
    sample("nn.elu", normal(0, 2)),
    sample("nn.leaky_relu", normal(5, dtype="float64"), alpha=1.7),
    sample("nn.leaky_relu", integers(4, low=-5)),
    sample("nn.gelu", normal(6) * 3, approximate=True),
    sample("nn.gelu", normal(4, dtype="float16")),
    sample("nn.swish", normal(4), beta=2.0),
    sample("nn.silu", normal(4), beta=np.float32(0.5)),
    sample("nn.crelu", normal(2, 3), axis=0),
    sample("raw_ops.SoftplusGrad", gradients=normal(3), features=normal(3)),
    sample("raw_ops.EluGrad", gradients=normal(4), outputs=uniform(4, low=-1)),
    rejects("nn.gelu", integers(3)),
    rejects("raw_ops.ReluGrad", gradients=normal(3), features=normal(4)),
    # Bias
    sample("nn.bias_add", normal(2, 3), normal(3)),
    sample("nn.bias_add", normal(2, 3, 4, 2), normal(3), "NCHW"),
    sample("nn.bias_add", normal(2, 3, 4), normal(3), "NC..."),
    sample("nn.bias_add", normal(0, 3), normal(3)),
    sample("nn.bias_add", integers(2, 2), [1, 2]),
    sample("raw_ops.BiasAddV1", value=normal(2, 3), bias=normal(3)),
    sample("raw_ops.BiasAddGrad", out_backprop=normal(2, 3, 2), data_format="NCHW"),
    rejects("nn.bias_add", normal(2, 3), normal(1)),
    rejects("nn.bias_add", normal(3), normal(3)),
    rejects("nn.bias_add", normal(2, 3), normal(3), "HWC"),
    # Softmax
    *(
        case
        for name in ["nn.softmax", "nn.log_softmax"]
        for case in [
            sample(name, normal(2, 3, 4) * 5),
            sample(name, normal(2, 3, 4), axis=0),
            sample(name, normal(2, 3, 4, dtype="float64"), axis=-2),
            sample(name, normal(5, dtype="float16")),
            sample(name, normal(2, 0)),
            sample(name, np.float32([[1000, 999], [-np.inf, 0]])).options(gradient=False),
            rejects(name, normal(2, 3), axis=2),
        ]
    ),
    sample("nn.softmax", np.float32([[-np.inf, -np.inf], [np.nan, 0]])).options(
        gradient=False,
        expected=np.full((2, 2), np.nan, np.float32),
        why="With AVX-512, TensorFlow gives 0 beside the NaN; on other processors, NaN.",
    ),
    rejects("nn.softmax", normal()),
    # Clipping
    sample("clip_by_value", normal(2, 3), -0.5, 0.5),
    sample("clip_by_value", normal(2, 3), -uniform(3), uniform(2, 1)),
    sample("clip_by_value", np.float32([-1, 1, np.nan]), -1, 1),
    sample("clip_by_value", integers(5), 2, 6),
    sample(lambda tf, v: tf.clip_by_value(v, 0, 1), variable(normal(4))),
    sample(lambda tf, x: tf.clip_by_value(slices(tf, x), -0.5, 0.5).values, normal(3, 2)),
    rejects("clip_by_value", normal(3), normal(2, 3), 1.0),
    sample("raw_ops.ClipByValue", t=normal(4), clip_value_min=-0.5, clip_value_max=0.5).options(
        gradient=False
    ),
    rejects("raw_ops.ClipByValue", t=normal(2, 2), clip_value_min=normal(2), clip_value_max=1.0),
    sample("clip_by_norm", normal(2, 3), 1.0),
    sample("clip_by_norm", normal(3, 4), np.float32(1.8), axes=[1]),
    sample("clip_by_norm", np.zeros(3, np.float32), 1.0),
    sample("clip_by_norm", normal(3), -1.0),
    sample("clip_by_norm", np.zeros(2, np.float32), 0.0).options(
        expected=np.zeros(2, np.float32), why="TensorFlow divides 0 by 0", gradient=False
    ),
    sample(lambda tf, x: tf.clip_by_norm(slices(tf, x), 1.0).values, normal(3, 2)),
    sample("linalg.global_norm", [normal(2, 3), None, normal(4)]),
    sample("linalg.global_norm", []),
    sample("clip_by_global_norm", [normal(2, 3), normal(4)], 1.0),
    sample("clip_by_global_norm", (normal(2, 3), normal()), 100.0),
    sample("clip_by_global_norm", [normal(3)], 1.0, use_norm=np.float32(4)),
    sample("clip_by_global_norm", [np.float32([1, np.inf])], 1.0).options(gradient=False),
    sample(clip_mixed, normal(3), normal(3, 2)),
    rejects("clip_by_global_norm", normal(3), 1.0),
]
