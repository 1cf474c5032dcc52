"""tf.cond, tf.while_loop and their kin, eagerly and traced."""

import collections
import signal
import threading

import pytest

import tensorbrook as tb
from tests.flow.parity import agrees, failure

State = collections.namedtuple("State", "count items")


def traced(tf, function):
    return tf.function(function, autograph=False)


def errors_of(tf, programs):
    return {name: (failure(p), failure(traced(tf, p))) for name, p in programs.items()}


@agrees
def test_branch_results(tf):
    def program(flag):
        rows = tf.ragged.constant([[1], [2, 3]])
        entries = tf.sparse.from_dense([[0, 1]])
        result = tf.cond(
            flag,
            lambda: {"a": (tf.ones([2, 3]), None), "rows": rows, "entries": entries},
            lambda: {"a": (tf.ones([4, 3]), None), "rows": rows[:1], "entries": entries * 2},
        )
        return result, str(result["a"][0].shape)

    return [traced(tf, program)(tf.constant(flag)) for flag in (True, False, [True])]


@agrees
def test_only_the_chosen_branch_has_effects(tf):
    a, b = tf.Variable(0), tf.Variable(0)

    def program(index):
        tf.cond(index > 0, lambda: a.assign_add(1), lambda: b.assign_add(1))
        return tf.switch_case(index, {1: lambda: a.assign_add(10), 0: lambda: b + 0}, lambda: a * b)

    return [traced(tf, program)(tf.constant(index)) for index in (0, 1, 2, -1)], a, b


@agrees
def test_variable_that_both_branches_give_is_read_in_them(tf):
    count = tf.Variable(0)

    @tf.function
    def step(flag):
        seen = tf.cond(flag, lambda: count.assign_add(1), lambda: count.assign(5))
        count.assign(100)
        return seen

    return [step(tf.constant(flag)) for flag in (True, False)]


@agrees
def test_round_of_a_traced_tensor(tf):
    rounded = tf.function(lambda x: [round(x), round(x, 1), round(x, -1)])
    return rounded(tf.constant([2.5, -16.26]))


@agrees
def test_branch_errors(tf):
    yes, no, one = tf.constant(True), tf.constant(False), lambda: tf.constant(1)
    programs = {
        "dtypes": lambda: tf.cond(yes, one, lambda: 2.5),
        "containers": lambda: tf.cond(yes, lambda: (1, 2), lambda: [1, 2]),
        "none": lambda: tf.cond(yes, one, lambda: None),
        "missing": lambda: tf.cond(yes, one),
        "python": lambda: tf.cond(True, one, one),
        "no match": lambda: tf.case([(no, one), (no, one)]),
        "two matches": lambda: tf.case([(yes, one), (yes, one)], one, exclusive=True),
        "not a pair": lambda: tf.case([yes]),
        "gap": lambda: tf.switch_case(one(), {0: one, 2: one}),
        "python index": lambda: tf.switch_case(0, [one]),
        "no branches": lambda: tf.switch_case(one(), []),
    }
    return errors_of(tf, programs)


@agrees
def test_loop_structures_and_invariants(tf):
    def program(n):
        def body(state, rows):
            items = {"x": tf.concat([state.items["x"], [state.count]], 0)}
            return State(state.count + 1, items), tf.concat([rows, rows], 0)

        start = State(0, {"x": tf.constant([7])}), tf.ragged.constant([[1], []])
        invariants = (
            State(tf.TensorShape([]), {"x": tf.TensorShape([None])}),
            tf.RaggedTensorSpec([None, None], tf.int32),
        )
        return tf.while_loop(lambda state, _: state.count < n, body, start, invariants)

    return [run(tf.constant(n)) for run in (program, traced(tf, program)) for n in (0, 2)]


@agrees
def test_loop_limits_and_effects_of_the_condition(tf):
    tests = tf.Variable(0)

    def program(limit):
        def condition(i):
            return tests.assign_add(1) < 100

        return tf.while_loop(condition, lambda i: [i + 1], [0], maximum_iterations=limit)

    results = [traced(tf, program)(tf.constant(limit)) for limit in (-1, 0, 3, 500)]
    return results, tests


