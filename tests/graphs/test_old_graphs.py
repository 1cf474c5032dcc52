"""Graphs that TensorFlow builds in its first style, run by both."""

import numpy as np
import pytest

import tensorbrook
from tests.graphs.support import (
    assert_runs_alike,
    assert_same_results,
    imported,
    old_graph,
    run_all,
)

pytestmark = pytest.mark.usefixtures("jit")
X = np.float32([[1, -2, 3], [0.5, 0.25, -1]])


@pytest.fixture
def tf(real_tf):
    return real_tf


@pytest.fixture
def v1(real_tf):
    return real_tf.compat.v1


def check(tf, graph, runs):
    def name(item):
        return getattr(item, "name", item)

    named = [
        (tf.nest.map_structure(name, fetches), {name(key): x for key, x in feeds.items()})
        for fetches, feeds in runs
    ]
    assert_runs_alike(tf, graph.as_graph_def(), named)


def test_nested_branches_and_their_gradients(tf, v1):
    with old_graph(tf) as graph:
        x, p, q = v1.placeholder("float32", [None, 3]), *(v1.placeholder("bool", []) for _ in "pq")
        y, count = tf.cond(
            p,
            lambda: (tf.cond(q, lambda: x * x, lambda: tf.exp(x)) + 1, tf.constant(1)),
            lambda: (tf.reduce_sum(x, 0, keepdims=True), tf.size(x)),
        )
        chosen = v1.case([(p & q, lambda: 1.0), (q, lambda: 2.0)], default=lambda: x[0, 0])
        fetches = [y, count, chosen, tf.gradients(y, x)]
    assert "Switch" in {op.type for op in graph.get_operations()}
    check(tf, graph, [(fetches, {x: X, p: a, q: b}) for a in (True, False) for b in (True, False)])


def test_a_branch_not_taken_does_nothing(tf, v1):
    with old_graph(tf) as graph:
        p = v1.placeholder_with_default(False, [])
        x = v1.placeholder("float32", [None])
        total = v1.get_variable("total", initializer=0.0)
        y = tf.cond(p, lambda: total.assign_add(tf.gather(x, 5)) + 0, lambda: total + 0)
        start = v1.global_variables_initializer()
    feeds = [{x: [1]}, {x: [1], p: False}, {x: range(6), p: True}, {x: [1]}]
    check(tf, graph, [(start, {}), *((y, each) for each in feeds)])


def test_switch_and_merge_outside_the_usual_pattern(tf, v1):
    with old_graph(tf) as graph:
        p, q = v1.placeholder("bool", []), v1.placeholder("bool", [])
        no, yes = tf.raw_ops.Switch(data=3.0, pred=p)
        both = tf.raw_ops.Switch(data=yes, pred=q)[1]
        merged = tf.raw_ops.Merge(inputs=[both * 2, no + 1])
        neither = tf.raw_ops.Switch(data=yes, pred=q)[0]
        last = tf.raw_ops.Merge(inputs=[-merged[0], neither])
    cases = [{p: a, q: b} for a in (True, False) for b in (True, False)]
    check(tf, graph, [(list(last), feeds) for feeds in cases])
    with pytest.raises(tensorbrook.errors.InvalidArgumentError, match="not taken"):
        run_all(tensorbrook, graph.as_graph_def(), [(yes.name, {p.name: False})])


def test_nested_loops_branches_and_gradients(tf, v1):
    with old_graph(tf) as graph:
        x, n = v1.placeholder("float32", [2, 3]), v1.placeholder("int32", [])

        def step(i, y):
            inner = tf.while_loop(lambda j, z: j < i, lambda j, z: (j + 1, tf.sin(z) + x), (0, y))
            return i + 1, tf.cond(i % 2 > 0, lambda: inner[1] * x, lambda: inner[1] - 1)

        y = tf.cond(n >= 0, lambda: tf.while_loop(lambda i, y: i < n, step, (0, x))[1], lambda: -x)
        fetches = [y, tf.gradients(y, x)]
    check(tf, graph, [(fetches, {x: X, n: steps}) for steps in (-1, 0, 1, 4)])


def test_loop_with_growing_shape_and_a_variable(tf, v1):
    with old_graph(tf) as graph:
        count = v1.get_variable("count", initializer=0)

        def step(rows):
            with tf.control_dependencies([v1.assign_add(count, 2)]):
                return [tf.concat([rows, rows], 0)]

        (rows,) = tf.while_loop(
            lambda rows: tf.size(rows) < 20, step, [tf.ones([1, 2])], [tf.TensorShape([None, 2])]
        )
    check(tf, graph, [(count.initializer, {}), (rows, {}), (count, {})])


def test_tensor_arrays_and_their_gradients(tf, v1):
    with old_graph(tf) as graph:
        x = v1.placeholder("float32", [None, 3])
        scanned = tf.scan(lambda state, row: tf.tanh(state * row + 1), x)
        parts = tf.TensorArray("float32", 2, infer_shape=False).split(scanned, [1, 1])
        joined = parts.concat()
        words = tf.TensorArray("string", 0, dynamic_size=True).unstack(["a", "b"]).write(2, "c")
        fetches = [joined, tf.gradients(joined * x, x), words.stack(), words.size()]
    assert "TensorArrayV3" in {op.type for op in graph.get_operations()}
    check(tf, graph, [(fetches, {x: X})] * 2)


