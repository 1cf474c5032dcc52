"""The files that the C programs read, written by real TensorFlow."""

import numpy as np
from google.protobuf import text_format

_TEMPLATE = """
    signature {
      name: "Squared"
      input_arg { name: "x" type_attr: "T" }
      output_arg { name: "y" type_attr: "T" }
      attr { name: "T" type: "type" }
    }
    node_def { name: "m" op: "Mul" input: ["x", "x"] attr { key: "T" value { placeholder: "T" } } }
    ret { key: "y" value: "m:z:0" }
"""


def _dense(tf, folder):
    model = tf.Module()
    model.w = tf.Variable([[1.0, -1.0], [0.5, 2.0], [0.25, 0.0]])
    model.b = tf.Variable([0.5, -0.5])
    model.f = tf.function(lambda x: tf.nn.relu(x @ model.w + model.b))
    signature = model.f.get_concrete_function(tf.TensorSpec([None, 3]))
    tf.saved_model.save(model, folder / "dense", signature)


def _vocabulary(tf, folder):
    (folder / "words.txt").write_text("river\nbrook\n")
    model = tf.Module()
    lines = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
    model.table = tf.lookup.StaticHashTable(lines, -1)
    model.f = tf.function(lambda words: model.table.lookup(words))
    signature = model.f.get_concrete_function(tf.TensorSpec([None], tf.string))
    tf.saved_model.save(model, folder / "vocabulary", signature)
    (folder / "words.txt").unlink()


def _frames(tf, folder):
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [], name="x")
            _, y = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), [0, x])
            tf.identity(y, name="y")
    finally:
        tf.compat.v1.enable_control_flow_v2()
    (folder / "frames.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_all(tf, folder):
    from tensorflow.core.framework.function_pb2 import FunctionDef

    _dense(tf, folder)
    _vocabulary(tf, folder)
    _frames(tf, folder)
    template = text_format.Parse(_TEMPLATE, FunctionDef())
    (folder / "template.pb").write_bytes(template.SerializeToString())
    tensors = {"z": np.eye(2, 3, dtype="float32"), "count": np.int64(7), "names": ["a", "b" * 30]}
    tf.raw_ops.SaveV2(
        prefix=str(folder / "checkpoint"),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(map(tf.constant, tensors.values())),
    )
