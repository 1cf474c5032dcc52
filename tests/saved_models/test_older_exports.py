"""Exports of TensorFlow 1, and those with the optimizers of Keras 2."""

import numpy as np
import pytest

import tensorbrook as tf
from tests.saved_models.models import X, assert_same, gradients


@pytest.fixture(scope="module", params=[(False, False), (True, True)], ids=["refs", "text"])
def old_export(request, real_tf, tmp_path_factory):
    """Has a vocabulary, a loop, a sparse input, and a second graph under another tag."""
    use_resource, as_text = request.param
    folder, v1 = tmp_path_factory.mktemp("old"), real_tf.compat.v1
    (folder / "words.txt").write_text("good\nbad\n")
    with real_tf.Graph().as_default(), v1.Session() as session:
        x, words = v1.placeholder("float32", [None, 2], "x"), v1.placeholder("string", [None])
        sparse = v1.sparse_placeholder("float32", [None, 2])
        w = v1.get_variable("w", initializer=X, use_resource=use_resource)
        hidden = v1.matmul(x, w, name="hidden")
        _, y = v1.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, h * w[0]), (0, hidden))
        vocabulary = v1.lookup.TextFileInitializer(
            str(folder / "words.txt"), "string", -2, "int64", -1
        )
        ids = v1.lookup.StaticHashTable(vocabulary, -1).lookup(words)
        with v1.control_dependencies([v1.write_file(str(folder / "written"), "text")]):
            writing = v1.identity(x)
        predict = v1.saved_model.predict_signature_def
        signatures = {
            "serving_default": predict({"in:x": x}, {"y": y}),
            "words": predict({"words": words}, {"ids": ids}),
            "sparse": predict({"s": sparse}, {"sum": v1.sparse_reduce_sum(sparse)}),
            "writing": predict({"x": x}, {"y": writing}),
        }
        session.run(w.initializer)
        builder = v1.saved_model.Builder(str(folder / "export"))
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=v1.tables_initializer()
        )
        builder.add_meta_graph(["train"])
        builder.save(as_text)
    (folder / "words.txt").unlink()
    return folder / "export"


def observe(library, signatures):
    y = signatures["serving_default"](**{"in:x": library.constant(X)})["y"]
    np.testing.assert_allclose(y, X @ X * X[0] ** 2)
    ids = signatures["words"](words=library.constant(["bad", "odd"]))["ids"]
    assert ids.numpy().tolist() == [1, -1]


def test_signatures_tags_and_pruning(old_export, jit):
    loaded = tf.saved_model.load(old_export, "serve")
    observe(tf, loaded.signatures)
    sparse = tf.sparse.from_dense(X)
    parts = {f"s_{part}": getattr(sparse, part) for part in ("indices", "values", "dense_shape")}
    for given in ({"s": sparse}, parts):
        assert float(loaded.signatures["sparse"](**given)["sum"]) == X.sum()
    np.testing.assert_allclose(loaded.prune("x:0", "hidden:0")(tf.constant(X)), X @ X)
    assert loaded.graph.get_tensor_by_name("x:0").shape.as_list() == [None, 2]
    with pytest.raises(tf.errors.PermissionDeniedError):
        loaded.signatures["writing"](tf.constant(X))
    assert not tf.saved_model.load(old_export, {"train"}).signatures
    with pytest.raises(ValueError, match="several graphs"):
        tf.saved_model.load(old_export)
    with pytest.raises(RuntimeError, match=r"\['serve'\], \['train'\]"):
        tf.saved_model.load(old_export, ["gpu"])


def test_an_old_graph_can_be_fine_tuned(old_export):
    loaded, w = tf.saved_model.load(old_export, "serve"), tf.Variable(X)
    serve = loaded.signatures["serving_default"]
    assert [(each.name, each.trainable) for each in loaded.variables] == [("w:0", True)]
    found = gradients(tf, lambda x: serve(x)["y"], X, *loaded.variables)
    assert_same(tf, found, tf, gradients(tf, lambda x: x @ w * w[0] ** 2, X, w))


def test_an_old_graph_can_be_saved_again(old_export, real_tf, tmp_path):
    tf.saved_model.save(tf.saved_model.load(old_export, "serve"), tmp_path)
    for library in (tf, real_tf):
        observe(library, (loaded := library.saved_model.load(str(tmp_path))).signatures)
        np.testing.assert_array_equal(loaded.variables[0], X)


def test_optimizer_slots_load_without_keras(real_tf, tmp_path):
    class Optimizer(real_tf.Module):
        _object_identifier = "optimizer"

        def get_slot_names(self):
            return ["m"]

        def get_slot(self, variable, name):
            return slot if variable is module.w else None

    module, slot = real_tf.Module(), real_tf.Variable([3.0])
    module.w, module.optimizer = real_tf.Variable([1.0]), Optimizer()
    real_tf.saved_model.save(module, str(tmp_path))
    for _ in range(2):
        loaded = tf.saved_model.load(tmp_path)
        assert loaded.optimizer.get_slot(loaded.w, "m").numpy().tolist() == [3]
        tf.saved_model.save(loaded, tmp_path)
    assert real_tf.saved_model.load(str(tmp_path)).w.numpy().tolist() == [1]
