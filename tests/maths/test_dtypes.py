"""Every elementwise op and reduction runs on every dtype that it declares, and keeps to it."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import registry

ELEMENTWISE = [
    op
    for op in registry.all_ops().values()
    if op.elementwise and "T" in op.signature.attrs and op.signature.attrs["T"].allowed
]
ALONG_AXES = [
    *("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm", "ArgMax", "ArgMin"),
    *("Cumsum", "Cumprod", "CumulativeLogsumexp"),
]
SEGMENTS = [op for name, op in registry.all_ops().items() if name.startswith("Segment")]


def numeric_dtypes(op):
    return [dtype for dtype in op.signature.attrs["T"].allowed if dtype.is_numeric]


def assert_declared(result, shape):
    assert (np.asarray(result).dtype, result.shape) == (result.dtype.numpy, shape)


@pytest.mark.parametrize("op", ELEMENTWISE, ids=lambda op: op.name)
def test_elementwise(op):
    for dtype in numeric_dtypes(op):
        if dtype.is_complex and op.name in ("FloorDiv", "TruncateDiv"):
            with pytest.raises(tf.errors.InvalidArgumentError):
                op(tf.ones([], dtype), tf.ones([], dtype))
            continue
        for shape in [(), (0,), (2, 3)]:
            assert_declared(op(*[tf.ones(shape, dtype)] * len(op.signature.inputs)), shape)


@pytest.mark.parametrize("name", ALONG_AXES)
def test_along_an_axis(name):
    op = registry.find(name)
    for dtype in numeric_dtypes(op):
        for shape in [(3,), (300, 2), (3, 0)]:
            expected = shape if name.startswith("Cum") else shape[1:]
            assert_declared(op(tf.ones(shape, dtype), 0), expected)


@pytest.mark.parametrize("op", SEGMENTS, ids=lambda op: op.name)
def test_segments(op):
    count = [3] if op.name.endswith("V2") else []
    for dtype in numeric_dtypes(op):
        for width in [0, 2, 2000]:
            assert_declared(op(tf.ones([3, width], dtype), [0, 2, 2], *count), (3, width))
