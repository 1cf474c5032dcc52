import numpy as np

from tests.conformance import normal, rejects, sample

LOW, HIGH = np.array([1, 2]), np.array([3, 4])


def asserting(name, *arguments, **options):
    """An assertion, in a function that returns something."""

    def function(tf, *tensors):
        getattr(tf.debugging, name)(*tensors, *arguments, **options)
        return tensors[0]

    function.__name__ = name
    return function


def shaped(*patterns):
    def assert_shapes(tf, *tensors):
        tf.debugging.assert_shapes(list(zip(tensors, patterns, strict=True)))
        return tensors[0]

    return assert_shapes


def printed(tf, x):
    tf.print(x, summarize=1)
    return x


COMPARISONS = [
    ("assert_equal", [LOW, LOW], [LOW, HIGH]),
    ("assert_none_equal", [LOW, HIGH], [LOW, np.array(2)]),
    ("assert_less", [LOW, HIGH], [LOW, LOW]),
    ("assert_less_equal", [LOW, LOW], [HIGH, LOW]),
    ("assert_greater", [HIGH, LOW], [LOW, LOW]),
    ("assert_greater_equal", [LOW, LOW], [LOW, HIGH]),
    ("assert_positive", [LOW], [LOW - 1]),
    ("assert_negative", [-LOW], [1 - LOW]),
    ("assert_non_negative", [LOW - 1], [-LOW]),
    ("assert_non_positive", [1 - LOW], [LOW]),
    ("assert_near", [np.float32(1), np.float32(1.000001)], [np.float32(1), np.float32(1.001)]),
    ("assert_near", [np.array(1j), np.array(1j)], [np.array(np.nan), np.array(np.nan)]),
]

SAMPLES = [
    *(sample(asserting(name), *good) for name, good, _ in COMPARISONS),
    *(rejects(asserting(name), *bad) for name, _, bad in COMPARISONS),
    sample(asserting("assert_equal"), normal(0), normal()),
    sample(asserting("assert_near", atol=3), np.float32(1), np.float32(2)),
    rejects(asserting("assert_equal"), normal(2), normal(3)),
    rejects(asserting("assert_near"), LOW, LOW),
    sample(asserting("Assert", ["never shown"]), np.array(True)),
    rejects(asserting("Assert", ["shown", 1.5]), np.array(False)),
    sample(asserting("assert_rank", 1), LOW),
    rejects(asserting("assert_rank", 2), LOW),
    rejects(asserting("assert_rank", [1]), LOW),
    sample(asserting("assert_rank_in", [0, 1]), LOW),
    rejects(asserting("assert_rank_in", [0, 2]), LOW),
    sample(asserting("assert_rank_at_least", 1), LOW),
    rejects(asserting("assert_rank_at_least", 2), LOW),
    sample(asserting("assert_scalar"), np.array(1)),
    rejects(asserting("assert_scalar"), LOW),
    sample(asserting("assert_integer"), LOW),
    rejects(asserting("assert_integer"), normal()),
    sample(asserting("assert_type", "int64"), LOW),
    rejects(asserting("assert_type", "int32"), LOW),
    rejects(asserting("assert_proper_iterable"), LOW),
    sample(lambda tf, x: tf.debugging.assert_same_float_dtype([x, None]).size, normal()),
    rejects(lambda tf, x: tf.debugging.assert_same_float_dtype([x]), LOW),
    sample("debugging.is_numeric_tensor", LOW).options(traced=False),
    sample(shaped("NM", (..., "M"), (None, 3), "*2"), *(normal(2, 3),) * 3, normal(2)),
    sample(shaped((), (1,), "K"), normal(1), normal(), normal()),
    rejects(shaped("NM", "N"), normal(2, 3), normal(3)),
    rejects(shaped("NN"), normal(2, 3)),
    rejects(shaped((1, 1)), normal()),
    rejects(shaped((2, ...)), normal(2)),
    sample("debugging.check_numerics", normal(2), "message"),
    sample("debugging.assert_all_finite", normal(2, dtype="float16"), "message"),
    sample("raw_ops.CheckNumericsV2", tensor=normal(2), message="message"),
    rejects("debugging.check_numerics", np.array([1, np.nan]), "message"),
    rejects("debugging.assert_all_finite", np.array(-np.inf), "message"),
    *(
        sample("strings.format", "<{}>", [array], summarize=summarize).options(gradient=False)
        for array, summarize in [
            (np.array([1 / 3, 1, 1e10, 1e-5, np.nan, -np.inf], np.float32), 3),
            (np.array([1 / 3, 0.1]), 3),
            (np.float16(1 / 3), 3),
            (np.array([True, False]), 3),
            (np.array([b'a\n"', b"\xff\x01", "é".encode()], object), 3),
            (np.arange(16).reshape(2, 2, 2, 2), 3),
            (np.arange(98).reshape(7, 2, 7), 1),
            (np.arange(49, dtype=np.uint8).reshape(7, 7), 3),
            (np.arange(7), -1),
            (np.zeros(0), 3),
        ]
    ),
    sample("strings.format", "% and %", [LOW, np.array("a")], placeholder="%"),
    rejects("strings.format", "{} {}", [LOW]),
    rejects("raw_ops.StringFormat", inputs=[LOW], template=""),
    sample(printed, LOW),
    rejects("raw_ops.PrintV2", input=np.array(["a"])),
    sample(lambda tf: tf.timestamp() > 1e9),
]