@agrees
def test_loop_without_back_prop(tf):
    def program(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            (y,) = tf.while_loop(lambda y: y < 9, lambda y: [y * x], [x], back_prop=False)
        return y, tape.gradient(y, x)

    return traced(tf, program)(tf.constant(2.0))


@agrees
def test_loop_errors(tf):
    def loop(body, start):
        return lambda: tf.while_loop(lambda *_: True, body, start, maximum_iterations=1)

    x = tf.constant([1])
    programs = {
        "dtype": loop(lambda v: [tf.cast(v, tf.float32)], [x]),
        "shape": loop(lambda v: [tf.concat([v, v], 0)], [x]),
        "count": loop(lambda v: [v, v], [x]),
        "not callable": loop(None, [x]),
    }
    return errors_of(tf, programs)


@agrees
def test_eager_fold_leaves_its_initializer_to_the_function(tf):
    return tf.foldl(lambda product, x: product * x, tf.constant([1.0, 2.0, 3.0]), 1)


@agrees
def test_tensor_array_errors(tf):
    def array(**options):
        return tf.TensorArray(tf.float32, 2, **options)

    def read_twice():
        written = array().write(0, 1.0)
        return written.read(0) + written.read(0)

    programs = {
        "read twice": read_twice,
        "write beyond": lambda: array().write(2, 1.0).stack(),
        "write before": lambda: array().write(-1, 1.0).stack(),
        "read beyond": lambda: array().write(0, 1.0).read(2),
        "dtype": lambda: array().write(0, tf.constant(1)).stack(),
        "shape": lambda: array().write(0, [1.0]).write(1, [1.0, 2.0]).stack(),
        "mixed": lambda: array(infer_shape=False).write(0, [1.0]).write(1, [1.0, 2.0]).stack(),
        "scatter": lambda: array().scatter([3], [1.0]).stack(),
        "no size": lambda: tf.TensorArray(tf.float32),
    }
    return errors_of(tf, programs)


@agrees
def test_tensor_array_shapes_survive_branches_and_loops(tf):
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def program(n):
        fixed, growing = tf.TensorArray(tf.float32, 3), tf.TensorArray(tf.float32, 0, True)
        for i in tf.range(n):
            fixed = fixed.write(i, tf.ones([2]))
            if i > 0:
                growing = growing.write(growing.size(), tf.ones([4]))
        stacked = fixed.stack(), growing.stack()
        return stacked, [str(tensor.shape) for tensor in stacked]

    return program(0), program(3)


@agrees
def test_eager_tensor_array_changes_in_place(tf):
    array = tf.TensorArray(tf.int32, 2)
    array.write(1, 5).mark_used()
    spec = tf.TensorArraySpec.from_value(array)
    return array.stack(), array.size(), str(array.element_shape), spec.is_compatible_with(array)


@agrees
def test_optional(tf):
    optional = tf.experimental.Optional

    def program(flag):
        value = tf.cond(
            flag,
            lambda: optional.from_value({"a": tf.constant([1, 2])}),
            lambda: optional.empty({"a": tf.TensorSpec([2], tf.int32)}),
        )
        return value.has_value(), value.get_value()

    function = traced(tf, program)
    return function(tf.constant(True)), failure(function, tf.constant(False))


@agrees
def test_gradient_override(tf):
    name = f"Doubled{len(_REGISTERED)}"
    _REGISTERED.append(tf.RegisterGradient(name)(lambda op, grad: grad * 2))

    @tf.function
    def slope(x):
        with x.graph.gradient_override_map({"Identity": name}):
            y = tf.identity(x)
        return tf.gradients(y, x)

    return slope(tf.constant(1.0))


_REGISTERED = []


def test_jit_compile_reaches_bodies():
    @tb.function(jit_compile=True)
    def program(x):
        for i in tb.range(3):
            x = x * 2 if i > 0 else x + 1
        return x

    def callees(graph):
        for node in graph.nodes:
            for callee in node.callees():
                yield callee
                yield from callees(callee.graph)

    found = list(callees(program.get_concrete_function(tb.ones([])).graph))
    assert len(found) == 4 and all(callee.compile_at_once for callee in found)
    assert float(program(tb.ones([]))) == 8


def test_shape_that_inference_cannot_prove_is_checked_as_the_loop_runs():
    @tb.function
    def program(n):
        return tb.while_loop(lambda x: x[0] < 1, lambda x: [tb.ones([n])], [tb.zeros([2])])[0]

    assert program(tb.constant(2)).shape == [2]
    with pytest.raises(tb.errors.InvalidArgumentError):
        program(tb.constant(3))


def test_small_branches_are_compiled_into_the_code_around_them(monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    step = tb.function(lambda n: n // 2 if n % 2 == 0 and n > 0 else 3 * n + 1)
    assert [int(step(tb.constant(n))) for n in (4, 5, -2)] == [2, 16, -5]
    assert "interpreted" not in step.explain(tb.constant(1))


def test_branch_that_could_fail_runs_only_when_chosen(jit):
    divide = tb.function(lambda n: 12 // n if n != 0 else 0)
    assert [int(divide(tb.constant(n))) for n in (0, 4)] == [0, 3]


def test_interrupt_ends_a_loop(jit):
    @tb.function
    def count(n):
        i = n * 0
        while i != n:
            i = (i + 1) % 1000
        return i

    assert int(count(tb.constant(3))) == 3
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            count(tb.constant(-1))
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)
    assert int(count(tb.constant(3))) == 3