def test_a_tape_differentiates_an_old_loop(tf, v1):
    with old_graph(tf) as graph:
        x = v1.placeholder("float32", [None, 3], "x")
        y = tf.scan(lambda state, row: tf.cond(row[0] > 0, lambda: state * row, lambda: row), x)
        graph_def, gradient = graph.as_graph_def(), tf.gradients(y, x)[0]
        expected = v1.Session().run(gradient, {x: X})
    ours = tensorbrook
    wrapped = ours.compat.v1.wrap_function(lambda: ours.import_graph_def(graph_def, name=""), [])
    function, given = wrapped.prune("x:0", y.name), ours.constant(X)
    with ours.GradientTape(persistent=True) as tape:
        tape.watch(given)
        result = function(given)
    for _ in range(2):
        np.testing.assert_allclose(tape.gradient(result, given), expected, rtol=1e-5)


def test_we_differentiate_imported_branches(tf, v1):
    with old_graph(tf) as graph:
        x, p = v1.placeholder("float32", [None, 3], "x"), v1.placeholder("bool", [], "p")
        w = v1.get_variable("w", initializer=X)
        y = tf.cond(p, lambda: tf.cond(x[0, 0] > 0, lambda: x * x * w, lambda: x), lambda: -x) * x
        graph_def, theirs = graph.as_graph_def(), tf.gradients(y, [x, w])
    ours = imported(tensorbrook, graph_def)
    with ours.as_default():
        y, x, w = (ours.get_tensor_by_name(tensor.name) for tensor in (y, x, w))
        gradients = tensorbrook.gradients(y, [x, w])
    feeds = [{"x:0": sign * X, "p:0": taken} for sign in (1, -1) for taken in (True, False)]

    def results(library, source, fetches):
        runs = [([each.name for each in fetches], given) for given in feeds]
        return run_all(library, source.as_graph_def(), [("w/Assign", {}), *runs])

    for library in (tensorbrook, tf):
        assert_same_results(results(library, ours, gradients), results(tf, graph, theirs))


def test_a_reference_goes_round_a_loop(tf, v1):
    with old_graph(tf) as graph:
        total = v1.get_variable("total", initializer=1.0)

        def step(i, reference):
            with tf.control_dependencies([v1.assign_add(reference, 2.0)]):
                return i + 1, tf.raw_ops.RefIdentity(input=reference)

        result = tf.while_loop(lambda i, reference: i < 3, step, (0, total._ref()))
    assert {"RefMerge", "RefNextIteration", "RefExit"} < {op.type for op in graph.get_operations()}
    check(tf, graph, [(total.initializer, {}), (list(result), {}), (total, {})])


OPTIMIZERS = "GradientDescent Adam Adagrad Adadelta RMSProp Ftrl ProximalAdagrad"


@pytest.mark.parametrize("name", OPTIMIZERS.split())
def test_training_reference_variables(tf, v1, name):
    with old_graph(tf) as graph:
        table = v1.get_variable("table", initializer=X)
        weights = v1.get_variable("weights", initializer=X.T)
        loss = tf.reduce_sum(tf.square(tf.gather(table, [1, 1]) @ weights))
        train = getattr(v1.train, f"{name}Optimizer")(0.01).minimize(loss)
        start = v1.global_variables_initializer()
    assert table.op.type == "VariableV2"
    check(tf, graph, [(start, {}), *[([loss, train], {})] * 3, ([table, weights], {})])


def test_updates_of_reference_variables(tf, v1):
    with old_graph(tf) as graph:
        v, count = v1.get_variable("v", initializer=X), v1.get_variable("count", initializer=0)
        copy = v1.get_variable("copy", initializer=v.initialized_value() * 2)
        rows = [getattr(v1, f"scatter_{k}")(v, [1], X[:1]) for k in ("add", "mul", "min", "update")]
        updates = [*rows, v1.scatter_nd_sub(v, [[0, 1]], [3.0]), v[0, :2].assign([7.0, 8.0])]
        with tf.control_dependencies([v.assign_sub(X)]):
            after = v + 0
        fetches = [*updates, after, copy, *[count.count_up_to(5)] * 2]
        ready, start = v1.is_variable_initialized(v), v1.global_variables_initializer()
    check(tf, graph, [(each, {}) for each in (ready, start, ready, *fetches)])
    with pytest.raises(tensorbrook.errors.FailedPreconditionError, match="uninitialized: v"):
        run_all(tensorbrook, graph.as_graph_def(), [(after.name, {})])


def test_each_session_has_its_own_tables_and_random_streams(tf, v1):
    with old_graph(tf) as graph:
        table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), -1)
        found, noise = table.lookup(tf.constant(["a", "b"])), tf.random.uniform([2], seed=1)
    check(tf, graph, [(table.initializer, {}), ([found, noise], {}), (noise, {})])
    ours = imported(tensorbrook, graph.as_graph_def())
    first, second = (tensorbrook.compat.v1.Session(graph=ours) for _ in range(2))
    first.run(table.initializer.name)
    with pytest.raises(tensorbrook.errors.FailedPreconditionError):
        second.run(found.name)
    np.testing.assert_array_equal(first.run(noise.name), second.run(noise.name))
