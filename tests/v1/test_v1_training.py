"""TensorFlow 1 training scripts give TensorFlow's numbers."""

import numpy as np
import pytest

import tensorbrook

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.normal(size=(6, 4, 4, 2)).astype("float32")
LABELS = np.array([0, 1, 2, 1, 0, 2])
TABLE = RANDOM.normal(size=(5, 3)).astype("float32")

OPTIMIZERS = {
    "descent": lambda train: train.GradientDescentOptimizer(0.1),
    "momentum": lambda train: train.MomentumOptimizer(0.1, 0.9),
    "nesterov": lambda train: train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    "adam": lambda train: train.AdamOptimizer(0.1),
    "adagrad": lambda train: train.AdagradOptimizer(0.1),
    "adadelta": lambda train: train.AdadeltaOptimizer(1.0),
    "rmsprop": lambda train: train.RMSPropOptimizer(0.1, momentum=0.5),
    "centered": lambda train: train.RMSPropOptimizer(0.1, centered=True),
    "ftrl": lambda train: train.FtrlOptimizer(0.1, -0.5, 0.1, 0.01, 0.02, beta=0.1),
    "shrunk": lambda train: train.FtrlOptimizer(0.1, l2_shrinkage_regularization_strength=0.1),
    "proximal": lambda train: train.ProximalGradientDescentOptimizer(0.1, 0.01, 0.02),
    "proximal adagrad": lambda train: train.ProximalAdagradOptimizer(0.1, 0.1, 0.01, 0.02),
    "dual": lambda train: train.AdagradDAOptimizer(0.1, train.get_or_create_global_step()),
}


def trained(tf, session, step, fetches, feeds=None):
    session.run(tf.global_variables_initializer())
    history = []
    for _ in range(3):
        session.run(step, feeds)
        history.append(session.run(fetches, feeds))
    return history, {v.name: session.run(v) for v in tf.global_variables()}


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_optimizers_on_dense_and_sparse_gradients(agree, kind):
    def program(tf, session):
        table, weights = tf.Variable(TABLE, name="table"), tf.Variable(TABLE[:3], name="weights")
        tf.Variable(1.0, name="unused")
        loss = tf.reduce_mean(tf.square(tf.nn.embedding_lookup(table, [3, 0, 3]) @ weights - 1))
        optimizer = OPTIMIZERS[kind](tf.train)
        step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
        slots = {key: optimizer.get_slot(table, key).name for key in optimizer.get_slot_names()}
        own = [variable.name for variable in optimizer.variables()]
        return trained(tf, session, step, loss), slots, own, step.name

    agree(program)


def test_convolutional_classifier(agree, jit):
    def program(tf, session):
        x, y = tf.placeholder(tf.float32, [None, 4, 4, 2]), tf.placeholder(tf.int64, [None])
        keep = tf.placeholder_with_default(1.0, [])
        with tf.variable_scope("net", regularizer=lambda w: 0.01 * tf.nn.l2_loss(w)):
            kernel = tf.Variable(tf.truncated_normal([3, 3, 2, 4], stddev=0.1, seed=1))
            w = tf.get_variable("w", [16, 3], initializer=tf.glorot_uniform_initializer(2))
            b = tf.get_variable("b", [3], initializer=tf.zeros_initializer)
        hidden = tf.nn.relu(tf.nn.conv2d(x, filter=kernel, strides=[1, 1, 1, 1], padding="SAME"))
        hidden = tf.nn.max_pool(hidden, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
        logits = tf.nn.xw_plus_b(tf.nn.dropout(tf.reshape(hidden, [-1, 16]), keep), w, b)
        tf.losses.sparse_softmax_cross_entropy(y, logits)
        loss, counter = tf.losses.get_total_loss(), tf.train.create_global_step()
        optimizer = tf.train.AdamOptimizer(tf.train.exponential_decay(0.05, counter, 2, 0.5))
        grads, variables = zip(*optimizer.compute_gradients(loss), strict=True)
        clipped, _ = tf.clip_by_global_norm(grads, 0.5)
        step = optimizer.apply_gradients(zip(clipped, variables, strict=True), counter)
        accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(logits, dimension=1), y)))
        return trained(tf, session, step, [loss, accuracy], {x: IMAGES, y: LABELS})

    agree(program)


