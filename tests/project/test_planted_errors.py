"""The conformance harness must notice each kind of fault that is planted in a sound op."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import errors, settings
from tensorbrook._src.core.registry import ops
from tensorbrook._src.runtime.graph_function import GraphFunction
from tests.conformance import normal, rejects, sample, variable
from tests.conformance.checks import check_sample, ops_executed

X = normal(2, 3, seed=0)
SOFTSIGN = sample("raw_ops.Softsign", features=X)
# With TensorFlow out of the picture, only the op's own rules can show a fault.
UNAIDED = SOFTSIGN.options(expected=X / (1 + abs(X)), why="to test the other checks")
MISMATCH = rejects("raw_ops.AddV2", x=normal(2, seed=1), y=normal(3, seed=2))
ASSIGN_ADD = sample("raw_ops.AssignAddVariableOp", resource=variable(X), value=X)


def softsign(x):
    return x / (1 + abs(x))


def overwriting_kernel(x):
    x[...] = x
    return softsign(x)


def raising(kind):
    def rule(*inputs):
        raise kind

    return rule


def wrong_when_unknown(x):
    return x.shape if x.shape is None else tuple(extent or 7 for extent in x.shape)


def vague_when_unknown(x):
    return None if x.shape is None or None in x.shape else x.shape


def gradient_without_curvature(call, grad):
    return [grad * tf.stop_gradient((1 + abs(call.inputs[0])) ** -2)]


def gradient_needing_shape(call, grad):
    return [tf.reshape(grad, list(grad.shape)) / (1 + abs(call.inputs[0])) ** 2]


@pytest.fixture
def plant(monkeypatch):
    planted = []

    def plant_rule(op, rule, value):
        monkeypatch.setattr(op, rule, value)
        op.forget_checked_calls()
        planted.append(op)

    yield plant_rule
    for op in planted:
        op.forget_checked_calls()


def failure_of(case, real_tf):
    """The stage and the message of the failure that checking a sample must give."""
    with pytest.raises(Exception) as caught:
        check_sample(case, real_tf)
    return f"{caught.value.__notes__[-1].partition('>, ')[2]}: {caught.value}"


@pytest.mark.parametrize("case", [SOFTSIGN, UNAIDED, MISMATCH, ASSIGN_ADD])
def test_sound_ops_pass(case, real_tf):
    check_sample(case, real_tf)


@pytest.mark.parametrize(
    ("case", "rule", "wrong", "report"),
    [
        (SOFTSIGN, "kernel", lambda x: softsign(x) * np.float32(1.001), "eager: result: got"),
        (SOFTSIGN, "kernel", lambda x: softsign(x) * np.float32("nan"), "eager: result: got"),
        (SOFTSIGN, "kernel", lambda x: softsign(x)[None], "eager: result: shape"),
        (UNAIDED, "kernel", overwriting_kernel, "op by op: assignment destination is read-only"),
        (SOFTSIGN, "shape", lambda x: (3, 2), "op by op: Softsign's kernel gave shape"),
        (SOFTSIGN, "shape", wrong_when_unknown, "traced with unknown dimensions"),
        (SOFTSIGN, "shape", vague_when_unknown, "traced with unknown dimensions: result: the inf"),
        (SOFTSIGN, "gradient", lambda call, grad: [grad], "eager gradient: gradient of argument"),
        (SOFTSIGN, "gradient", lambda call, grad: [None], "eager gradient: gradient of argument"),
        (UNAIDED, "gradient", lambda call, grad: [grad], "finite differences: the first-order"),
        (UNAIDED, "gradient", gradient_without_curvature, "finite differences: the second-order"),
        (SOFTSIGN, "gradient", gradient_needing_shape, "traced with unknown dimensions"),
        (SOFTSIGN, "expand", lambda x: x / (2 + abs(x)), "op by op: Softsign's expand against"),
    ],
)
def test_wrong_rule_is_noticed(plant, real_tf, case, rule, wrong, report):
    plant(ops.Softsign, rule, wrong)
    assert failure_of(case, real_tf).startswith(report)


def test_kernel_of_the_wrong_dtype_is_noticed(plant, real_tf):
    plant(ops.Softsign, "kernel", lambda x: softsign(x).astype("float64"))
    case = SOFTSIGN.options(gradient=False, rtol=1e-5)
    assert failure_of(case, real_tf).startswith("op by op: Softsign's kernel gave float64")


def test_wrong_update_is_noticed(plant, real_tf):
    plant(ops.AssignAddVariableOp, "update", lambda old, value: old - value)
    assert failure_of(ASSIGN_ADD, real_tf).startswith("op by op: AssignAddVariableOp's update")


def test_wrong_exception_class_is_noticed(plant, real_tf):
    plant(ops.AddV2, "shape", raising(errors.unimplemented("planted")))
    assert failure_of(MISMATCH, real_tf).startswith("eager: expected InvalidArgumentError")


def test_accepting_bad_input_is_noticed(plant, real_tf):
    plant(ops.AddV2, "shape", lambda x, y: x.shape)
    plant(ops.AddV2, "kernel", lambda x, y: x)
    assert failure_of(MISMATCH, real_tf).startswith("eager: expected InvalidArgumentError")


def test_rejecting_what_tensorflow_accepts_is_noticed(real_tf):
    case = rejects("raw_ops.Softsign", features=X)
    assert failure_of(case, real_tf).startswith("in real TensorFlow: TensorFlow accepts")


def test_wrong_compiled_result_is_noticed(monkeypatch, real_tf):
    run = GraphFunction.run

    def miscompiled(self, values):
        return [result + (settings.jit_mode() == "always") for result in run(self, values)]

    monkeypatch.setattr(GraphFunction, "run", miscompiled)
    assert failure_of(SOFTSIGN, real_tf).startswith("compiled: result: got")


def test_only_ops_that_ran_count_as_sampled():
    executed = ops_executed([SOFTSIGN, rejects("raw_ops.Cumsum", x=X, axis=9)])
    assert {"Softsign", "SoftsignGrad"} <= executed
    assert "Cumsum" not in executed
