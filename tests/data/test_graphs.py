"""Datasets in traced functions and in sessions."""

import numpy as np
import pytest

import tensorbrook
from tests.data.support import contents
from tests.flow.parity import assert_same, plain


def loops(tf, D):
    @tf.function
    def run(dataset, iterator):
        total = tf.constant(0, tf.int64)
        for index, (a, b) in enumerate(dataset.zip((dataset, dataset.skip(1)))):
            if a == 1:
                continue
            total += index * a * b
        for x in iterator:
            total += x
            if x == 3:
                break
        return total, next(iterator)

    iterator = iter(D.range(9))
    return [
        run(D.range(5), iterator),
        run(D.range(2), iter(D.range(3, 6))),
        next(iterator),
        run.experimental_get_tracing_count(),
    ]


def builtins(tf, D):
    @tf.function
    def run(dataset):
        small = filter(lambda x: x < 3, map(lambda x: x - 1, dataset))  # noqa: C417
        flags = dataset.map(lambda x: x > 1)
        pair = next(iter(zip(dataset, flags)))  # noqa: B905
        return (
            len(dataset),
            small.batch(9).get_single_element(),
            any(flags),
            all(flags),
            pair,
        )

    return run(D.range(5))


def made_inside(tf, D):
    @tf.function
    def make(rows, size):
        return (
            D.from_tensor_slices(rows).map(lambda row: row * tf.cast(size, tf.float32)).batch(size)
        )

    return [contents(make(tf.range(5.0), tf.constant(size, tf.int64))) for size in (2, 3)]


def training(tf, D):
    weight = tf.Variable(1.0)

    @tf.function
    def train(dataset):
        for x in dataset:
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum((weight * x - 3 * x) ** 2)
            weight.assign_sub(0.01 * tape.gradient(loss, weight))
        return weight + 0

    return [train(D.from_tensor_slices(tf.range(5.0)).batch(2)) for _ in range(2)]


def effects_of_a_reduce(tf, D):
    count = tf.Variable(0)

    @tf.function
    def run():
        count.assign(5)
        D.range(3).map(lambda _: count.assign_add(1)).reduce(0, lambda state, _: state)
        return count + 0

    return run()


def optionals_and_composites(tf, D):
    spec = tf.RaggedTensorSpec([None, None], tf.int64)

    @tf.function(input_signature=[tf.data.IteratorSpec(spec)])
    def step(iterator):
        optional = iterator.get_next_as_optional()
        return (
            tf.reduce_sum(optional.get_value())
            if optional.has_value()
            else tf.constant(-1, tf.int64)
        )

    iterator = iter(D.range(4).map(tf.range).ragged_batch(3))
    return [step(iterator) for _ in range(3)]


def captured_iterator(tf, D):
    iterator = iter(D.range(1))
    step = tf.function(lambda: iterator.get_next())
    first = step()
    with pytest.raises(tf.errors.OutOfRangeError):
        step()
    return first


def nested_loops(tf, D):
    @tf.function
    def run():
        found = tf.TensorArray(tf.int64, 0, dynamic_size=True)
        for window in D.range(5).window(2):
            for x in window:
                found = found.write(found.size(), x * 2)
        return found.stack()

    return run()


@pytest.mark.parametrize(
    "program",
    [
        loops,
        builtins,
        made_inside,
        training,
        effects_of_a_reduce,
        optionals_and_composites,
        captured_iterator,
        nested_loops,
    ],
)
def test_function(program, real_tf, jit):
    ours, theirs = (plain(program(tf, tf.data.Dataset)) for tf in (tensorbrook, real_tf))
    assert_same(ours, theirs)


def test_next_with_a_default():
    step = tensorbrook.function(lambda iterator: next(iterator, -1))
    iterator = iter(tensorbrook.data.Dataset.range(1))
    assert [int(step(iterator)) for _ in range(2)] == [0, -1]


def drained(v1, session, fetch, feeds=None):
    found = []
    with pytest.raises(v1.errors.OutOfRangeError):
        while True:
            found.append(np.asarray(session.run(fetch, feeds)).tolist())
    return found


def one_shot(v1, session):
    dataset = v1.data.Dataset.range(5).map(lambda x: x * x).shuffle(3, seed=1).batch(2)
    element = dataset.make_one_shot_iterator().get_next()
    with v1.Session() as other:
        return [drained(v1, each, element) for each in (session, other)], element.shape.as_list()


def initializable(v1, session):
    rows, scale = v1.placeholder(v1.float32, [None]), v1.Variable(2.0)
    dataset = v1.data.Dataset.from_tensor_slices(rows).map(lambda x: x * scale)
    iterator = v1.data.make_initializable_iterator(dataset)
    element = iterator.get_next()
    with pytest.raises(v1.errors.FailedPreconditionError):
        session.run(element)
    with pytest.raises(ValueError):
        v1.data.make_one_shot_iterator(dataset)
    session.run(scale.initializer)
    found = []
    for fed in ([1, 2], [3]):
        session.run(iterator.initializer, {rows: fed})
        found.append(drained(v1, session, element))
    return found


def reinitializable(v1, session):
    first, second = (
        v1.data.Dataset.range(2),
        v1.data.Dataset.from_generator(lambda: [7], v1.int64, ()),
    )
    iterator = v1.data.Iterator.from_structure(first.output_types, v1.data.get_output_shapes(first))
    element, found = iterator.get_next(), []
    with pytest.raises(TypeError):
        iterator.make_initializer(v1.data.Dataset.from_tensors(1.0))
    for dataset in (first, second):
        session.run(iterator.make_initializer(dataset))
        found.append(drained(v1, session, element))
    return found


def feedable(v1, session):
    handle = v1.placeholder(v1.string, ())
    element = v1.data.Iterator.from_string_handle(handle, v1.int64, ()).get_next()
    iterators = [v1.data.make_one_shot_iterator(v1.data.Dataset.range(n, 4)) for n in (1, 2)]
    handles = session.run([iterator.string_handle() for iterator in iterators])
    return [drained(v1, session, element, {handle: each}) for each in handles]


@pytest.mark.parametrize("program", [one_shot, initializable, reinitializable, feedable])
def test_session(program, real_tf):
    def run(v1):
        with v1.Graph().as_default(), v1.Session() as session:
            return program(v1, session)

    assert run(tensorbrook.compat.v1) == run(real_tf.compat.v1)