def test_recurrent_network_in_a_loop(agree, jit):
    def program(tf, session):
        x = tf.placeholder(tf.float32, [None, 3])
        w = tf.get_variable("w", initializer=TABLE[:3] / 2)
        states = tf.scan(lambda h, row: tf.tanh(h @ w + row), x, tf.zeros([1, 3]))
        loss = tf.reduce_sum(states**2)
        step = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss)
        return trained(tf, session, step, loss, {x: TABLE})

    agree(program)


def test_moving_averages(agree):
    def program(tf, session):
        w = tf.Variable(TABLE, name="w")
        mean = tf.reduce_mean(tf.constant(TABLE) ** 2, 0, name="mean")
        averages = tf.train.ExponentialMovingAverage(0.9)
        descend = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(w * w))
        session.run(w.initializer)
        update = averages.apply([w, mean])
        session.run(tf.variables_initializer([averages.average(w), averages.average(mean)]))
        for step in (descend, update) * 2:
            session.run(step)
        values = session.run([averages.average(w), averages.average(mean)])
        return values, sorted(averages.variables_to_restore())

    agree(program)


def test_batch_normalization_that_averages_in_a_branch(both):
    tf = both[0]
    with tf.Graph().as_default(), tf.Session() as session:
        x, is_training = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.bool)
        mean, averages = tf.reduce_mean(x, 0), tf.train.ExponentialMovingAverage(0.5)

        def update():
            with tf.control_dependencies([averages.apply([mean])]):
                return tf.identity(mean)

        used = tf.cond(is_training, update, lambda: averages.average(mean))
        session.run(tf.global_variables_initializer())
        found = [session.run(used, {x: TABLE, is_training: side}) for side in (True, True, False)]
    np.testing.assert_allclose(found, np.outer([1, 1, 0.75], TABLE.mean(0)), rtol=1e-5)


