"""tf.compat, tf.version, and how tf.raw_ops takes its arguments."""

from pathlib import Path

import numpy as np

from tests.conformance import normal, rejects, sample

TEXTS = ["é", "é".encode(), ""]
CONVERTERS = ["compat.as_bytes", "compat.as_text", "compat.as_str"]


def number_kinds(tf):
    groups = tf.compat.integral_types, tf.compat.real_types, tf.compat.complex_types
    values = [1, 1.0, 1j, np.int8(1), np.float16(1), np.complex64(1), "1"]
    return [isinstance(value, group) for value in values for group in groups]


def dimensions(tf):
    cases = [([None, 2], 0), ([None, 2], -1), (None, 3)]
    found = [tf.compat.dimension_at_index(tf.TensorShape(shape), index) for shape, index in cases]
    return [tf.compat.dimension_value(dimension) for dimension in found]


SAMPLES = [
    *(sample(path, text) for path in [*CONVERTERS, "compat.as_str_any"] for text in TEXTS),
    *(sample(path, text, encoding="latin-1") for path in CONVERTERS for text in TEXTS[:2]),
    *(rejects(path, 1) for path in CONVERTERS),
    *(rejects(path, "a", encoding="no such encoding") for path in CONVERTERS),
    rejects("compat.as_text", b"\xff"),
    sample("compat.as_bytes", bytearray(b"a")),
    sample("compat.as_str_any", [1]),
    *(sample("compat.path_to_str", path) for path in [Path("a/b"), "a", b"a", 3]),
    sample(number_kinds),
    sample(dimensions),
    sample(lambda tf: repr(tf.compat.bytes_or_text_types)),
    sample(lambda tf: tf.compat.v2.add(1, 2)),
    sample(lambda tf: (tf.version.VERSION, tf.version.GRAPH_DEF_VERSION)),
    sample("raw_ops.Sum", input=normal(2, 3), axis=1, keep_dims=None, name="total"),
    sample("raw_ops.Squeeze", input=normal(1, 3, 1), axis=[0]),
    sample("raw_ops.Split", axis=0, value=normal(4), num_split=2),
    sample("raw_ops.Unique", x=np.array([3, 1, 3])),
    rejects("raw_ops.Neg", normal(2)),
    rejects("raw_ops.Neg"),
    rejects("raw_ops.Neg", x=normal(2), y=1),
    rejects("raw_ops.Sum", input=normal(2), reduction_indices=0),
]
