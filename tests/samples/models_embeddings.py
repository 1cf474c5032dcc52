"""Embeddings, sampled losses, dropout and fake quantization."""

import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform, variable

PLACES = [[0, 0], [0, 1], [0, 2], [2, 0], [3, 1]]
TRUE = np.int64([[1, 4], [0, 7], [4, 2]])
DRAWN = np.int64([4, 6, 0]), uniform(3, 2, low=0.1), uniform(3, low=0.1)


def combined(name, ids=(1, 3, 1, 0, 2), **kwargs):
    def lookup(tf, table, weights=None):
        if weights is not None:
            weights = tf.SparseTensor(PLACES, weights, [5, 3])
        sparse = tf.SparseTensor(PLACES, tf.constant(ids, tf.int64), [5, 3])
        return getattr(tf.nn, name)(table, sparse, weights, **kwargs)

    return lookup


def safe_lookup_of_rank_three(tf, table):
    ids = tf.SparseTensor([[0, 0, 0], [0, 0, 1], [1, 1, 0]], np.int64([2, 0, -1]), [2, 2, 2])
    return tf.nn.safe_embedding_lookup_sparse(table, ids)


def seeded(*args, **kwargs):
    """A stream moves on with each run, so only the first eager one can be compared."""
    path, *args = args

    def restarted(tf, *args):
        tf.random.set_seed(7)
        module, name = path.split(".")
        function = getattr(getattr(tf, module), name)
        return function(*args, **kwargs), function(*args, **kwargs)

    restarted.__name__ = path
    return sample(restarted, *args).options(traced=False, finite_differences=False)


def with_candidates(name, **kwargs):
    def loss(tf, weights, biases, inputs):
        return getattr(tf.nn, name)(weights, biases, TRUE, inputs, 3, 8, 2, DRAWN, **kwargs)

    return loss


def quantized(name, *args, **kwargs):
    return sample(f"quantization.fake_quant_with_min_max_{name}", *args, **kwargs).options(
        finite_differences=False
    )