def test_cases_in_a_dictionary_and_a_loop_of_one_variable(agree):
    def program(tf, session):
        x = tf.placeholder(tf.int32, [])
        sign = tf.case({x < 0: lambda: x // -x, x > 0: lambda: x // x}, lambda: x, exclusive=True)
        count = tf.while_loop(lambda i: i < x, lambda i: i + 1, [0])
        return [session.run([sign, count], {x: value}) for value in (-2, 0, 3)]

    agree(program)


def test_learning_rates(agree):
    def program(tf, session):
        step, train = tf.placeholder(tf.int64, []), tf.train
        stepped = train.exponential_decay, train.natural_exp_decay, train.inverse_time_decay
        rates = [decay(0.1, step, 4, 0.5, stairs) for decay in stepped for stairs in (False, True)]
        rates += [train.polynomial_decay(0.1, step, 4, 0.01, 2.0, cycle) for cycle in (False, True)]
        rates += [train.cosine_decay_restarts(0.1, step, 4, t, 0.5, 0.1) for t in (1.0, 2.0)]
        rates += [train.cosine_decay(0.1, step, 8, 0.1), train.linear_cosine_decay(0.1, step, 8)]
        rates += [train.noisy_linear_cosine_decay(0.1, step, 8, initial_variance=0.0)]
        rates += [train.piecewise_constant(step, [3, 6], [1.0, 0.5, 0.1])]
        return [session.run(rates, {step: count}) for count in (0, 3, 5, 11)]

    agree(program)


def test_losses(agree):
    def program(tf, session):
        labels, guesses = np.float32(TABLE > 0), 1 / (1 + np.exp(TABLE[::-1]))
        weights = np.float32([[1], [0], [2], [0.5], [1]])
        kinds = "absolute_difference mean_squared_error huber_loss log_loss hinge_loss"
        losses = [
            getattr(tf.losses, kind)(labels, guesses, weights, reduction=reduction)
            for kind in [*kinds.split(), "sigmoid_cross_entropy"]
            for reduction in tf.losses.Reduction.all()
        ]
        losses += [
            tf.losses.softmax_cross_entropy(labels, guesses, weights[:, 0], label_smoothing=0.1),
            tf.losses.sparse_softmax_cross_entropy(LABELS[:5, None], guesses, weights),
            tf.losses.cosine_distance(labels, guesses, 1, weights),
            tf.losses.mean_pairwise_squared_error(labels, guesses, weights),
            tf.losses.mean_squared_error(labels, guesses, 0.0),
        ]
        return session.run(losses), len(tf.losses.get_losses())

    agree(program)


def test_metrics(agree):
    def program(tf, session):
        labels, guesses = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
        kinds = "accuracy precision recall mean_absolute_error mean_squared_error"
        kinds += " root_mean_squared_error"
        metrics = [getattr(tf.metrics, kind)(labels, guesses) for kind in kinds.split()]
        values, updates = zip(*metrics, tf.metrics.mean(guesses, labels), strict=True)
        session.run(tf.local_variables_initializer())
        for batch in ([1, 0, 1], [1, 1, 0]), ([1, 0], [1, 0]):
            session.run(updates, dict(zip((labels, guesses), batch, strict=True)))
        return session.run(values), [variable.name for variable in tf.local_variables()]

    agree(program)


def test_eager_training_and_its_checkpoint(real_tf, tmp_path):
    def program(tf):
        w, train = tf.Variable(TABLE), tf.compat.v1.train
        optimizer = train.AdamOptimizer(train.cosine_decay(0.1, tf.Variable(1), 4))
        for _ in range(2):
            optimizer.minimize(lambda: tf.reduce_sum(w * w))
        path = tf.train.Checkpoint(w=w, optimizer=optimizer).write(str(tmp_path / tf.__name__))
        return w.numpy(), tf.train.list_variables(path)

    ours, theirs = program(tensorbrook), program(real_tf)
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-5)
    assert ours[1] == theirs[1]


def logged_scalars(real_tf, folder):
    events = [
        event
        for path in sorted(folder.glob("events.*"))
        for event in real_tf.compat.v1.train.summary_iterator(str(path))
    ]
    return [(e.step, v.tag, v.simple_value) for e in events for v in e.summary.value]


def test_summaries_reach_an_event_file(agree, real_tf, tmp_path):
    def program(tf, session):
        x, folder = tf.placeholder(tf.float32, [None]), tmp_path / tf.__name__
        with tf.name_scope("layer"):
            tf.summary.scalar("the mean", tf.reduce_mean(x))
            tf.summary.histogram("values", x, family="all")
        with tf.summary.FileWriter(str(folder), session.graph) as writer:
            for step in range(2):
                writer.add_summary(session.run(tf.summary.merge_all(), {x: TABLE[step]}), step)
        return logged_scalars(real_tf, folder)

    agree(program)


def test_a_monitored_session_resumes(both, tmp_path):
    def train(tf):
        folder, losses = tmp_path / tf.__name__, []
        with tf.Graph().as_default():
            loss, counter = tf.reduce_sum(tf.Variable(TABLE) ** 2), tf.train.create_global_step()
            step = tf.train.AdamOptimizer(0.1).minimize(loss, counter)
            tf.summary.scalar("loss", loss)
            hooks = [
                tf.train.StopAtStepHook(num_steps=3),
                tf.train.NanTensorHook(loss),
                tf.train.LoggingTensorHook({"loss": loss}, every_n_iter=2),
            ]
            options = {"checkpoint_dir": str(folder), "hooks": hooks, "save_checkpoint_steps": 100}
            with tf.train.MonitoredTrainingSession(**options) as session:
                while not session.should_stop():
                    losses.append(session.run(loss))
                    session.run(step)
        return losses, sorted(path.name for path in folder.glob("*.index"))

    for _ in range(2):
        ours, theirs = map(train, both)
        np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-5)
        assert ours[1] == theirs[1]


def test_app_runs_main():
    with pytest.raises(SystemExit, match="2"):
        tensorbrook.compat.v1.app.run(len, ["script", "argument"])
