"""Pipelines of queues, readers and the threads that run them."""

import numpy as np
import pytest

import tensorbrook


@pytest.fixture
def both(real_tf):
    return tensorbrook.compat.v1, real_tf.compat.v1


def drained(tf, session, fetches):
    session.run(tf.local_variables_initializer())
    coordinator, results = tf.train.Coordinator(), []
    threads = tf.train.start_queue_runners(session, coordinator)
    with coordinator.stop_on_exception():
        while True:
            results.append(session.run(fetches))
    coordinator.join(threads)
    return results


@pytest.mark.parametrize("kind", ["lines", "fixed", "whole", "records"])
def test_readers(agree, tmp_path, kind):
    paths = [str(tmp_path / name) for name in "ab"]
    for path in paths:
        if kind == "records":
            with tensorbrook.io.TFRecordWriter(path, "GZIP") as writer:
                writer.write(b"one")
                writer.write(path[-1].encode())
        else:
            tensorbrook.io.write_file(path, f"x,y\n1,{path[-1]}\r\n3,4")

    def program(tf, session):
        reader = {
            "lines": lambda: tf.TextLineReader(skip_header_lines=1),
            "fixed": lambda: tf.FixedLengthRecordReader(3, header_bytes=2, footer_bytes=1),
            "whole": tf.WholeFileReader,
            "records": lambda: tf.TFRecordReader(options=tf.io.TFRecordOptions("GZIP")),
        }[kind]()
        names = tf.train.string_input_producer(paths, num_epochs=2, shuffle=False)
        batch = tf.train.batch(list(reader.read(names)), 3, allow_smaller_final_batch=True)
        return drained(tf, session, batch), session.run(reader.num_work_units_completed())

    agree(program)


def test_padded_sparse_and_filtered_batches(agree):
    def program(tf, session):
        count = tf.train.range_input_producer(7, num_epochs=1, shuffle=False).dequeue()
        row = tf.range(count + 1)
        example = {"row": row, "count": count}
        batch = tf.train.maybe_batch(example, tf.not_equal(count, 2), 3, 1, 2, dynamic_pad=True)
        other = tf.train.range_input_producer(7, num_epochs=1, shuffle=False).dequeue()
        sparse = tf.train.batch([tf.sparse.from_dense(tf.range(other + 1) % 2)], 3)
        return drained(tf, session, [batch, sparse]), batch["row"].shape.as_list()[0]

    agree(program)


def test_a_shuffled_epoch_has_each_row_once():
    tf = tensorbrook.compat.v1
    with tf.Graph().as_default(), tf.Session() as session:
        rows = tf.train.slice_input_producer([np.arange(40), np.arange(40) * 2], 1, shuffle=False)
        batch = tf.train.shuffle_batch(rows, 8, 20, 10, num_threads=3, seed=1)
        x, y = np.concatenate(drained(tf, session, batch), axis=1)
    assert sorted(x) == list(range(40)) != list(x)
    assert list(y) == list(2 * x)


def test_a_missing_file_is_reported_by_the_monitored_session(tmp_path):
    tf = tensorbrook.compat.v1
    with tf.Graph().as_default():
        _, data = tf.WholeFileReader().read(tf.train.string_input_producer([f"{tmp_path}/none"]))
        batch = tf.train.batch([data], 2)
        with pytest.raises(tf.errors.NotFoundError), tf.train.SingularMonitoredSession() as session:
            session.raw_session().run(batch)


def test_a_meta_graph_keeps_its_runners(exchange, tmp_path):
    writer, reader = exchange
    with writer.Graph().as_default():
        rows = writer.train.slice_input_producer([[1, 2, 3, 4]], 1, shuffle=False)
        writer.add_to_collection("batch", writer.train.batch(rows, 2))
        writer.train.export_meta_graph(f"{tmp_path}/graph.meta")
    with reader.Graph().as_default(), reader.Session() as session:
        reader.train.import_meta_graph(f"{tmp_path}/graph.meta", import_scope="old")
        batches = drained(reader, session, reader.get_collection("batch")[0])
    assert np.array(batches).tolist() == [[1, 2], [3, 4]]


def test_supervisor_resumes(agree, tmp_path):
    def program(tf, _):
        folder, totals = tmp_path / tf.__name__, []
        for _ in range(2):
            with tf.Graph().as_default():
                total = tf.Variable(0, name="total")
                step = total.assign_add(tf.train.range_input_producer(4, 1).dequeue())
                supervisor = tf.train.Supervisor(logdir=str(folder), save_model_secs=0)
                with supervisor.managed_session() as session:
                    for _ in range(4):
                        session.run(step)
                    totals.append(session.run(total))
                    supervisor.saver.save(session, supervisor.save_path)
                    session.run(step)  # The end of the input ends the block.
        return totals

    agree(program)


def test_listeners_and_hooks_that_feed_and_finish(agree, tmp_path):
    def program(tf, _):
        saves = []

        class Listener(tf.train.CheckpointSaverListener):
            def after_save(self, session, global_step_value):
                saves.append(int(global_step_value))
                return global_step_value >= 4

        amount, counter = tf.placeholder(tf.int64, []), tf.train.get_or_create_global_step()
        step, final = counter.assign_add(amount), tf.train.FinalOpsHook(counter)
        folder = str(tmp_path / tf.__name__)
        saving = tf.train.CheckpointSaverHook(folder, save_steps=1, listeners=[Listener()])
        hooks = [tf.train.FeedFnHook(lambda: {amount: 2}), saving, final]
        with tf.train.MonitoredSession(hooks=hooks) as session:
            while not session.should_stop():
                session.run_step_fn(lambda step_context: step_context.run_with_hooks(step))
        return saves[0], saves[-1] >= 4, final.final_ops_values == saves[-1]

    agree(program)
