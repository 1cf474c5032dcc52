"""The step that runs a stored model once, as TensorFlow code. See `benchmarks.models`."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format


def _stored_inputs(folder, names):
    with np.load(folder / "io.npz") as arrays:

        def read(key):
            if f"{key}_lengths" not in arrays:
                return arrays[key]
            lengths = arrays[f"{key}_lengths"]
            pieces = np.split(arrays[key], np.cumsum(lengths))[:-1]
            return np.array([piece.tobytes() for piece in pieces], object).reshape(lengths.shape)

        return {name: read(f"in_{index}") for index, name in enumerate(names)}


def _signature_step(path, inputs=None, tags=None, signature="serving_default"):
    model = tf.saved_model.load(str(path), tags)
    if inputs is None:
        _, specs = model.signatures[signature].structured_input_signature
        inputs = {
            name: tf.zeros([size or 1 for size in spec.shape], spec.dtype)
            for name, spec in specs.items()
        }
    tensors = {name: tf.convert_to_tensor(value) for name, value in inputs.items()}
    return lambda: model.signatures[signature](**tensors)


def _session_step(path, inputs, outputs):
    graph_def = tf.compat.v1.GraphDef()
    if path.suffix == ".pbtxt":
        text_format.Parse(path.read_bytes(), graph_def)
    else:
        graph_def.ParseFromString(path.read_bytes())
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        session = tf.compat.v1.Session()
    return lambda: session.run(outputs, inputs)


def load(folder):
    folder = Path(folder)
    if not (folder / "case.json").exists():
        return _signature_step(folder)
    case = json.loads((folder / "case.json").read_bytes())
    path, inputs = folder / case["path"], _stored_inputs(folder, case["inputs"])
    if case["kind"] == "saved_model":
        return _signature_step(path, inputs, case["tags"], case["signature"])
    return _session_step(path, inputs, case["outputs"])
