"""tf.summary's event files, as TensorFlow reads them and as its own summaries make them."""

import subprocess
import sys

import numpy as np
import pytest

import tensorbrook as tf


def events(tf, folder):
    (path,) = folder.glob("events.out.tfevents.*")
    first, *rest = tf.compat.v1.train.summary_iterator(str(path))
    assert first.file_version == "brain.Event:2"
    return rest


def written(tf, folder):
    """The step, tag, metadata and value of each summary, with PNG files decoded."""

    def decoded(value):
        array = tf.make_ndarray(value.tensor)
        if value.metadata.plugin_data.plugin_name == "images":
            return [*array[:2], *(tf.io.decode_png(file).numpy().tolist() for file in array[2:])]
        return (array.round(9) if array.dtype.kind == "f" else array).tolist()

    return [
        (event.step, value.tag, value.metadata.SerializeToString(), decoded(value))
        for event in events(tf, folder)
        for value in event.summary.value
    ]


def tagged(folder):
    return [(step, tag, value) for step, tag, _, value in written(tf, folder)]


def each_kind(tf):
    values = np.random.default_rng(0).normal(size=(4, 3, 5, 3))
    with tf.name_scope("outer"):
        tf.summary.scalar("a <b>", 1, step=1, description="é")
    for data in (values, [1, 2, 4], [2.0, 2.0], []):
        tf.summary.histogram("histogram", data, step=2)
    tf.summary.histogram("none", values, step=2, buckets=0)
    tf.summary.image("image", values, step=3)
    tf.summary.image("gray", np.full((1, 2, 2, 1), 7, np.uint8), step=3, max_outputs=0)
    tf.summary.audio("audio", np.float32(values[:2, :, :2, 0]), 8000, step=4)
    tf.summary.text("text", [["<script>", "é"]], step=5)
    tf.summary.write("raw", lambda: [1, 2], step=6)


def every_other_step(tf):
    with tf.init_scope():
        step = tf.Variable(0, dtype=tf.int64)
    tf.summary.experimental.set_step(step)

    @tf.function
    def train(x):
        step.assign_add(1)
        with tf.summary.record_if(lambda: step % 2 == 0):
            tf.summary.histogram("x", x, buckets=2)
            return tf.summary.scalar("sum", tf.reduce_sum(x))

    assert [bool(train(tf.range(3.0) * n)) for n in range(4)] == [False, True] * 2
    tf.summary.experimental.set_step(None)


@pytest.mark.parametrize(
    "program", [each_kind, lambda tf: tf.function(each_kind, autograph=False)(tf), every_other_step]
)
def test_summaries_are_tensorflows(program, real_tf, tmp_path):
    for module in (tf, real_tf):
        with module.summary.create_file_writer(str(tmp_path / module.__name__)).as_default():
            program(module)
    expected = written(real_tf, tmp_path / "tensorflow")
    assert expected and written(real_tf, tmp_path / "tensorbrook") == expected
    assert written(tf, tmp_path / "tensorflow") == expected


def test_a_histogram_leaves_out_what_is_not_finite(tmp_path):
    with tf.summary.create_file_writer(tmp_path).as_default(step=0):
        tf.summary.histogram("h", [1, np.nan, np.inf, 3, -np.inf], buckets=2)
    assert tagged(tmp_path) == [(0, "h", [[1, 2, 1], [2, 3, 1]])]


def test_defaults_nest_and_nothing_is_computed_unless_it_is_written(tmp_path):
    outer, inner = (tf.summary.create_file_writer(tmp_path / name) for name in ("outer", "inner"))
    assert not tf.summary.write("none", pytest.fail)
    with outer.as_default(step=1):
        with inner.as_default(step=tf.constant(2)), tf.summary.create_noop_writer().as_default():
            assert tf.summary.scalar("a", 1)
        with tf.summary.record_if(False):
            assert not tf.summary.should_record_summaries()
            assert not tf.summary.write("none", pytest.fail)
        tf.summary.scalar("b", 2)
    assert tf.summary.experimental.get_step() is None
    assert tagged(tmp_path / "inner") == [(2, "a", 1)]
    assert tagged(tmp_path / "outer") == [(1, "b", 2)]


def test_wrong_use_is_refused(tmp_path):
    writer = tf.summary.create_file_writer(tmp_path)
    with writer.as_default():
        for kind, message, call in [
            (ValueError, "No step set", lambda: tf.summary.scalar("a", 1)),
            (TypeError, "integer", lambda: tf.summary.scalar("a", 1, step=0.5)),
            (ValueError, "scalar", lambda: tf.summary.scalar("a", [1, 2], step=0)),
            (ValueError, "rank", lambda: tf.summary.image("a", tf.ones([2, 2, 3]), step=0)),
            (TypeError, "string", lambda: tf.summary.text("a", 1, step=0)),
            (ValueError, "GraphDef", lambda: tf.summary.graph(3)),
            (ValueError, "trace_on", lambda: tf.summary.trace_export("a", step=0)),
        ]:
            with pytest.raises(kind, match=message):
                call()
    writer.close()
    with pytest.raises(RuntimeError, match="closed"):
        writer.as_default()
    assert not events(tf, tmp_path)