SAMPLES = [
    sample("nn.embedding_lookup", normal(5, 3), integers(2, 2, high=5)),
    sample("nn.embedding_lookup", variable(normal(5, 3)), np.int64([4, 0, 4])),
    sample("nn.embedding_lookup", normal(4, 2, 2), integers(3, high=4), max_norm=1.0),
    sample("nn.embedding_lookup", normal(4, 3), np.int32(2), max_norm=0.5),
    sample(
        "nn.embedding_lookup", [normal(3, 2), normal(2, 2), normal(2, 2)], integers(2, 4, high=7)
    ),
    rejects("nn.embedding_lookup", normal(2, 3), np.int32([7])),
    rejects("nn.embedding_lookup", variable(normal(2, 3)), np.int32([-1])),
    rejects("nn.embedding_lookup", [normal(2, 3), normal(2, 3)], np.int32([4])),
    rejects("nn.embedding_lookup", [], np.int32([0])),
    *(
        sample(combined("embedding_lookup_sparse", combiner=combiner), normal(4, 2), *weights)
        for combiner in ["sum", None, "sqrtn"]
        for weights in [(), (uniform(5, low=0.5),)]
    ),
    sample(combined("embedding_lookup_sparse", max_norm=1.0), variable(normal(4, 2))),
    sample(combined("embedding_lookup_sparse", allow_fast_lookup=True), normal(4, 2)),
    sample(combined("embedding_lookup_sparse"), normal(4, 2, dtype="float16")),
    rejects(combined("embedding_lookup_sparse", combiner="max"), normal(4, 2)),
    rejects("nn.embedding_lookup_sparse", normal(4, 2), np.int64([[0]]), None),
    sample(combined("safe_embedding_lookup_sparse", (1, -1, 3, -1, 2)), normal(4, 2)),
    sample(
        combined("safe_embedding_lookup_sparse", default_id=3),
        *(normal(4, 2), np.float32([1, -1, 2, -0.5, 3])),
    ),
    sample(safe_lookup_of_rank_three, normal(3, 2)),
    # Candidate sampling
    *(
        seeded(f"random.{kind}_candidate_sampler", TRUE, 2, 6, unique, 9, seed=seed)
        for kind in ["uniform", "log_uniform", "learned_unigram"]
        for unique, seed in [(True, 3), (False, None)]
    ),
    seeded(
        "random.fixed_unigram_candidate_sampler",
        TRUE,
        2,
        5,
        True,
        8,
        unigrams=[5, 1, 2, 9, 3, 3, 1, 4],
        seed=1,
    ),
    seeded(
        "nn.fixed_unigram_candidate_sampler",
        TRUE % 4,
        2,
        9,
        False,
        4,
        unigrams=[5, 1, 2],
        distortion=0.75,
        num_reserved_ids=1,
    ),
    seeded(
        "nn.fixed_unigram_candidate_sampler",
        TRUE % 3,
        2,
        9,
        False,
        3,
        unigrams=[5, 1, 2, 9, 3, 3],
        num_shards=2,
        shard=1,
    ),
    sample("nn.all_candidate_sampler", TRUE, 2, 8, True),
    rejects("random.uniform_candidate_sampler", TRUE, 2, 10, True, 9),
    rejects("random.uniform_candidate_sampler", TRUE, 1, 3, True, 9),
    rejects("random.log_uniform_candidate_sampler", TRUE, 2, 3, True, 5),
    sample("nn.compute_accidental_hits", TRUE, np.int64([4, 3, 4, 0]), 2),
    sample(with_candidates("nce_loss"), normal(8, 4), normal(8), normal(3, 4)),
    sample(
        with_candidates("nce_loss", remove_accidental_hits=True),
        normal(8, 4),
        normal(8),
        normal(3, 4),
    ),
    sample(with_candidates("sampled_softmax_loss"), normal(8, 4), normal(8), normal(3, 4)),
    seeded("nn.sampled_softmax_loss", normal(8, 4), normal(8), TRUE[:, :1], normal(3, 4), 4, 8),
    seeded("nn.nce_loss", normal(8, 4), normal(8), TRUE[:, :1], normal(3, 4), 4, 8),
    # Dropout
    seeded("nn.dropout", normal(3, 4), 0.3),
    seeded("nn.dropout", normal(3, 4, dtype="float64"), 0.5, [None, 1], seed=2),
    seeded("nn.dropout", normal(8, dtype="float16"), np.float16(0.25)),
    sample("nn.dropout", normal(3), 0),
    sample("nn.experimental.stateless_dropout", normal(3, 4), 0.4, np.int32([1, 2])).options(
        finite_differences=False
    ),
    sample(
        "nn.experimental.stateless_dropout", normal(3, 4), np.float32(0.5), [3, 4], "philox", [1, 4]
    ).options(finite_differences=False),
    sample(
        lambda tf, x, noise: tf.nn.experimental.general_dropout(x, 0.5, lambda shape, dtype: noise),
        *(normal(6), uniform(6)),
    ),
    rejects("nn.dropout", normal(3), 1.0),
    rejects("nn.dropout", integers(3), 0.5),
    rejects("nn.dropout", normal(2), np.float32([0.1, 0.2])),
    # Fake quantization
    quantized("args", normal(8) * 5),
    quantized("args", normal(8), 0.2, 1.0, 3, True),
    quantized("args_gradient", normal(8), normal(8), -1.0, 0.5).options(gradient=False),
    quantized("vars", normal(2, 6), np.float32(-0.7), np.float32(0.9), 4),
    quantized("vars", normal(3), np.float32(0), np.float32(0)),
    quantized("vars_gradient", normal(8), normal(8), -0.5, 0.5).options(gradient=False),
    quantized("vars_per_channel", normal(5, 2), -uniform(2), uniform(2), narrow_range=True),
    quantized(
        "vars_per_channel_gradient", normal(5, 2), normal(5, 2), -uniform(2), uniform(2)
    ).options(gradient=False),
    rejects("quantization.fake_quant_with_min_max_args", normal(3), 1.0, -1.0),
    rejects("quantization.fake_quant_with_min_max_vars", normal(3), -1.0, 1.0, num_bits=1),
    rejects(
        "quantization.fake_quant_with_min_max_vars_per_channel", normal(3), normal(2), normal(2)
    ),
]
