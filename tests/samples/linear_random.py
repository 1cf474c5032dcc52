import numpy as np

from tensorbrook._src.core.registry import ops
from tensorbrook._src.ops.random_streams import Stream
from tests.conformance import normal, rejects, sample, variable

SEED = np.array([3, -11], "int32")
WIDE_SEED = np.array([2**40 + 1, 7], "int64")
KEY = np.array([0x0123456789ABCDEF], "uint64")
# Its low half overflows after two blocks.
COUNTER = np.array([2**64 - 2, 5], "uint64")
STATE = np.array([-300, 1, 77], "int64")
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def floats(*values, dtype="float32"):
    return np.array(values, dtype)


def seeded(name, *args, **kwargs):
    """Two draws from a stateful function after `set_seed`, each with an op seed of its own."""

    def draw(tf, *args):
        tf.random.set_seed(5)
        return [getattr(tf.random, name)(*args, seed=seed, **kwargs) for seed in (1, 2**40)]

    return sample(draw, *args).options(finite_differences=False)


def with_generator(draw):
    def run(tf, state):
        return draw(tf.random.Generator(state=state, alg="philox"))

    return sample(run, variable(STATE))


def binomial_and_reset(generator):
    """TensorFlow's binomial op sometimes fails to advance the state, so that is not compared."""
    values = generator.binomial([3, 2], [9.0, 90.0], 0.4)
    generator.reset_from_seed(1)
    return values


def bounded(*parameters, dtype="float32"):
    parameters = [np.array(value, dtype) for value in parameters]
    return sample(
        "random.stateless_parameterized_truncated_normal", [9], SEED, *parameters
    ).options(gradient=False)


def first_bounded_draw(tf, mean, deviation):
    tf.random.set_seed(5)
    return tf.raw_ops.ParameterizedTruncatedNormal(
        shape=[1, 6], means=mean, stdevs=deviation, minvals=-3.0, maxvals=4.0, seed=1, seed2=2
    )


def from_state(op, **kwargs):
    return sample(f"raw_ops.{op}", resource=variable(STATE), algorithm=1, shape=[5], **kwargs)


