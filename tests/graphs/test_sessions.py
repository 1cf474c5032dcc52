"""Graphs built by hand, and the sessions that run them."""

import threading

import numpy as np
import pytest

import tensorbrook
from tests.flow.parity import agrees, failure


def counter(tf):
    """A variable as bare ops: its initializer, a step, and a function that makes a read."""
    graph = tf.compat.v1.get_default_graph()
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="count")
    tf.raw_ops.AssignVariableOp(resource=handle, value=0.0)
    start = graph.get_operations()[-1]
    tf.raw_ops.AssignAddVariableOp(resource=handle, value=1.0)
    step = graph.get_operations()[-1]
    return start, step, lambda: tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)


@agrees
def test_names(tf):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 2])
        with tf.name_scope("layer") as scope:
            made = [tf.add(x, x), tf.add(x, x, name="add"), tf.nn.top_k(x, name="best")[1]]
        with tf.name_scope("layer"):
            made += [tf.constant(1), tf.no_op(), tf.group(x)]
        made += [tf.identity(x, name=scope), x, tf.nn.softmax(x), tf.reduce_mean(x)]
        made += [x + 1, 2 * x, x / x, x - x, x[0], tf.concat([x, x], 0), tf.stack([x])]
    assert all(graph.as_graph_element(each.name) is each for each in made)
    return [each.name for each in made]


@agrees
def test_operations(tf):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [1, 2, 2, 1], "x")
        with graph.control_dependencies([x]), graph.device("/job:a"), tf.device("/gpu:1"):
            op = tf.raw_ops.MaxPool(input=x, ksize=[1] * 4, strides=[1] * 4, padding="SAME").op
            with tf.control_dependencies(None):
                free = tf.no_op()
        compared = [x == x, x != op.outputs[0], x in [op.outputs[0]], {x: 1}[x]]
    attrs = [op.get_attr(name) for name in ("ksize", "padding", "explicit_paddings")]
    return [
        repr([*attrs, op.get_attr("T"), op.device, op.node_def.op, op.op_def.name]),
        len(free.control_inputs),
        repr(compared),
        failure(op.get_attr, "missing"),
        [failure(graph.get_tensor_by_name, name) for name in ("x", "x:1", "y:0", 3)],
        failure(graph.get_operation_by_name, "x:0"),
        failure(tf.Graph().as_graph_element, x),
    ]


@agrees
def test_only_edges_decide_what_runs(tf):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        start, step, read = counter(tf)
        plain = read()
        with tf.control_dependencies([step]):
            after = read()
        unready = failure(session.run, plain)
        start.run()
        (gated,) = tf.tuple([tf.constant(5)], control_inputs=[step])
        branch = tf.cond(tf.constant(True), lambda: after + 0, lambda: plain)
        fetches = [plain, after, plain, tf.group(step, plain), plain, gated, branch]
        return unready, [session.run(each) for each in fetches]


@agrees
def test_a_branch_may_give_an_operation(tf):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        start, step, read = counter(tf)
        wanted = tf.compat.v1.placeholder(tf.bool, [])
        handle = step.inputs[0]

        def add_ten():
            return tf.group(tf.raw_ops.AssignAddVariableOp(resource=handle, value=10.0))

        branch = tf.cond(wanted, add_ten, tf.no_op)
        start.run()
        for each in (True, False, True):
            session.run(branch, {wanted: each})
        return read().eval()


@agrees
def test_assertions_are_operations(tf):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [])
        with tf.control_dependencies([tf.debugging.assert_positive(x), tf.Assert(x < 5, [x])]):
            checked = tf.identity(x)
        return [failure(session.run, y, {x: n}) for y in (checked, -x) for n in (-1, 1, 9)]


