"""What TensorFlow 1 programs do with a graph besides training it."""

import numpy as np
import pytest

import tensorbrook


@pytest.fixture
def both(real_tf):
    return tensorbrook.compat.v1, real_tf.compat.v1


@pytest.mark.parametrize("view", ["scope", "op"])
def test_counts_of_parameters_and_arithmetic(agree, view):
    def program(tf, session):
        x = tf.placeholder(tf.float32, [2, 4, 4, 3])
        x = tf.nn.conv2d(
            x, tf.get_variable("k", [3, 3, 3, 5], initializer=tf.ones_initializer()), 1, "SAME"
        )
        x = tf.nn.max_pool(tf.nn.bias_add(x, tf.Variable(np.ones(5, "float32"))), 2, 2, "SAME")
        tf.reduce_sum(tf.nn.softmax(tf.reduce_mean(x, [1, 2]) @ tf.ones([5, 7])) ** 2)
        builder = tf.profiler.ProfileOptionBuilder
        flops, parameters = (
            tf.profiler.profile(
                session.graph, None, None, cmd, builder(x).with_empty_output().build()
            )
            for cmd, x in [
                (view, builder.float_operation()),
                ("scope", builder.trainable_variables_parameter()),
            ]
        )
        return flops.total_float_ops, parameters.total_parameters

    agree(program)


def test_default_names(agree):
    def program(tf, session):
        x, w = tf.zeros([2, 3]), tf.Variable(tf.truncated_normal([3, 3]))
        dropped = tf.nn.dropout(tf.nn.l2_normalize(x @ w + 1, 1), rate=0.5)
        normalized = tf.nn.batch_normalization(dropped, *tf.nn.moments(x, [0]), 0.0, 1.0, 1e-3)
        loss = tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.ones_like(x), logits=normalized)
        tensors = [x, normalized, loss, 2 * w, w + 1, tf.reduce_mean(loss), tf.reshape(x, [-1])]
        return [each.name for each in (*tensors, w.initial_value, tf.clip_by_value(x, 0, 1))]

    agree(program)


def test_matching_files_is_local(agree, tmp_path):
    (tmp_path / "a").touch()

    def program(tf, session):
        names = tf.train.match_filenames_once(f"{tmp_path}/*")
        session.run(tf.local_variables_initializer())
        return session.run(names), len(tf.global_variables())

    agree(program)


def test_a_gradient_that_waits_for_what_follows_a_loop(agree):
    def program(tf, session):
        weight, mean = tf.Variable(2.0), tf.Variable(0.0)
        _, power = tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x * weight), [0, 1.0])
        with tf.control_dependencies([mean.assign(power)]):
            gradient = tf.gradients(power, weight)
        session.run(tf.global_variables_initializer())
        return session.run(gradient), session.run(mean)

    agree(program)


def test_an_object_checkpoint_is_written_by_the_default_session(agree, tmp_path):
    def program(tf, session):
        weight = tf.Variable(2.0)
        session.run(weight.initializer)
        path = tf.train.Checkpoint(weight=weight).write(f"{tmp_path}/{tf.__name__}")
        return tf.train.load_variable(path, "weight/.ATTRIBUTES/VARIABLE_VALUE")

    agree(program)


def test_device_functions(agree):
    def program(tf, session):
        with tf.device(lambda op: "/device:CPU:0" if op.type == "Const" else "/device:GPU:1"):
            x = tf.constant(1.0)
            y = tf.exp(x)
        return x.device, y.device

    agree(program)


def test_checking_all_numbers(both):
    for tf in both:
        with tf.Graph().as_default(), tf.Session() as session:
            x = tf.placeholder(tf.float32, [])
            tf.log(x, name="culprit") * 2
            check = tf.add_check_numerics_ops()
            session.run(check, {x: 1})
            with pytest.raises(tf.errors.InvalidArgumentError, match="culprit:0"):
                session.run(check, {x: -1})


def test_sessions_of_a_test_case():
    tf, case = tensorbrook.compat.v1, tensorbrook.test.TestCase()
    with case.cached_session() as session:
        assert session.run(tf.constant(1)) == 1
    with tf.Graph().as_default():
        count = tf.Variable(1)
        with case.cached_session():
            count.initializer.run()
            case.assertAllEqual(count + 1, 2)
        assert case.evaluate(count) == 1
        with case.session(), pytest.raises(tf.errors.FailedPreconditionError):
            count.eval()
    case.doCleanups()


def test_composite_values_and_shape_protos(agree):
    def program(tf, session):
        rows = tf.ragged.placeholder(tf.int32, 1, [])
        feeds = {rows: tf.ragged.constant_value([[1], [2, 3]])}
        sparse, slices = rows.to_sparse(), tf.IndexedSlices(rows.values, rows.values)
        shape = tf.TensorShape(tf.TensorShape([2, None]).as_proto())
        wide = tf.ragged.constant_value([[0.1], []]).values
        return wide, sparse.eval(feeds), slices.op is rows.values.op, str(shape)

    agree(program)
