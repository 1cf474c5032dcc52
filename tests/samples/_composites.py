"""Sparse and ragged arguments for samples. They travel as dicts of arrays, which `on` rebuilds."""

import itertools
import operator

import numpy as np


def text(value):
    """A string array."""
    encode = np.frompyfunc(lambda item: item.encode() if isinstance(item, str) else item, 1, 1)
    return np.asarray(encode(np.array(value, object)), object)


def _array(value, dtype):
    return text(value) if dtype == "string" else np.array(value, dtype)


def ragged(rows, dtype="float32", ragged_rank=1, splits_dtype="int64"):
    splits = []
    for _ in range(ragged_rank):
        splits.append(np.cumsum([0, *map(len, rows)]).astype(splits_dtype))
        rows = list(itertools.chain.from_iterable(rows))
    return {"flat_values": _array(rows, dtype), "nested_row_splits": splits}


def entries(indices, values, dense_shape, dtype="float32"):
    return {
        "indices": np.array(indices, "int64").reshape(len(values), len(dense_shape)),
        "values": _array(values, dtype),
        "dense_shape": np.array(dense_shape, "int64"),
    }


def sparse(dense, dtype="float32"):
    array = _array(dense, dtype)
    is_listed = array.astype(bool)
    return entries(np.argwhere(is_listed), array[is_listed], array.shape, dtype)


def _rebuild(tf, value):
    if isinstance(value, list):
        return [_rebuild(tf, item) for item in value]
    if not isinstance(value, dict):
        return value
    if "indices" in value:
        return tf.SparseTensor(**value)
    return tf.RaggedTensor.from_nested_row_splits(**value, validate=False)


def on(target):
    """The target of a sample, a path or a function, for sparse and ragged arguments."""

    def call(tf, *args, **kwargs):
        args = _rebuild(tf, list(args))
        kwargs = {name: _rebuild(tf, value) for name, value in kwargs.items()}
        if isinstance(target, str):
            return operator.attrgetter(target)(tf)(*args, **kwargs)
        return target(tf, *args, **kwargs)

    call.__name__ = target if isinstance(target, str) else target.__name__
    return call
