"""All the checks of one sample, in order."""

import tensorbrook as tf
from tensorbrook._src.core import shapes
from tests.conformance.audit import Auditor, Witness
from tests.conformance.declaring import ASK_TENSORFLOW
from tests.conformance.differences import check_finite_differences
from tests.conformance.results import Value, assert_matches_literal, assert_results_match
from tests.conformance.running import (
    STATIC,
    UNKNOWN_DIMENSIONS,
    UNKNOWN_RANK,
    Run,
    Trace,
    cotangents_for,
    outcome,
    stage,
    tier,
)


def check_sample(sample, real_tf):
    with tier("off"):
        (_check_rejected if sample.is_rejected else _check_accepted)(sample, real_tf)


def _traces(sample):
    """The tiers in which a sample is traced, and what each trace knows of the shapes."""
    if not sample.traced:
        return []
    relaxed = [UNKNOWN_DIMENSIONS, UNKNOWN_RANK] if sample.unknown_shapes else []
    compiled = [("always", STATIC)] if sample.compiled else []
    return [("off", knowledge) for knowledge in [STATIC, *relaxed]] + compiled


def _trace_stage(sample, mode, knowledge):
    return stage(sample, "compiled" if mode == "always" else f"traced with {knowledge}")


def _check_accepted(sample, real_tf):
    asks_tensorflow = sample.expected is ASK_TENSORFLOW
    with stage(sample, "in real TensorFlow"):
        reference = Run(real_tf, sample).eager() if asks_tensorflow else None
    with stage(sample, "eager"):
        values = Run(tf, sample).eager()
        if asks_tensorflow:
            assert_results_match(values, reference, sample)
        else:
            assert_matches_literal({p: v for p, v in values.items() if p[:6] == "result"}, sample)
    cotangents = cotangents_for(values) if sample.gradient else None
    if cotangents:
        with stage(sample, "eager gradient"):
            values, cotangents = _check_gradient(sample, real_tf, values, cotangents)
    with stage(sample, "op by op"), Auditor(sample).watching():
        assert_results_match(Run(tf, sample).eager(cotangents), values, sample)
    if cotangents and sample.finite_differences:
        with stage(sample, "finite differences"):
            check_finite_differences(tf, real_tf, sample)
    for mode, knowledge in _traces(sample):
        with _trace_stage(sample, mode, knowledge), tier(mode):
            _check_trace(sample, real_tf, knowledge, cotangents, values)


def _check_gradient(sample, real_tf, values, cotangents):
    """Gives the results with their gradients, and the cotangents if there is a gradient."""
    reference = None
    if sample.expected is ASK_TENSORFLOW:
        reference = outcome(lambda: Run(real_tf, sample).eager(cotangents))
    try:
        with_gradients = Run(tf, sample).eager(cotangents)
    except Exception as error:
        if isinstance(reference, Exception) or (not reference and type(error) is LookupError):
            return values, None
        raise
    if isinstance(reference, dict):
        assert_results_match(with_gradients, reference, sample)
    return with_gradients, cotangents


def _check_trace(sample, real_tf, knowledge, cotangents, eager_values):
    def real_trace():
        return outcome(lambda: Trace(real_tf, sample, knowledge, cotangents))

    try:
        trace = Trace(tf, sample, knowledge, cotangents)
    except Exception as error:
        if knowledge == UNKNOWN_RANK and isinstance(error, ValueError):
            return
        if isinstance(real_trace(), Exception):
            return
        raise
    values, inferred = trace(), trace.shapes()
    # Python values, such as static shapes, may rightly differ in a trace.
    for path, value in eager_values.items():
        if not (isinstance(value, Value) or path.startswith("gradient")) and path in values:
            values[path] = value
    assert_results_match(values, eager_values, sample)
    arrays = {p: eager_values[p].array for p in inferred if isinstance(eager_values[p], Value)}
    for path, array in arrays.items():
        assert array is None or shapes.compatible(inferred[path], array.shape), (
            f"{path}: the inferred shape is {inferred[path]}, but the real one {array.shape}"
        )
    if sample.precise_shapes and sample.expected is ASK_TENSORFLOW and knowledge != UNKNOWN_RANK:
        _check_precision(inferred, knowledge, real_trace)


def _check_precision(inferred, knowledge, real_trace):
    # Tracing in TensorFlow is slow, so it is asked only about shapes that look too vague.
    vague = {
        path: shape
        for path, shape in inferred.items()
        if path.startswith("result") and (shape is None or (knowledge == STATIC and None in shape))
    }
    reference = real_trace() if vague else None
    if isinstance(reference, Trace):
        for path, shape in vague.items():
            theirs = reference.shapes().get(path)
            assert theirs is None or (shape and shape.count(None) <= theirs.count(None)), (
                f"{path}: the inferred shape is {shape}, but TensorFlow infers {theirs}"
            )


def _is_instance(error, class_name):
    return any(kind.__name__ == class_name for kind in type(error).__mro__)


def _assert_raised(error, class_name):
    assert isinstance(error, Exception), f"expected {class_name}, but got {error}"
    if not _is_instance(error, class_name):
        raise AssertionError(f"expected {class_name}, but got {type(error).__name__}") from error


def _check_rejected(sample, real_tf):
    asks_tensorflow = sample.expected is ASK_TENSORFLOW
    class_name = getattr(sample.expected, "__name__", sample.expected)
    if asks_tensorflow:
        with stage(sample, "in real TensorFlow"):
            reference = outcome(Run(real_tf, sample).eager)
            assert isinstance(reference, Exception), f"TensorFlow accepts this, giving {reference}"
            class_name = type(reference).__name__
    with stage(sample, "eager"):
        _assert_raised(outcome(Run(tf, sample).eager), class_name)
    for mode, knowledge in _traces(sample):
        with _trace_stage(sample, mode, knowledge), tier(mode):
            _check_trace_rejected(sample, real_tf, knowledge, class_name)


def _check_trace_rejected(sample, real_tf, knowledge, class_name):
    # A fault that shows while tracing is Python's error; one that shows later is an op's.
    error = outcome(lambda: Trace(tf, sample, knowledge))
    usual = ValueError | TypeError
    if isinstance(error, Trace):
        error, usual = outcome(error), tf.errors.InvalidArgumentError
    if isinstance(error, usual) or _is_instance(error, class_name):
        return
    if sample.expected is ASK_TENSORFLOW:
        reference = outcome(lambda: Trace(real_tf, sample, knowledge)())
        if not isinstance(reference, Exception) and not isinstance(error, Exception):
            return
        class_name = type(reference).__name__ if isinstance(reference, Exception) else class_name
    _assert_raised(error, class_name)


def ops_executed(samples):
    """The names of the ops that these samples, and their gradients, run eagerly or traced."""
    witness = Witness()

    def visit(sample):
        values = Run(tf, sample).eager()
        cotangents = cotangents_for(values) if sample.gradient else None
        if isinstance(outcome(lambda: Run(tf, sample).eager(cotangents)), Exception):
            cotangents = None
        if sample.traced:
            Trace(tf, sample, STATIC, cotangents)

    with tier("off"), witness.watching():
        for sample in samples:
            if not sample.is_rejected:
                outcome(lambda sample=sample: visit(sample))  # Its own test reports a failure.
    return witness.op_names
