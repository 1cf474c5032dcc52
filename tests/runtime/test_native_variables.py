"""Updates in place must never show: not to earlier reads, other threads or failed steps."""

import threading

import numpy as np
import pytest

import tensorbrook as tf

pytestmark = pytest.mark.usefixtures("jit")


def test_earlier_reads_keep_their_value():
    variable = tf.Variable(np.zeros((2, 3), np.float32))
    step = tf.function(lambda: variable.assign_add(tf.ones([2, 3]), read_value=False))
    readers = [variable.read_value, lambda: variable[0], lambda: np.asarray(variable)]
    for number, read in enumerate(readers):
        held = read()
        step()
        assert (np.asarray(held) == number).all()


def test_a_variable_does_not_write_to_the_tensor_it_was_given():
    first = tf.constant([1.0, 2.0])
    a, b = tf.Variable(first), tf.Variable(first)
    tf.function(lambda: a.assign(a * 2))()
    assert (first.numpy().tolist(), b.numpy().tolist()) == ([1, 2], [1, 2])


def test_results_survive_later_calls():
    variable = tf.Variable([1.0, 2.0])

    @tf.function
    def step(x):
        before = variable.read_value()
        return before, variable.assign(before * 2).read_value(), tf.tanh(x) * 0 + x

    results = [step(tf.constant([float(number)])) for number in range(2)]
    values = [[tensor.numpy().tolist() for tensor in result] for result in results]
    assert values == [[[1, 2], [2, 4], [0]], [[2, 4], [4, 8], [1]]]


def test_variables_that_swap_or_transpose():
    a, b = tf.Variable([[1.0, 2.0], [3.0, 4.0]]), tf.Variable(tf.zeros([2, 2]))

    @tf.function
    def step():
        old_a, old_b = a.read_value(), b.read_value()
        a.assign(old_b + 1)
        b.assign(tf.transpose(old_a) + 1)

    step()
    step()
    assert (a.numpy().tolist(), b.numpy().tolist()) == ([[3, 5], [4, 6]], [[2, 2], [2, 2]])


def test_one_variable_passed_twice_to_a_concrete_function():
    @tf.function
    def step(a, b):
        a.assign_add([1.0])
        return b * 10

    a, b = tf.Variable([1.0]), tf.Variable([5.0])
    concrete = step.get_concrete_function(a, b)
    assert [float(concrete(*pair)) for pair in [(a, b), (a, a), (a, b)]] == [50, 30, 50]


@pytest.mark.parametrize(
    ("op", "bad", "message"),
    [
        (lambda i: tf.gather(tf.ones(4), i), 7, "7"),
        (lambda i: tf.gather(tf.ones(4), i), -1, "-1"),
        (lambda i: tf.scatter_nd(i[:, None], [1.0], [4])[:1], 2**30, str(2**30)),
        (lambda i: tf.cast(6 // i, tf.float32), 0, "zero"),
        (lambda i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, tf.ones([1, 3])), 3, "3"),
    ],
)
def test_a_failed_step_names_the_line_and_leaves_later_variables_alone(op, bad, message):
    before, after = tf.Variable([0.0]), tf.Variable(tf.zeros(1000))

    @tf.function
    def step(index):
        before.assign_add([1.0])
        after.assign_add(op(index) + tf.ones(1000))

    with pytest.raises(tf.errors.InvalidArgumentError, match=message) as caught:
        step(tf.constant([bad]))
    assert f'"{__file__}", line {op.__code__.co_firstlineno}' in str(caught.value)
    assert float(before[0]) == 1
    assert not after.numpy().any()
    step(tf.constant([1]))
    assert float(before[0]) == 2


def test_a_scatter_into_a_variable():
    table = tf.Variable(tf.ones([5, 3]))
    step = tf.function(lambda ids: table.scatter_sub(tf.IndexedSlices(tf.gather(table, ids), ids)))
    step(tf.constant([1, 3, 1]))
    assert table.numpy()[:, 0].tolist() == [1, -1, 1, 0, 1]


def test_threads_keep_every_update_and_never_see_half_of_one():
    variables = [tf.Variable(tf.zeros(200_000)) for _ in range(2)]
    torn = []

    def work(order):
        step = tf.function(
            lambda: [v.assign_add(tf.ones(200_000), read_value=False) for v in order]
        )
        for _ in range(50):
            step()
            torn.append(np.ptp(order[0].numpy()))

    threads = [threading.Thread(target=work, args=[variables[::s]]) for s in (1, -1, 1, -1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert torn == [0] * 200
    assert [float(variable[0]) for variable in variables] == [200, 200]


def test_an_absurd_size_is_refused():
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.function(lambda x: x[:, None] * x[None])(tf.ones(2**22))


def test_an_unshared_variable_stays_where_it_is(jit):
    variable = tf.Variable(tf.zeros(100_000))
    step = tf.function(lambda: variable.assign_add(tf.ones(100_000), read_value=False))
    addresses = []
    for _ in range(3):
        step()
        addresses.append(np.asarray(variable).ctypes.data)
    assert addresses[1] == addresses[2]


def test_a_false_static_shape_never_reaches_native_code():
    @tf.function
    def function(x):
        short = tf.numpy_function(lambda x: x[:2], [x], tf.float32)
        short.set_shape([100_000])
        return tf.reduce_sum(short * 2)

    assert float(function(tf.ones(100_000))) == 4


def test_a_step_gives_a_variable_its_first_value():
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2])
    start = tf.function(lambda x: tf.raw_ops.AssignVariableOp(resource=handle, value=x * 2))
    start(tf.ones(2))
    assert tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32).numpy().tolist() == [2, 2]


def test_writes_and_reads_between_steps_are_seen():
    a, b = tf.Variable([0.0]), tf.Variable([0.0])
    step = tf.function(lambda: [v.assign_add([1.0], read_value=False) for v in (a, b)])
    other = tf.function(lambda: b.assign(b * 10, read_value=False))
    for action in [step, step, lambda: a.assign([5.0]), step, other, step, step]:
        action()
    assert (float(a[0]), float(b[0])) == (8, 32)