SAMPLES = [
    *[
        sample(f"random.stateless_{kind}", [3, 3], SEED, dtype=dtype)
        for kind in ("uniform", "normal", "truncated_normal")
        for dtype in FLOATS
    ],
    sample("random.stateless_uniform", [150], WIDE_SEED, -2.0, 3.0),
    sample("random.stateless_uniform", [], [1, 2], maxval=5, alg="philox"),
    sample("random.stateless_uniform", [2, 0], SEED),
    sample("random.stateless_uniform", np.array([2, 2]), SEED, floats(0, 1), floats(2, 9)),
    sample("random.stateless_normal", [151], WIDE_SEED, np.float32(1), np.float32(2)),
    sample("random.stateless_truncated_normal", [301], WIDE_SEED, 1.0, 0.5),
    sample("random.stateless_uniform", [7], SEED, -10, 10, "int32"),
    sample("random.stateless_uniform", [7], SEED, -(2**31), 2**31 - 1, "int32"),
    sample("random.stateless_uniform", [], SEED, -(2**62), 2**62, "int64"),
    sample("random.stateless_uniform", [0], SEED, 3, 3, "int32"),
    *[
        sample("random.stateless_uniform", [5], SEED, None, None, dtype)
        for dtype in ("int32", "int64", "uint32", "uint64")
    ],
    rejects("random.stateless_uniform", [2], SEED, 3, 3, "int32"),
    rejects("random.stateless_uniform", [2], SEED, dtype="int32"),
    rejects("random.stateless_uniform", [2], SEED, dtype="bool"),
    rejects("random.stateless_uniform", [2], [1, 2, 3]),
    rejects("random.stateless_uniform", [-2], SEED),
    rejects("random.stateless_uniform", [2], SEED, alg="dice"),
    rejects("random.stateless_normal", [2], SEED, alg="threefry"),
    sample("random.split", SEED, 3),
    sample("random.split", WIDE_SEED),
    sample("random.fold_in", SEED, 9),
    sample("random.fold_in", WIDE_SEED, np.int64(9)),
    sample("random.experimental.stateless_shuffle", np.arange(60), SEED),
    sample("random.experimental.stateless_shuffle", np.array([[b"a"], [b"b"], [b"c"]]), SEED),
    sample("random.experimental.stateless_shuffle", np.int32(3), SEED),
    sample("random.stateless_categorical", normal(2, 5), 7, SEED),
    sample("random.stateless_categorical", floats([0, -np.inf, 1]), 9, SEED, "int32"),
    rejects("random.stateless_categorical", normal(5), 2, SEED),
    rejects("random.stateless_categorical", normal(2, 0), 2, SEED),
    *[
        sample(
            "random.stateless_gamma", [9, 4], SEED, *parameters, dtype=parameters[0].dtype.name
        ).options(finite_differences=False, rtol=1e-4)
        for parameters in [
            (floats(0.2, 1, 1.5, 30), floats(2)),
            (floats(0.5, 1, 3, 9, dtype="float64"),),
        ]
    ],
    rejects("random.stateless_gamma", [3], SEED, floats(1, 2)),
    sample("random.stateless_poisson", [9, 5], SEED, floats(0, 0.5, 7, 10, 300)),
    sample("random.stateless_poisson", [9, 2], SEED, np.array([3, 40]), "float64"),
    sample("random.stateless_binomial", [9, 6], SEED, 50.0, floats(0, 0.1, 0.4, 0.7, 0.95, 1)),
    sample(
        "random.stateless_binomial",
        [4, 2, 2],
        SEED,
        floats([5], [1000], dtype="float64"),
        floats(0.3, 0.6, dtype="float64"),
        "float32",
    ),
    bounded(0, 1, -2, 2),
    bounded(1, 2, 0.5, 1.5),
    bounded(0, 1, 1, 5),
    bounded(0, 1, -5, -1, dtype="float64"),
    rejects("random.stateless_parameterized_truncated_normal", [2], SEED, 0.0, -1.0),
    sample(
        lambda tf, index, seed: tf.sort(tf.random.experimental.index_shuffle(index, seed, 2999)),
        np.arange(3000),
        SEED,
    ),
    sample("random_index_shuffle", 0, np.array([[1, 2, 3], [4, 5, 6]]), [0, 0], rounds=8).options(
        expected=np.zeros(2, "int32"), why="the permutations differ from TensorFlow's"
    ),
    rejects("random_index_shuffle", 0, [1, 2], 5),
    *[
        sample(f"raw_ops.Stateless{kind}V2", shape=[45], key=KEY, counter=COUNTER, alg=1)
        for kind in ("RandomUniform", "RandomNormal", "TruncatedNormal", "RandomUniformFullInt")
    ],
    *[
        sample(f"raw_ops.Stateless{kind}", shape=[5], seed=SEED)
        for kind in ("RandomUniform", "RandomNormal", "TruncatedNormal")
    ],
    sample("raw_ops.StatelessRandomUniformFullInt", shape=[3], seed=SEED, dtype="int32"),
    sample("raw_ops.StatelessRandomUniformInt", shape=[5], seed=SEED, minval=2, maxval=9),
    sample("raw_ops.StatelessRandomGammaV2", shape=[5], seed=SEED, alpha=2.0),
    sample("raw_ops.StatelessRandomGetKeyCounterAlg", seed=WIDE_SEED),
    sample("raw_ops.RandomGammaGrad", alpha=floats(0.3, 2, 40), sample=floats(0.1, 3, 35)).options(
        gradient=False, rtol=1e-4
    ),
    sample("raw_ops.StatelessRandomGetAlg"),
    sample(first_bounded_draw, floats(1), floats(2)).options(gradient=False),
    sample(lambda tf: ops._ReserveRandomCounters.many(4, seed=3, seed2=5, _state=Stream())).options(
        expected=[np.array([3], "uint64"), np.array([0, 5], "uint64")],
        why="the op is our own: the stateful part of a compiled random op",
    ),
    seeded("uniform", [2, 3]),
    seeded("uniform", [5], np.float64(-1), np.float64(4), dtype="float64"),
    seeded("uniform", [5], 3, 90, dtype="int64"),
    seeded("normal", [5], np.float32(1), np.float32(3)),
    seeded("truncated_normal", [9]),
    seeded("gamma", [4], floats(0.5, 3), floats([1], [2])).options(rtol=1e-4),
    seeded("poisson", [4], [2.0, 50.0], dtype="int32"),
    seeded("categorical", normal(2, 4), 5),
    seeded("shuffle", np.arange(20).reshape(10, 2)),
    rejects("random.uniform", [2], dtype="int32"),
    rejects("random.uniform", [2], [0, 1], [5, 6], dtype="int32"),
    rejects("random.uniform", [2], dtype="complex64"),
    rejects("random.normal", 3),
    with_generator(lambda g: [g.normal([3], 1.0, 2.0), g.normal([2], dtype="float64")]),
    with_generator(lambda g: [g.uniform([3], 1, 4), g.uniform([3], 0, 9, "int32"), g.key]),
    with_generator(lambda g: [g.truncated_normal([5]), g.uniform_full_int([3]), g.skip(7)]),
    with_generator(lambda g: g.make_seeds(2)),
    with_generator(binomial_and_reset),
    sample("random.create_rng_state", 2**70 + 3, "philox").options(traced=False),
    sample("random.create_rng_state", [-1, 2], "philox").options(traced=False),
    sample("random.create_rng_state", [1, 2, 3], "threefry").options(traced=False),
    sample("raw_ops.RngSkip", resource=variable(STATE), algorithm=1, delta=3),
    from_state("StatefulUniform"),
    from_state("StatefulStandardNormalV2"),
    from_state("StatefulTruncatedNormal"),
    from_state("StatefulUniformFullInt"),
    from_state("StatefulUniformInt", minval=np.int64(2), maxval=np.int64(50)),
]