@agrees
def test_feeds_and_fetches(tf):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, text = v1.placeholder(tf.float32, [None], "x"), v1.placeholder(tf.string)
        scale = v1.placeholder_with_default(2.0, [])
        offset = tf.constant(1.0)
        product = x * scale
        y = product + offset
        return [
            session.run({"y": y, "both": (x, [scale, y.op])}, {"x:0": [1, 2]}),
            session.run(y, {x: [1], scale: 3, offset: 10}),
            y.eval({product: [7, 8]}),
            session.run(y, {(scale, offset): (0, 4), x: [1]}),
            session.make_callable(y, [x, scale])([2], 2),
            session.run([tf.identity(text), tf.strings.length(text)], {text: "é"}),
            type(session.run(scale)).__name__,
            [failure(session.run, y, feeds) for feeds in ({}, {x: 1}, {x: x}, {"z:0": 1})],
            [failure(session.run, fetch) for fetch in (None, 3, "z:0")],
        ]


@agrees
def test_composite_feeds_and_fetches(tf):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        sparse = v1.sparse_placeholder(tf.float32, [None, 3])
        value = session.run(tf.sparse.from_dense([[0.0, 2, 0], [1, 0, 0]]))
        ragged = tf.ragged.constant([[1], [2, 3]])
        doubled = session.run(ragged * 2)
        return [
            list(value),
            session.run(tf.sparse.to_dense(sparse), {sparse: value}),
            doubled.to_list(),
            session.run(tf.reduce_sum(ragged, 1), {ragged: doubled}),
        ]


@agrees
def test_tensors_marked_as_out_of_bounds(tf):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        one, two = tf.constant(1), tf.constant(2)
        graph.prevent_feeding(one)
        graph.prevent_fetching(two.op)
        return failure(session.run, one, {one: 3}), graph.is_fetchable(two), graph.is_feedable(two)


@agrees
def test_lifetime_of_a_session(tf):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        one = tf.constant(1)
    session = v1.InteractiveSession(graph=graph)
    value, is_default = one.eval(), v1.get_default_session() is session
    session.close()
    with tf.Graph().as_default():
        foreign = failure(tf.add, one, tf.constant(1)), failure(v1.Session().run, [])
    return value, is_default, failure(session.run, one), failure(one.eval), foreign


@agrees
def test_wrap_function(tf):
    def model(x, scale):
        weight = tf.Variable(3.0)
        hidden = tf.multiply(x, weight, name="hidden")
        return {"y": tf.add(hidden, scale, name="y")}

    whole = tf.compat.v1.wrap_function(model, [tf.TensorSpec([None]), 1.0])
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = whole(x)["y"]
    tail = whole.prune("hidden:0", ["y:0"])
    named = whole.prune(whole.inputs[0], {"h": "hidden:0"})
    return y, tape.gradient(y, whole.trainable_variables), tail(x), named(x)


def test_a_session_shares_no_array_with_its_caller(jit):
    tf, v1 = tensorbrook, tensorbrook.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2])
        variable = tf.raw_ops.VariableV2(shape=[2], dtype=tf.float32)
        fed = np.ones(2, np.float32)
        session.run(tf.raw_ops.Assign(ref=variable, value=x), {x: fed})[:] = 5
        fed[:] = 7
        assert session.run(variable).tolist() == [1, 1]


def test_a_fed_constant_may_change_shapes(jit):
    tf = tensorbrook
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        size = tf.constant(3)
        assert session.run(tf.range(size) * 2, {size: 5}).tolist() == [0, 2, 4, 6, 8]


def test_graph_mode_holds_in_new_threads():
    tf, v1 = tensorbrook, tensorbrook.compat.v1
    with pytest.raises(RuntimeError, match="disable_eager_execution"):
        v1.placeholder(tf.float32)
    v1.disable_eager_execution()
    try:
        tf.constant(1)
        v1.reset_default_graph()
        thread = threading.Thread(target=lambda: tf.constant(2, name="two"))
        thread.start()
        thread.join()
        assert [op.name for op in v1.get_default_graph().get_operations()] == ["two"]
        assert v1.Session().run("two:0") == 2
        with tf.Graph().as_default() as other:
            x = v1.placeholder(tf.float32, [2])
        tf.reduce_sum(x * 2, name="sum")
        assert v1.Session(graph=other).run("sum:0", {x: [1, 2]}) == 6
        assert not v1.executing_eagerly_outside_functions()
    finally:
        v1.enable_eager_execution()
        v1.reset_default_graph()
    assert tf.executing_eagerly()
