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


def _dot(a, b):
    return float(np.vdot(a, b).real)


def _is_smooth_data(array):
    """Whether a small step changes these numbers, and changes them little."""
    return bool(np.all(np.abs(array) < 1e6))


def _first_order(run, inputs, cotangents):
    return run.call(inputs)


def _second_order(run, inputs, cotangents):
    """The gradients, in the place of results."""
    leaves = run.differentiate(run.call, inputs, cotangents)
    return {f"result: {path}": leaf for path, leaf in leaves.items() if path.startswith("gradient")}


def check_finite_differences(tf, real_tf, sample):
    arrays = arrays_of(sample)
    inexact = [array for array in arrays if is_inexact(array.dtype.name)]
    if not inexact or not all(a.dtype.name in _WIDER and _is_smooth_data(a) for a in inexact):
        return
    arrays = [array.astype(_WIDER.get(array.dtype.name, array.dtype)) for array in arrays]
    values = outcome(Run(tf, sample, arrays).eager)
    if isinstance(values, Exception):  # The sample is tied to single precision.
        return
    inner = cotangents_for(values)

    def evaluate(function, arrays, cotangents=None, library=tf):
        run = Run(library, sample, arrays)
        leaves = run.differentiate(lambda x: function(run, x, inner), run.inputs, cotangents)
        return run.values(leaves)

    for function in [_first_order, _second_order][: sample.finite_differences]:
        try:
            _check_direction(evaluate, function, arrays)
        except LookupError:  # An op has no gradient, which is right if it has none in TensorFlow.
            cotangents = cotangents_for(evaluate(function, arrays))
            try:
                evaluate(function, arrays, cotangents, real_tf)
            except Exception:
                return
            raise


def _check_direction(evaluate, function, arrays):
    centre = evaluate(function, arrays)
    cotangents = cotangents_for(centre)
    results = [centre[path].array for path in cotangents]
    if not results or not all(a.dtype.name in _WIDER.values() for a in results):
        return
    if not all(map(_is_smooth_data, results)):
        return
    found = evaluate(function, arrays, cotangents)
    # An argument without a gradient, such as a fill value or a bound, is not moved.
    gradients = {
        index: found[gradient_path(index)].array
        for index in range(len(arrays))
        if isinstance(found.get(gradient_path(index)), Value)
    }
    if not all(map(_is_smooth_data, gradients.values())):
        return
    directions = {index: random_like(arrays[index], f"direction {index}") for index in gradients}

    def total(values):
        return sum(_dot(cotangent, values[path].array) for path, cotangent in cotangents.items())

    def slope(step):
        moved = [
            np.asarray(array + step * directions[index]) if index in directions else array
            for index, array in enumerate(arrays)
        ]
        return (total(evaluate(function, moved)) - total(centre)) / step

    right, left = outcome(lambda: slope(_STEP)), outcome(lambda: slope(-_STEP))
    if isinstance(right, Exception) or isinstance(left, Exception):  # At the edge of the domain.
        return
    numerical = (right + left) / 2
    tolerance = _TOLERANCE * (1 + abs(numerical))
    if not abs(right - left) < tolerance:  # At a kink.
        return
    analytic = sum(_dot(gradients[index], directions[index]) for index in gradients)
    order = "second" if function is _second_order else "first"
    assert abs(analytic - numerical) <= tolerance, (
        f"the {order}-order gradient gives a slope of {analytic}, finite differences {numerical}"
    )
