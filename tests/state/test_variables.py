import copy
import pickle
import threading

import numpy as np
import pytest

import tensorbrook as tf
from tests.state.comparing import assert_same_error, assert_same_result, collector, each

PROGRAMS, program = collector()


@program
def reads_are_snapshots(tf):
    v = tf.Variable([1.0, 2.0])
    before, row, array = v.read_value(), v[:1], v.numpy()
    v.scatter_nd_add([[0]], [5.0])
    v[1].assign(7.0)
    return before, row, array, v


@program
def unknown_shape(tf):
    v = tf.Variable([1.0], shape=tf.TensorShape(None))
    v.assign([[1.0, 2.0]])
    v.assign_add([[1.0, 1.0]])
    return v, v.shape, v.sparse_read([0]), tf.function(lambda: v[0, 1])()


@program
def options(tf):
    synchronization, aggregation = tf.VariableSynchronization.ON_READ, tf.VariableAggregation.SUM
    v = tf.Variable(1, synchronization=synchronization, aggregation=aggregation, constraint=abs)
    return v.trainable, v.synchronization.name, v.aggregation.name, v.constraint, v.device


@program
def text(tf):
    v = tf.Variable([[1], [2]], name="w")
    traced = []
    tf.function(lambda: traced.append(repr(v)))()
    return repr(v), f"{v}", repr(tf.Variable("a")), repr(tf.Variable(1.5)), traced


@program
def copies(tf):
    v = tf.Variable([1.0], name="w", trainable=False)
    others = copy.deepcopy(v), pickle.loads(pickle.dumps(v))
    v.assign([2.0])
    return others, [(each.name, each.trainable) for each in others], copy.copy(v) is v


@program
def names(tf):
    with tf.name_scope("a") as outer, tf.name_scope("b"):
        found = [outer, tf.get_current_name_scope(), tf.Variable(1, name="v").name]
        with tf.name_scope(outer):
            found.append(tf.Variable(1).name)

    @tf.function
    def traced():
        for _ in range(2):
            with tf.name_scope("c") as scope:
                found.append(scope)

    with tf.name_scope("outside"):
        traced()
    return found, tf.get_current_name_scope()


@program
def creator_scopes(tf):
    seen = []

    def renaming(suffix):
        def creator(next_creator, **arguments):
            seen.append((suffix, arguments["initial_value"], arguments["trainable"]))
            return next_creator(**arguments | {"name": arguments["name"] + suffix})

        return creator

    with tf.variable_creator_scope(renaming("1")), tf.variable_creator_scope(renaming("2")):
        name = tf.Variable(3, name="v").name
    with tf.variable_creator_scope(lambda next_creator, **arguments: "anything"):
        return seen, name, tf.Variable(1)


@program
def created_on_first_call(tf):
    made = []

    @tf.function(autograph=False)
    def step(x):
        if not made:
            made.extend([tf.Variable(2 * x), tf.Variable(lambda: tf.ones_like(x))])
        return made[0].assign_add(made[1])

    return [step(tf.constant([1.0, 2.0])) for _ in range(2)]


@program
def counting(tf):
    v = tf.Variable(0)
    counts = [v.count_up_to(2), v.count_up_to(2)]
    with pytest.raises(tf.errors.OutOfRangeError):
        v.count_up_to(2)
    return counts, v


@program
def python_protocols(tf):
    v = tf.Variable([1.0, 2.0])
    return list(v), bool(tf.Variable(0)), int(tf.Variable(2.5)), np.asarray(v), v.is_initialized()


@program
def shared_handles(tf):
    first, second = (
        tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=[], shared_name="shared") for _ in range(2)
    )
    tf.raw_ops.AssignVariableOp(resource=first, value=3)
    return tf.raw_ops.ReadVariableOp(resource=second, dtype=tf.int32)


@each(PROGRAMS)
def test_same_results(program, real_tf):
    assert_same_result(program, real_tf)


