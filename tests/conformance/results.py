"""Results of either library as flat dicts from a path to a leaf, and comparing them."""

import enum
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

# By dtype: the relative and the absolute tolerance. Other dtypes must be equal.
TOLERANCES = {
    "bfloat16": (4e-2, 4e-2),
    "float16": (1e-2, 1e-2),
    "float32": (3e-5, 1e-5),
    "complex64": (3e-5, 1e-5),
    "float64": (1e-9, 1e-11),
    "complex128": (1e-9, 1e-11),
}
GRADIENT_SLACK = 4

_COMPONENTS = {
    "SparseTensor": ("indices", "values", "dense_shape"),
    "RaggedTensor": ("row_splits", "values"),
    "IndexedSlices": ("indices", "values", "dense_shape"),
}


class Value(NamedTuple):
    """What a tensor held. Resources and variants have no array."""

    dtype: str
    array: np.ndarray | None


def is_inexact(dtype_name):
    return dtype_name in TOLERANCES


def flatten(tf, result, path="result"):
    """The leaves of a result, under paths that also spell out its containers."""
    if isinstance(result, tf.Variable):
        return {path: tf.convert_to_tensor(result)}
    kind = type(result).__name__
    if kind in _COMPONENTS:
        parts = {f".{kind}.{name}": getattr(result, name) for name in _COMPONENTS[kind]}
    elif isinstance(result, Mapping):
        parts = {f"[{key!r}]": result[key] for key in sorted(result, key=repr)}
    elif isinstance(result, tuple) and hasattr(result, "_fields"):
        parts = {f".{name}": getattr(result, name) for name in result._fields}
    elif isinstance(result, list | tuple):
        form = "[{}]" if isinstance(result, list) else "({})"
        parts = {form.format(index): item for index, item in enumerate(result)}
    else:
        return {path: result}
    leaves = {}
    for step, part in parts.items():
        leaves |= flatten(tf, part, path + step)
    return leaves


def evaluate(tf, leaves):
    """Leaves in a form that belongs to neither library."""
    return {path: _evaluate_leaf(tf, leaf) for path, leaf in leaves.items()}


def _evaluate_leaf(tf, leaf):
    if isinstance(leaf, tf.Tensor):
        name = leaf.dtype.name
        if name in ("resource", "variant"):
            return Value(name, None)
        return Value(name, np.asarray(leaf.numpy(), object if name == "string" else None))
    if isinstance(leaf, np.ndarray | np.generic):
        return Value(f"NumPy {leaf.dtype.name}", np.asarray(leaf))
    if isinstance(leaf, enum.Enum):
        return leaf.name
    if leaf is None or isinstance(leaf, int | float | complex | str | bytes):
        return leaf
    return repr(leaf)


def assert_arrays_match(actual, expected, label, sample, slack=1):
    assert actual.shape == expected.shape, f"{label}: shape {actual.shape}, not {expected.shape}"
    if not is_inexact(actual.dtype.name):
        same = actual.tolist() == expected.tolist()
    else:
        rtol, atol = (slack * tolerance for tolerance in TOLERANCES[actual.dtype.name])
        rtol = rtol if sample.rtol is None else sample.rtol
        atol = atol if sample.atol is None else sample.atol
        wide = np.complex128 if actual.dtype.kind == "c" else np.float64
        with np.errstate(all="ignore"):
            same = np.allclose(actual.astype(wide), expected.astype(wide), rtol, atol, True)
    assert same, f"{label}: got\n{actual!r}\nbut expected\n{expected!r}"


def assert_results_match(actual, expected, sample):
    assert list(actual) == list(expected), f"structure {list(actual)}, not {list(expected)}"
    for path, want in expected.items():
        got = actual[path]
        if not (isinstance(want, Value) and isinstance(got, Value)):
            same = type(got) is type(want) and (got == want or repr(got) == repr(want))
            assert same, f"{path}: got {got!r}, but expected {want!r}"
            continue
        assert got.dtype == want.dtype, f"{path}: dtype {got.dtype}, not {want.dtype}"
        if want.array is not None:
            slack = GRADIENT_SLACK if path.startswith("gradient") else 1
            assert_arrays_match(got.array, want.array, path, sample, slack)


def assert_matches_literal(actual, sample):
    """Compares results with the `expected` option: one value, or a list with one for each leaf."""
    literals = [sample.expected] if len(actual) == 1 else sample.expected
    assert len(actual) == len(literals), f"{len(literals)} values expected for {list(actual)}"
    for (path, got), literal in zip(actual.items(), literals, strict=True):
        if not isinstance(got, Value):
            assert got == literal, f"{path}: got {got!r}, but expected {literal!r}"
            continue
        want = np.asarray(literal, object if got.dtype == "string" else None)
        assert_arrays_match(got.array, want, path, sample)