def test_graphs_of_functions(real_tf, tmp_path):
    before, during = tf.function(lambda x: tf.cos(x)), tf.function(lambda x: tf.sin(x))
    before(1.0)
    with tf.summary.create_file_writer(tmp_path).as_default():
        tf.summary.trace_on(profiler=True, profiler_outdir=str(tmp_path))
        during(tf.ones(2)), during(tf.ones(2))
        tf.summary.trace_export("trace", step=0)
        tf.summary.graph(before.get_concrete_function(1.0).graph)
    trace, default = events(real_tf, tmp_path)
    run = real_tf.compat.v1.RunMetadata.FromString(trace.summary.value[0].tensor.string_val[0])
    (graphs,) = run.function_graphs
    assert "Sin" in [node.op for node in graphs.pre_optimization_graph.node]
    assert "Cos" in [n.op for n in real_tf.compat.v1.GraphDef.FromString(default.graph_def).node]
    assert list(tmp_path.glob("plugins/profile/*/*"))


def test_a_session_runs_summaries(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [])
        writer = tf.summary.create_file_writer(tmp_path)
        with writer.as_default():
            tf.summary.scalar("x", x, step=3)
            v1.summary.initialize(graph)
        session.run(v1.summary.all_v2_summary_ops(), {x: 2})
        session.run(writer.close())
    assert tagged(tmp_path) == [(3, "x", 2)] and events(tf, tmp_path)[0].graph_def


def test_v1_kinds_are_tensorflows(real_tf):
    images = np.float32([[[[-1], [0.5]]], [[[2], [np.nan]]], [[[0], [0]]]])

    def summaries(tf):
        v1 = tf.compat.v1
        with tf.Graph().as_default() as graph, v1.Session() as session:
            v1.summary.image("images", images)
            v1.summary.image("image", images, max_outputs=1, family="all")
            v1.summary.audio("audio", images[0, :, :, 0], 8000)
            v1.summary.text("text", tf.constant("é"))
            v1.summary.tensor_summary("tensor", tf.constant([1]), "about", display_name="shown")
            merged = real_tf.compat.v1.Summary.FromString(session.run(v1.summary.merge_all()))
            assert "ImageSummary" in [node.op for node in graph.as_graph_def().node]
        for value in merged.value:
            if file := value.image.encoded_image_string:
                value.image.encoded_image_string = tf.io.decode_png(file).numpy().tobytes()
        return merged

    assert summaries(tf) == summaries(real_tf)


def test_events_for_another_filesystem_wait_for_a_flush(tmp_path):
    folder = f"ram://{tmp_path.name}"
    writer = tf.summary.create_file_writer(folder, max_queue=2)
    (path,) = tf.io.gfile.glob(f"{folder}/*")
    counts = []
    with writer.as_default():
        for step in range(4):
            tf.summary.scalar("a", 1, step)
            counts.append(len(list(tf.compat.v1.train.summary_iterator(path))))
    assert [*counts, len(list(tf.compat.v1.train.summary_iterator(path)))] == [1, 1, 4, 4, 5]


def test_a_killed_process_loses_nothing_and_needs_no_tensorboard(tmp_path):
    program = """
import os, sys
sys.modules["tensorboard"] = None
import tensorbrook as tf
tf.summary.create_file_writer(sys.argv[1]).set_as_default()
tf.summary.scalar("loss", 0.5, step=7)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert tagged(tmp_path) == [(7, "loss", 0.5)]


@pytest.mark.slow
def test_tensorboard_shows_what_the_keras_callback_writes(tmp_path):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    program = """
import sys, numpy as np, tensorbrook
tensorbrook.replace_tensorflow()
import keras
model = keras.Sequential([keras.Input([3]), keras.layers.Dense(2, name="dense")], name="model")
model.compile("sgd", "mse")
board = keras.callbacks.TensorBoard(sys.argv[1], histogram_freq=1, write_images=True, update_freq=1)
model.fit(np.ones((8, 3)), np.ones((8, 2)), 4, epochs=3, verbose=0, callbacks=[board])
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    run = EventAccumulator(str(tmp_path / "train")).Reload()
    for plugin, tag in [
        ("scalars", "batch_loss"),
        ("histograms", "model/dense/kernel/histogram"),
        ("images", "model/dense/kernel/image"),
        ("graph_keras_model", "keras"),
    ]:
        assert tag in run.PluginTagToContent(plugin)
    assert [event.step for event in run.Tensors("epoch_loss")] == [0, 1, 2]
