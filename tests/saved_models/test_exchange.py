"""Each model goes both ways between tensorbrook and TensorFlow."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.saving.models.files import read_saved_model
from tests.saved_models.models import MODELS, X, assert_same, export

each_model = pytest.mark.parametrize("name", MODELS)
# TensorFlow cannot differentiate these once it has saved and loaded them itself.
BEYOND_TENSORFLOW = {"loop"}


@pytest.fixture(scope="module")
def reference(real_tf, tmp_path_factory):
    """By model: the folder that TensorFlow saved, how to observe it, and what TensorFlow sees."""
    found = {}

    def get(name):
        if name not in found:
            folder = tmp_path_factory.mktemp(name)
            observe, path = export(real_tf, name, folder), str(folder / "export")
            if name in BEYOND_TENSORFLOW:
                MODELS[name](real_tf, module := real_tf.Module(), folder)
            else:
                module = real_tf.saved_model.load(path)
            found[name] = path, observe, observe(real_tf, module)
        return found[name]

    return get


@each_model
def test_we_load_what_tensorflow_saves(name, reference, real_tf, jit):
    path, observe, expected = reference(name)
    assert_same(tf, observe(tf, tf.saved_model.load(path)), real_tf, expected)


@each_model
def test_both_load_what_we_save(name, reference, real_tf, tmp_path):
    _, observe, expected = reference(name)
    export(tf, name, tmp_path)
    for library in (tf, real_tf):
        loaded = library.saved_model.load(str(tmp_path / "export"))
        assert_same(library, observe(library, loaded), real_tf, expected)


@each_model
def test_a_loaded_model_can_be_saved_again(name, reference, real_tf, tmp_path):
    path, observe, expected = reference(name)
    tf.saved_model.save(tf.saved_model.load(path), tmp_path)
    for library in (tf,) if name in BEYOND_TENSORFLOW else (tf, real_tf):
        loaded = library.saved_model.load(str(tmp_path))
        assert_same(library, observe(library, loaded), real_tf, expected)


def run_in_session(real_tf, path, then=lambda session, meta_graph: None, **feeds):
    v1 = real_tf.compat.v1
    with v1.Session(graph=real_tf.Graph()) as session:
        meta_graph = v1.saved_model.load(session, ["serve"], str(path))
        signature = meta_graph.signature_def["serving_default"]
        then(session, meta_graph)
        return session.run(
            {key: info.name for key, info in signature.outputs.items()},
            {signature.inputs[key].name: value for key, value in feeds.items()},
        )


@pytest.mark.parametrize(
    ("name", "feeds"),
    [
        ("dense", {"x": X}),
        ("branches", {"x": X}),
        ("loop", {"x": X}),
        ("tables", {"words": ["odd", "bad"]}),
        ("assets", {}),
        ("generator", {}),
        ("own_state", {}),
        ("portable_ops", {"x": X}),
    ],
)
def test_tensorflows_session_loader_runs_what_we_save(name, feeds, reference, real_tf, tmp_path):
    export(tf, name, tmp_path)
    expected = run_in_session(real_tf, reference(name)[0], **feeds)
    assert_same(real_tf, run_in_session(real_tf, tmp_path / "export", **feeds), real_tf, expected)


def test_the_saver_writes_a_checkpoint_of_objects(real_tf, tmp_path):
    export(tf, "dense", tmp_path)

    def save(session, meta_graph):
        saver = meta_graph.saver_def
        session.run(saver.save_tensor_name, {saver.filename_tensor_name: str(tmp_path / "again")})

    run_in_session(real_tf, tmp_path / "export", save, x=X)
    w = tf.Variable(X * 0)
    tf.train.Checkpoint(w=w).read(str(tmp_path / "again")).expect_partial()
    np.testing.assert_array_equal(w, X)


def test_files_hold_only_ops_that_tensorflow_runs(jit, tmp_path):
    module = tf.Module()
    MODELS["portable_ops"](tf, module, tmp_path)
    module.f(tf.constant(X))
    tf.saved_model.save(module, tmp_path)
    graph_def = read_saved_model(tmp_path).meta_graph().graph_def
    used = {node.op for function in graph_def.library.function for node in function.node_def}
    assert "RandomUniform" in used
    assert not used & {"_ReserveRandomCounters", "MatrixExponential"}


def test_tensorflow_runs_our_padded_suppression(real_tf, tmp_path):
    boxes = np.array([[0, 0, 1, 1], [2, 2, 3, 3], [4, 4, 5, 5], [4, 4, 5, 5.1]], np.float32)
    scores = np.array([0.2, 0.9, 0.5, 0.4], np.float32)
    model = tf.Module()
    model.keep = tf.function(lambda b, s: tf.image.non_max_suppression_padded(b, s, 9)[0])
    assert model.keep(boxes, scores).numpy().tolist() == [1, 2, 0]
    tf.saved_model.save(model, str(tmp_path))
    assert real_tf.saved_model.load(str(tmp_path)).keep(boxes, scores).numpy().tolist() == [1, 2, 0]
