"""Loops, branches and lists in native code: against the interpreter, and that they stay whole."""

import _thread
import signal
import threading
import tracemalloc

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.compiler import lanes
from tensorbrook._src.core import settings
from tensorbrook._src.core.registry import ops
from tests.compiler.tiers import assert_close, assert_tiers_agree, explain, in_tier, run

STEPS, BATCH, INPUTS, WIDTH = 5, 3, 4, 6


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


SEQUENCE, KERNEL, RECURRENT = normal(STEPS, BATCH, INPUTS), normal(INPUTS, WIDTH), normal(6, 6)
ZEROS = np.zeros((BATCH, WIDTH), np.float32)


def assert_native(function, *arrays):
    """Returns what `explain` says."""
    report = explain(function, *arrays)
    tiers = [line.partition(":")[0] for line in report.splitlines()[1:] if line[0] != " "]
    assert tiers == ["native"], report
    assert_tiers_agree(function, *arrays, tolerance=1e-4)
    return report


def with_gradients(function):
    def differentiated(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            results = function(*inputs)
            loss = tf.add_n([tf.reduce_sum(tf.sin(each)) for each in tf.nest.flatten(results)])
        return results, tape.gradient(loss, inputs, unconnected_gradients="zero")

    return differentiated


def products_in_loops(report):
    return [line for line in report.splitlines() if line.startswith("    product")]


def cell(state, row, kernel, recurrent):
    return tf.tanh(row @ kernel + state @ recurrent)


def with_arrays(x, w, u):
    rows = tf.TensorArray(tf.float32, STEPS).unstack(x)

    def step(t, state, outputs):
        state = cell(state, rows.read(t), w, u)
        return t + 1, state, outputs.write(t, state)

    start = 0, ZEROS, tf.TensorArray(tf.float32, STEPS)
    return tf.while_loop(lambda t, *_: t < STEPS, step, start)[2].stack()


def with_autograph(x, w, u):
    @tf.function
    def converted():
        state, outputs = tf.constant(ZEROS), tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for t in tf.range(tf.shape(x)[0]):
            state = cell(state, x[t], w, u)
            outputs = outputs.write(t, state)
        return outputs.stack()

    return converted()


def batch_major_backwards(x, w, u):
    x = tf.transpose(x, [1, 0, 2])

    def step(t, state):
        return t - 1, cell(state, x[:, t, :], w, u)

    return tf.while_loop(lambda t, _: t >= -STEPS, step, (-1, ZEROS))[1]


def with_joined_operand(x, w, u):
    def step(state, row):
        return tf.tanh(tf.concat([row, state], 1) @ tf.concat([w, u], 0))

    return tf.scan(step, x, ZEROS)


def with_sliced_weights(x, w, u):
    def step(state, row):
        mixed = tf.concat([state @ u[:, :2], tf.sigmoid(state @ u[:, 2:])], 1)
        return tf.tanh(mixed + row @ w)

    return tf.scan(step, x, ZEROS, reverse=True)


def with_mask(x, w, u):
    def step(state, row):
        return tf.where(row[:, :1] > 0, cell(state, row, w, u), state)

    return tf.foldl(step, x, ZEROS)


@pytest.mark.parametrize(
    ("network", "recurrent_products"),
    [
        (with_arrays, 1),
        (with_autograph, 1),
        (batch_major_backwards, 1),
        (with_joined_operand, 1),
        (with_sliced_weights, 2),
        (with_mask, 1),
    ],
)
def test_only_recurrent_products_stay_in_a_training_loop(network, recurrent_products):
    report = assert_native(with_gradients(network), SEQUENCE, KERNEL, RECURRENT)
    assert len(products_in_loops(report)) == 2 * recurrent_products, report


def test_a_map_of_products_is_no_loop():
    def mapped(x, w):
        return tf.map_fn(lambda row: tf.nn.relu(row @ w), x)

    assert "repeat" not in assert_native(mapped, SEQUENCE, KERNEL)


@pytest.mark.slow
def test_a_gradient_that_tensorflow_saved_is_native(real_tf, tmp_path):
    def gradients(x):
        weights = real_tf.constant(KERNEL), real_tf.constant(RECURRENT)
        with real_tf.GradientTape() as tape:
            tape.watch(weights)
            start = real_tf.zeros([real_tf.shape(x)[1], WIDTH])
            states = real_tf.scan(
                lambda state, row: real_tf.tanh(row @ weights[0] + state @ weights[1]), x, start
            )
        return tape.gradient(states, weights)

    module, signature = real_tf.Module(), [real_tf.TensorSpec([None, None, INPUTS])]
    module.gradients = real_tf.function(gradients, signature, autograph=False)
    real_tf.saved_model.save(module, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert len(products_in_loops(assert_native(lambda x: loaded.gradients(x), SEQUENCE))) == 2
    expected = [each.numpy() for each in module.gradients(SEQUENCE)]
    assert_close(run("always", lambda x: loaded.gradients(x), SEQUENCE), expected, 1e-4)


def test_a_second_derivative():
    def first(x, w, u):
        return with_gradients(with_arrays)(x, w, u)[1]

    assert_native(with_gradients(first), SEQUENCE, KERNEL, RECURRENT * 0.3)


def nested(x, u):
    def inner(state, row):
        return tf.foldl(lambda s, item: tf.tanh(s @ u) * tf.reduce_sum(item), row, state)

    return tf.scan(inner, x, ZEROS + 1)


def branching(x, u):
    def step(state, row):
        return tf.cond(row[0, 0] > 0, lambda: tf.tanh(state @ u), lambda: state * row[1, 1])

    return tf.scan(step, x, ZEROS + 1)


def switching(x, u):
    def step(t, state):
        branches = [lambda: state @ u, lambda: tf.sin(state), lambda: state + x[t, 0, 0]]
        return t + 1, tf.switch_case(t - 1, branches)

    return tf.while_loop(lambda t, _: t < STEPS, step, (0, ZEROS + 1))[1]


def reading_back(x, u):
    def step(t, items):
        return t + 1, items.write(t, tf.tanh(items.read(t - 1) @ u) + items.read(t // 2))

    items = tf.TensorArray(tf.float32, STEPS, clear_after_read=False).write(0, ZEROS + x[0, 0, 0])
    return tf.while_loop(lambda t, _: t < STEPS, step, (1, items))[1].stack()


def stopping_early(x, u):
    def step(t, state):
        return t + 1, tf.tanh(state @ u) + x[t, :, :1]

    def goes_on(t, state):
        return x[t, 0, 0] != x[3, 0, 0]

    return tf.while_loop(goes_on, step, (0, ZEROS + 1), maximum_iterations=STEPS)[1]


def windows(x, u):
    def step(t, total):
        return t + 1, total * u[0, 0] + tf.slice(x, [t, 1, t], [2, 2, 1])

    return tf.while_loop(lambda t, _: t < STEPS - 1, step, (0, tf.zeros([2, 2, 1])))[1]


def batches(x, u):
    def step(t, total):
        return t + 1, total * u[0, 0] + tf.reduce_sum(x[2 * t : 2 * t + 2], axis=0)

    return tf.while_loop(lambda t, _: t < 2, step, (0, x[0]))[1]


def uneven_counters(x, u):
    def step(t, stride, total):
        row = x[tf.gather([4, 0, 2, 3, 1, 1, 0], t % 7)]
        return t + stride, stride % 3 + 1, total * u[0, 0] + row

    return tf.while_loop(lambda t, *_: t < 40, step, (0, 1, x[0]))[2]


def scattering(x, u):
    def step(t, table):
        return t + 1, tf.tensor_scatter_nd_update(table, [[2 * t]], [table[t] * u[0, 0]])

    return tf.while_loop(lambda t, _: t < 3, step, (0, x))[1]


def swapping(x, u):
    def step(t, a, b):
        return t + 1, b, a + b * u[0, 0]

    return tf.while_loop(lambda t, *_: t < 7, step, (0, x, x * 2))[1:]


@pytest.mark.parametrize(
    "program",
    [
        nested,
        branching,
        switching,
        reading_back,
        stopping_early,
        windows,
        batches,
        uneven_counters,
        scattering,
        swapping,
    ],
)
def test_a_program_and_its_gradient_are_one_native_segment(program):
    assert_native(with_gradients(program), SEQUENCE, RECURRENT)


@pytest.mark.parametrize("start", [1, 6, 27])
def test_the_number_of_steps_may_depend_on_data(start):
    def collatz(n):
        def step(n, count):
            return tf.where(n % 2 == 0, n // 2, 3 * n + 1), count + 1

        return tf.while_loop(lambda n, _: n != 1, step, (n, 0))

    assert_native(collatz, np.int32(start))


def test_a_loop_that_takes_no_step_does_nothing_that_can_fail():
    def never(table, index):
        def step(t, total):
            return t + 1, total + table[index] + tf.cast(1 // (index - 9), tf.float32)

        return tf.while_loop(lambda t, _: t > index, step, (0, 0.0))

    assert_native(never, normal(3), np.int32(9))


def test_rows_of_a_large_list_are_written_in_place():
    def program(x):
        def step(t, items):
            return t + 1, items.write(t, items.read(t - 1) * 0.5 + items.read(t // 3))

        items = tf.TensorArray(tf.float32, 50, clear_after_read=False).write(0, x)
        return tf.while_loop(lambda t, _: t < 50, step, (1, items))[1].stack()

    report = assert_native(program, normal(100))
    assert "    loop [5000]" not in report


def test_elements_of_different_shapes_stay_in_a_real_list():
    def program(x):
        def step(t, items):
            return t + 1, items.write(t, x[: t + 1])

        items = tf.TensorArray(tf.float32, 4, infer_shape=False).write(0, x[:2])
        return tf.while_loop(lambda t, _: t < 4, step, (1, items))[1].concat()

    assert "repeat" not in explain(program, SEQUENCE)
    assert_tiers_agree(with_gradients(program), SEQUENCE)


def test_explain_says_why_a_loop_is_interpreted():
    def program(x):
        return tf.while_loop(lambda x: x[0] < 9, lambda x: [tf.sort(x) + 1], [x])

    assert "While (it holds TopKV2" in explain(program, normal(3))


def test_random_numbers_in_a_loop_follow_the_same_stream():
    def noisy(x):
        return tf.scan(lambda s, row: s + tf.nn.dropout(row, 0.5, seed=3), x)

    results = []
    for mode in ("off", "always"):
        tf.random.set_seed(1)
        with in_tier(mode):
            function = tf.function(noisy)
            results.append([function(SEQUENCE).numpy() for _ in range(2)])
    tf.random.set_seed(None)
    assert_close(*results, 1e-6)
    assert "repeat" in explain(noisy, SEQUENCE)


def without_rows(x, w, u):
    return tf.while_loop(lambda t, _: t < 4, lambda t, s: (t + 1, tf.tanh(s @ u)), (0, x[0] @ w))[1]


@pytest.mark.parametrize("network", [with_arrays, with_mask, without_rows])
def test_a_function_called_under_a_tape_has_native_loops(network, monkeypatch):
    inputs = list(map(tf.constant, (SEQUENCE, KERNEL, RECURRENT)))
    expected = run("off", with_gradients(network), *inputs)
    monkeypatch.setattr(ops.StatelessWhile, "kernel", lambda values: pytest.fail("interpreted"))
    with in_tier("always"):
        got = with_gradients(tf.function(network))(*inputs)
    assert_close([np.asarray(t) for t in tf.nest.flatten(got)], expected, 1e-4)


@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_is_compiled_for_a_length_that_is_known_when_it_starts(count, monkeypatch):
    def program(x, w, u, count):
        def step(t, state, outputs):
            state = cell(state, x[t], w, u)
            return t + 1, state, outputs.write(t, state)

        start = 0, ZEROS, tf.TensorArray(tf.float32, count, element_shape=ZEROS.shape)
        return tf.while_loop(lambda t, *_: t < count, step, start)[2].stack()

    def trained(x, w, u, count):
        return with_gradients(lambda *inputs: program(*inputs, count))(x, w, u)

    arrays = SEQUENCE, KERNEL, RECURRENT, np.int32(count)
    expected = run("off", trained, *arrays)
    monkeypatch.setattr(ops.StatelessWhile, "kernel", lambda values: pytest.fail("interpreted"))
    assert_close(run("always", trained, *arrays), expected, 1e-4)


def test_a_loop_that_waits_for_another_thread_sees_its_flag():
    stop = tf.Variable(False)
    threading.Timer(0.2, stop.assign, [True]).start()
    (steps,) = run("always", lambda: tf.while_loop(lambda i: ~stop, lambda i: [i + 1], [0]))
    assert steps >= 0 and stop


def test_a_forward_function_does_not_copy_a_growing_list_for_every_step():
    def forward(x):
        def step(t, items):
            return t + 1, items.write(t, x * tf.cast(t, tf.float32))

        items = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        return tf.while_loop(lambda t, _: t < 200, step, (0, items))[1].stack()

    x = tf.constant(normal(300))
    with in_tier("always"):
        function = with_gradients(tf.function(forward))
        function(x)
        tracemalloc.start()
        function(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20 * 200 * 300 * 4


@pytest.mark.parametrize(("batch", "threads"), [(8, 2), (13, 3)])
@pytest.mark.parametrize("gated", [False, True])
def test_the_batch_is_divided_among_threads(batch, threads, gated, monkeypatch, guard_zones):
    def network(x, w, u):
        def step(state, row):
            mixed = row @ w + state @ u
            if not gated:
                return tf.tanh(tf.add_n(tf.split(mixed, 2, axis=1)))
            gate, new = tf.sigmoid(mixed[:, :WIDTH]), tf.nn.softmax(mixed[:, WIDTH:])
            return tf.where(row[:, :1] > -1, gate * state + new, state)

        return tf.scan(step, x, tf.ones([batch, WIDTH]))

    monkeypatch.setattr(lanes, "_LEAST_WORK", 0)
    monkeypatch.setattr(settings, "thread_count", threads)
    arrays = normal(STEPS, batch, INPUTS), normal(INPUTS, 2 * WIDTH), normal(WIDTH, 2 * WIDTH)
    assert assert_native(with_gradients(network), *arrays).count(f"{threads} lanes") == 2


def test_rows_that_wait_for_each_other_are_not_divided(monkeypatch):
    def network(x):
        return tf.scan(lambda state, row: row + state - tf.reduce_mean(state, axis=0), x)

    monkeypatch.setattr(lanes, "_LEAST_WORK", 0)
    monkeypatch.setattr(settings, "thread_count", 2)
    assert "lanes" not in assert_native(network, normal(STEPS, 8, 8))


def test_an_old_graph_with_mutable_arrays_is_native():
    def program(x):
        handle, flow = tf.raw_ops.TensorArrayV3(size=STEPS, dtype=tf.float32)

        def step(t, flow):
            return t + 1, tf.raw_ops.TensorArrayWriteV3(
                handle=handle, index=t, value=x[t] * 2, flow_in=flow
            )

        flow = tf.while_loop(lambda t, _: t < STEPS, step, (0, flow))[1]
        return tf.raw_ops.TensorArrayGatherV3(
            handle=handle, indices=[3, 1], flow_in=flow, dtype=tf.float32
        )

    assert_native(program, SEQUENCE)


def test_a_mutable_array_shows_a_write_through_an_older_flow():
    def program(x):
        handle, flow = tf.raw_ops.TensorArrayV3(size=1, dtype=tf.float32, element_shape=[2])
        tf.raw_ops.TensorArrayWriteV3(handle=handle, index=0, value=x, flow_in=flow)
        return tf.raw_ops.TensorArrayReadV3(handle=handle, index=0, flow_in=flow, dtype=tf.float32)

    assert_tiers_agree(program, normal(2))


def counting(first, second, divisor):
    def step(t):
        first.assign_add(12 // (divisor - t))
        tf.cond(t % 2 == 0, lambda: second.assign(second * 2 + first), lambda: second.value())
        return [t + 1]

    tf.while_loop(lambda t: t < 4, step, [0])
    return first + second


@pytest.mark.parametrize("aliased", [False, True])
@pytest.mark.parametrize("divisor", [7, 2])
def test_variables_and_errors_agree(aliased, divisor):
    outcomes = []
    for mode in ("off", "always"):
        first = tf.Variable(1)
        second = first if aliased else tf.Variable(5)
        with in_tier(mode):
            function = tf.function(counting, autograph=False)
            try:
                result = int(function(first, second, tf.constant(divisor)))
            except tf.errors.InvalidArgumentError as error:
                result = error.message
        outcomes.append((result, int(first), int(second)))
    assert outcomes[0] == outcomes[1]
    assert isinstance(result, str) == (divisor == 2)
    assert "interpreted" not in function.explain(first, second, tf.constant(divisor))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda items, x, i: items.read(i), "Cannot read element 5 of a list of 5"),
        (lambda items, x, i: items.write(i, x[0]).read(0), "Cannot set element 5 of a list of 5"),
        (lambda items, x, i: x[-i - 1], "index -6 is out of bounds for a dimension of size 5"),
        (lambda items, x, i: tf.slice(x, [i, 0, 0], [1, 3, 4])[0], "size 1 from position 5"),
    ],
)
def test_a_bad_index_names_its_value_and_line(use, message, jit):
    @tf.function(autograph=False)
    def program(x, count):
        items = tf.TensorArray(tf.float32, STEPS).unstack(x)

        def step(i, total):
            return i + 1, total + use(items, x, i)

        return tf.while_loop(lambda i, _: i < count, step, (0, x[0]))

    program(SEQUENCE, tf.constant(STEPS))
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{message}.*test_loops.py"):
        program(SEQUENCE, tf.constant(STEPS + 1))


@pytest.mark.parametrize(
    "pick",
    [
        lambda x, i, j: x[i, j],
        lambda x, i, j: x[..., None, j],
        lambda x, i, j: x[1:, i, ::-2],
        lambda x, i, j: tf.slice(x, [i, 0, -j], [3, 2, 2]),
        lambda x, i, j: tf.tensor_scatter_nd_add(x, [[i]], x[:1]),
        lambda x, i, j: tf.raw_ops.TensorStridedSliceUpdate(
            input=x, begin=[0, j], end=[2, 0], strides=[1, 1], value=x[0, 0], shrink_axis_mask=2
        ),
    ],
)
def test_slices_at_run_time_offsets(pick):
    def program(x, i, j):
        return with_gradients(lambda x: pick(x, i, j))(x)

    assert_native(program, SEQUENCE, np.int32(1), np.int32(-2))


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda s: tf.debugging.assert_less(s, 20.0, message="too large"), "too large"),
        (lambda s: tf.debugging.check_numerics(tf.sqrt(20 - s), "root"), "root : Tensor had NaN"),
    ],
)
def test_an_assertion_in_a_loop_stops_it_at_its_step(check, message, jit):
    total = tf.Variable(0.0)

    @tf.function(autograph=False)
    def program(x):
        def step(t):
            check(total.assign_add(x[t]))
            return [t + 1]

        return tf.while_loop(lambda t: t < 5, step, [0])

    x = tf.fill([5], 3.0)
    assert ("interpreted" in program.explain(x)) == (jit == "off")
    program(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        program(x)
    assert float(total) == 21


def test_an_assertion_comes_before_the_loop_that_it_guards(jit):
    @tf.function
    def program(step):
        tf.debugging.assert_positive(step, message="no progress")
        return tf.while_loop(lambda i: i < 5, lambda i: [tf.maximum(i + step, 0)], [0])

    with pytest.raises(tf.errors.InvalidArgumentError, match="no progress"):
        program(tf.constant(-1))


def endless(total):
    return tf.while_loop(lambda go: go, lambda go: [total.assign_add(1.0) > 0], [True])


def test_an_endless_loop_can_be_interrupted():
    total = tf.Variable(1.0)
    with in_tier("always"):
        function = tf.function(endless)
        assert "interpreted" not in function.explain(total)
        threading.Timer(0.3, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            function(total)
    assert float(total.assign(2.0)) == 2


def test_a_loop_goes_on_after_its_pauses():
    def count(limit):
        return tf.while_loop(lambda i, _: i < limit, lambda i, s: (i + 1, s ^ i), (0, 0))

    steps = 1_000_001
    assert run("always", count, np.int32(steps)) == [steps, steps - 1]


def test_a_signal_handler_may_change_a_variable_of_a_running_loop():
    total = tf.Variable(1.0)
    before = signal.signal(signal.SIGINT, lambda *_: total.assign(-5.0))
    try:
        with in_tier("always"):
            function = tf.function(endless)
            function.explain(total)
            threading.Timer(0.3, _thread.interrupt_main).start()
            function(total)
    finally:
        signal.signal(signal.SIGINT, before)
    assert float(total) == -4
