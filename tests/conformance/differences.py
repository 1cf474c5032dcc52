"""Gradients against finite differences along a random direction, in double precision."""

import numpy as np

from tests.conformance.results import Value, is_inexact
from tests.conformance.running import (
    Run,
    arrays_of,
    cotangents_for,
    gradient_path,
    outcome,
    random_like,
)

_STEP = 1e-6
_TOLERANCE = 1e-4
_WIDER = {
    "float32": "float64",
    "float64": "float64",
    "complex64": "complex128",
    "complex128": "complex128",
}


def check_finite_differences(tf, real_tf, sample):
    arrays = arrays_of(sample)
    inexact = [array for array in arrays if is_inexact(array.dtype.name)]
    if not inexact or not all(a.dtype.name in _WIDER and _is_moderate(a) for a in inexact):
        return
    arrays = [array.astype(_WIDER.get(array.dtype.name, array.dtype)) for array in arrays]
    values = outcome(Run(tf, sample, arrays).eager)
    if isinstance(values, Exception):  # The sample is tied to single precision.
        return
    inner = cotangents_for(values)

    def results(arrays, cotangents=None):
        return Run(tf, sample, arrays).eager(cotangents)

    def gradients(arrays, cotangents=None, library=tf):
        run = Run(library, sample, arrays)

        def as_results(inputs):
            leaves = run.differentiate(run.call, inputs, inner)
            return {f"result: {p}": leaf for p, leaf in leaves.items() if p.startswith("gradient")}

        return run.values(run.differentiate(as_results, run.inputs, cotangents))

    # An argument without a gradient, such as a bound or a label, is not moved.
    moved = list(_gradients_among(results(arrays, inner), arrays))
    if not _check_slope(results, arrays, moved, "first") or sample.finite_differences < 2:
        return
    try:
        _check_slope(gradients, arrays, moved, "second")
    except LookupError:  # An op has no gradient, which is right if it has none in TensorFlow.
        cotangents = cotangents_for(gradients(arrays))
        if not isinstance(outcome(lambda: gradients(arrays, cotangents, real_tf)), Exception):
            raise


def _dot(a, b):
    return float(np.vdot(a, b).real)


def _is_moderate(array):
    """Whether a small step is not lost in the rounding of these numbers."""
    return bool(np.all(np.abs(array) < 1e4))


def _gradients_among(values, arrays):
    found = {index: values.get(gradient_path(index)) for index in range(len(arrays))}
    return {index: value.array for index, value in found.items() if isinstance(value, Value)}


def _check_slope(function, arrays, moved, order):
    """Compares the two slopes, and says whether the function was smooth enough for that."""
    centre = function(arrays)
    cotangents = cotangents_for(centre)
    results = [centre[path].array for path in cotangents]
    if not results or not all(a.dtype.name in _WIDER.values() and _is_moderate(a) for a in results):
        return False
    gradients = _gradients_among(function(arrays, cotangents), arrays)
    directions = {index: random_like(arrays[index], f"direction {index}") for index in moved}

    def total(values):
        return sum(_dot(cotangent, values[path].array) for path, cotangent in cotangents.items())

    def slope(step):
        shifted = [
            np.asarray(array + step * directions[index]) if index in moved else array
            for index, array in enumerate(arrays)
        ]
        return (total(function(shifted)) - total(centre)) / step

    right, left = outcome(lambda: slope(_STEP)), outcome(lambda: slope(-_STEP))
    if isinstance(right, Exception) or isinstance(left, Exception):  # At the edge of the domain.
        return False
    numerical = (right + left) / 2
    tolerance = _TOLERANCE * (1 + abs(numerical))
    # A kink makes the two sides differ; a jump makes both enormous.
    if not abs(right - left) < tolerance or not _is_moderate(numerical):
        return False
    analytic = sum(_dot(gradients[i], directions[i]) for i in moved if i in gradients)
    assert abs(analytic - numerical) <= tolerance, (
        f"the {order}-order gradient gives a slope of {analytic}, finite differences {numerical}"
    )
    return True