@each(
    [
        lambda tf: tf.Variable(),
        lambda tf: tf.Variable(1.5, dtype=tf.int32),
        lambda tf: tf.Variable(tf.constant(1), dtype=tf.float32),
        lambda tf: tf.Variable([1.0], shape=[2]),
        lambda tf: tf.Variable(1.0, constraint=3),
        lambda tf: tf.Variable(1.0, aggregation="x"),
        lambda tf: tf.Variable([1.0]).assign([1.0, 2.0]),
        lambda tf: tf.Variable(1.0).assign(tf.constant(1)),
        lambda tf: tf.Variable(True).assign_add(True),
        lambda tf: tf.Variable([1.0]).assign_add(1.0),
        lambda tf: tf.Variable([1.0], shape=[None]).assign_sub([1.0, 2.0]),
        lambda tf: tf.Variable([1.0], shape=[None]).scatter_nd_add([[0]], [[1.0]]),
        lambda tf: tf.Variable([1.0]).scatter_add([1.0]),
        lambda tf: tf.Variable(1.0).__iadd__(1),
        lambda tf: tf.Variable(1.0).__imul__(1),
        lambda tf: tf.Variable([1.0]).set_shape([2]),
        lambda tf: tf.Variable(1.0).initial_value,
        lambda tf: len(tf.Variable([1.0])),
        lambda tf: iter(tf.Variable(1.0)),
        lambda tf: hash(tf.Variable(1.0)),
        lambda tf: tf.name_scope(None),
        lambda tf: tf.raw_ops.ReadVariableOp(
            resource=tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=[]), dtype=tf.int32
        ),
    ]
)
def test_same_errors(program, real_tf):
    assert_same_error(program, real_tf)


@pytest.mark.parametrize("traced", [False, True])
def test_hand_written_sgd_on_an_embedding(traced, jit):
    table = tf.Variable(np.ones((4, 2), np.float32))

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.gather(table, [2, 0, 2]) ** 2)
        slices = tape.gradient(loss, table)
        assert isinstance(0.1 * slices, tf.IndexedSlices)
        table.assign_sub(0.1 * slices)

    (tf.function(step) if traced else step)()
    np.testing.assert_allclose(table.numpy()[:, 0], [0.8, 1, 0.6, 1], rtol=1e-6)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    "update",
    [
        lambda v, i: v.scatter_add(tf.IndexedSlices([5, 5], i)),
        lambda v, i: v.scatter_update(tf.IndexedSlices([5, 5], i)),
        lambda v, i: v.scatter_div(tf.IndexedSlices([5, 0], i * 0)),
        lambda v, i: v.scatter_nd_sub(i[:, None], [5, 5]),
        lambda v, i: v[i[1]].assign(5),
    ],
)
def test_a_failed_update_writes_nothing(update, traced, jit):
    v = tf.Variable([10, 20])
    with pytest.raises(tf.errors.InvalidArgumentError):
        (tf.function(update) if traced else update)(v, tf.constant([0, 2]))
    assert v.numpy().tolist() == [10, 20]


def test_updates_are_in_place_only_while_nothing_shares_the_value():
    v = tf.Variable(np.zeros((256, 256)))

    def address():
        return np.asarray(v).ctypes.data

    start = address()
    v[3].assign(np.ones(256))
    v.scatter_add(tf.IndexedSlices(np.ones((1, 256)), [3]))
    v.assign_add(np.ones((256, 256)))
    assert address() == start
    held = np.asarray(v)
    v.assign_add(v)
    assert (held[3, 0], v.numpy()[3, 0]) == (3, 6)


def test_updates_from_threads_are_not_lost():
    v = tf.Variable([0, 0])

    def work():
        for _ in range(300):
            v.assign_add([1, 0])
            v.scatter_nd_add([[1]], [1])

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert v.numpy().tolist() == [1200, 1200]


class Tagged(tf.Variable):
    def __init__(self, value, tag):
        super().__init__(value)
        self.tag = tag


def test_a_subclass_keeps_its_attributes_and_bypasses_creators():
    with tf.variable_creator_scope(lambda next_creator, **arguments: None):
        v = Tagged(2.0, "x")
    clone = pickle.loads(pickle.dumps(v))
    assert (type(clone), clone.tag, float(tf.function(lambda w: w * v)(clone))) == (Tagged, "x", 4)


def test_state_goes_out_and_back_as_tensors():
    first, second = tf.Variable([1, 2]), tf.Variable([0, 0])
    second._restore_from_tensors(first._serialize_to_tensors())
    assert second.numpy().tolist() == [1, 2]
