"""Checkpoints, meta graphs, SavedModels and frozen graphs, exchanged with TensorFlow."""

import contextlib
import os

import numpy as np
import pytest

import tensorbrook
from tensorbrook._src.compat.v1.convert_to_constants import convert_variables_to_constants_v2

tf1 = tensorbrook.compat.v1
TABLE = np.arange(12, dtype="float32").reshape(4, 3) / 10
IDS = [3, 1]


@contextlib.contextmanager
def new_session(tf):
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


def model(tf, session):
    """Builds a model with a loop and a branch, and trains it for a step."""
    ids = tf.placeholder(tf.int32, [None], name="ids")
    table, w = tf.get_variable("table", initializer=TABLE), tf.Variable(TABLE[:3], name="w")
    rows = tf.nn.embedding_lookup(table, ids)
    loss = tf.reduce_sum((rows @ w) ** 2, name="loss")
    _, rows = tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, tf.tanh(h @ w)), [0, rows])
    rows = tf.check_numerics(rows, "rows")
    y = tf.identity(tf.cond(ids[0] > 0, lambda: rows @ w, lambda: rows), name="y")
    step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step())
    tf.add_to_collection("outputs", y)
    for value in (1, 2):
        tf.add_to_collection("numbers", value)
    session.run(tf.global_variables_initializer())
    session.run(step, {ids: IDS})
    return ids, y, step


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


def test_training_goes_on_from_a_meta_graph(exchange, tmp_path):
    writer, reader = exchange
    with new_session(writer) as session:
        ids, y, step = model(writer, session)
        counter = writer.train.get_global_step()
        path = writer.train.Saver().save(session, str(tmp_path / "m"), global_step=counter)
        session.run(step, {ids: IDS})
        expected, names = session.run(y, {ids: IDS}), [v.name for v in writer.global_variables()]
    assert reader.train.latest_checkpoint(str(tmp_path)) == path == str(tmp_path / "m-1")
    with new_session(reader) as session:
        reader.train.import_meta_graph(path + ".meta").restore(session, path)
        session.run(reader.get_collection("train_op"), {"ids:0": IDS})
        close(session.run(reader.get_collection("outputs")[0], {"ids:0": IDS}), expected)
        assert [v.name for v in reader.global_variables()] == names
        assert reader.trainable_variables()[0] is reader.global_variables()[0]
        assert reader.get_collection("numbers") == [1, 2]
        assert reader.train.global_step(session, reader.train.get_global_step()) == 2
        loss = session.graph.get_tensor_by_name("loss:0")
        before = session.run(loss, {"ids:0": IDS})
        session.run(reader.train.GradientDescentOptimizer(0.01).minimize(loss), {"ids:0": IDS})
        assert session.run(loss, {"ids:0": IDS}) < before


def test_two_imports_of_one_model_have_their_own_variables(both, tmp_path):
    with new_session(tf1) as session:
        model(tf1, session)
        path = tf1.train.Saver().save(session, tmp_path / "m")
    with new_session(tf1) as session:
        for scope in "ab":
            tf1.train.import_meta_graph(path + ".meta", import_scope=scope).restore(session, path)
        session.run("a/Adam", {"a/ids:0": IDS})
        assert session.run(tf1.get_collection("global_step")) == [2, 1]


def test_names_and_parts_in_a_checkpoint(exchange, tmp_path):
    writer, reader = exchange
    path = str(tmp_path / "m")
    with new_session(writer) as session:
        parts = writer.fixed_size_partitioner(3)
        table = writer.get_variable("table", [4, 3], initializer=TABLE, partitioner=parts)
        saver = writer.train.Saver({"old/table": table, "old/text": writer.Variable(["a", "bc"])})
        session.run(writer.global_variables_initializer())
        saver.save(session, path)
    close(reader.train.NewCheckpointReader(path).get_tensor("old/table"), TABLE)
    with new_session(reader) as session:
        with reader.variable_scope("new"):
            parts = reader.fixed_size_partitioner(2)
            table = reader.get_variable("table", [4, 3], partitioner=parts)
            text = reader.get_variable("text", initializer=["", ""])
        flat = reader.get_variable("flat", [12])
        reader.train.init_from_checkpoint(path, {"old/": "new/"})
        session.run(reader.global_variables_initializer())
        reader.train.Saver({"old/table": flat}, reshape=True).restore(session, path)
        close(session.run(reader.convert_to_tensor(table)), TABLE)
        close(session.run(flat), TABLE.ravel())
        assert session.run(text).tolist() == [b"a", b"bc"]


@pytest.mark.parametrize(
    "options",
    [
        {"max_to_keep": 2},
        {"max_to_keep": None},
        {"save_relative_paths": True, "pad_step_number": True},
    ],
)
def test_old_checkpoints_are_deleted(agree, tmp_path, options):
    def program(tf, session):
        folder = tmp_path / tf.__name__
        session.run(tf.Variable(1.0).initializer)
        saver = tf.train.Saver(**options)
        for step in (1, 2, 1, 3):
            saver.save(session, str(folder / "m"), step)
        state = (folder / "checkpoint").read_text().replace(str(folder), "")
        return (
            sorted(os.listdir(folder)),
            state,
            list(map(os.path.basename, saver.last_checkpoints)),
        )

    agree(program)


def test_a_checkpoint_that_does_not_fit_is_refused(both, tmp_path):
    path = str(tmp_path / "m")
    with new_session(tf1) as session:
        with pytest.raises(ValueError, match="No variables"):
            tf1.train.Saver()
        w, other = tf1.Variable([1.0], name="w"), tf1.Variable([1.0, 2.0])
        session.run(w.initializer)
        with pytest.raises(tf1.errors.FailedPreconditionError):
            tf1.train.Saver().save(session, path)
        assert not os.listdir(tmp_path)
        tf1.train.Saver([w]).save(session, path)
        with pytest.raises(ValueError, match="not a valid checkpoint"):
            tf1.train.Saver().restore(session, path + "x")
        with pytest.raises(tf1.errors.NotFoundError, match="Variable"):
            tf1.train.Saver().restore(session, path)
        with pytest.raises(tf1.errors.InvalidArgumentError):
            tf1.train.Saver({"w": other}).restore(session, path)
        with pytest.raises(ValueError, match="doesn't match"):
            tf1.train.init_from_checkpoint(path, {"w": other})
        os.truncate(path + ".meta", 100)
        with pytest.raises(tf1.errors.DataLossError, match=r"m\.meta"):
            tf1.train.import_meta_graph(path + ".meta")


def test_eager_saver(tmp_path):
    w = tensorbrook.Variable([1.0], name="w")
    saver = tf1.train.Saver([w])
    path = saver.save(None, tmp_path / "m")
    w.assign([2.0])
    saver.restore(None, path)
    assert w.numpy() == [1.0]


def test_saved_model_with_a_vocabulary(exchange, tmp_path, real_tf):
    writer, reader = exchange
    folder, vocabulary = str(tmp_path / "export"), tmp_path / "words.txt"
    vocabulary.write_text("a\nb\nc\n")
    with new_session(writer) as session:
        ids, y, _ = model(writer, session)
        lines = writer.lookup.TextFileInitializer(
            str(vocabulary), writer.string, -2, writer.int64, -1
        )
        words = writer.placeholder(writer.string, [None])
        found = writer.lookup.StaticHashTable(lines, -1).lookup(words)
        inputs, outputs = {"ids": ids, "words": words}, {"y": y, "found": found}
        writer.saved_model.simple_save(
            session, folder, inputs, outputs, writer.tables_initializer()
        )
        expected = session.run(y, {ids: IDS})
    vocabulary.unlink()
    with new_session(reader) as session:
        meta_graph = reader.saved_model.load(session, ["serve"], folder)
        signature = meta_graph.signature_def["serving_default"]
        assert reader.saved_model.is_valid_signature(signature)
        feeds = {signature.inputs["ids"].name: IDS, signature.inputs["words"].name: ["c", "z"]}
        tensor = reader.saved_model.get_tensor_from_tensor_info
        results = session.run({key: tensor(x) for key, x in signature.outputs.items()}, feeds)
    close(results["y"], expected)
    assert results["found"].tolist() == [2, -1]
    served = reader.saved_model.load_v2(folder)
    close(
        served.signatures["serving_default"](
            ids=reader.constant(IDS), words=reader.constant(["a"])
        )["y"],
        expected,
    )


def test_builder_with_two_graphs(exchange, tmp_path):
    writer, reader = exchange
    folder = str(tmp_path / "export")
    builder = writer.saved_model.Builder(folder)
    with new_session(writer) as session:
        session.run(writer.Variable(3.0, name="w").initializer)
        builder.add_meta_graph_and_variables(session, ["train"], strip_default_attrs=True)
    with new_session(writer):
        writer.multiply(writer.Variable(0.0, name="w"), 2, name="twice")
        builder.add_meta_graph(["serve", "gpu"])
    assert not reader.saved_model.contains_saved_model(folder)
    builder.save(as_text=True)
    with new_session(reader) as session:
        with pytest.raises(RuntimeError, match="tags"):
            reader.saved_model.loader.load(session, ["serve"], folder)
        reader.saved_model.loader.load(session, ["gpu", "serve"], folder, import_scope="m")
        assert session.run("m/twice:0") == 6
    with pytest.raises(AssertionError, match="already exists"):
        writer.saved_model.Builder(folder)


def test_a_session_loads_a_v2_export(real_tf, tmp_path):
    module = real_tf.Module()
    module.w = real_tf.Variable(TABLE)
    module.f = real_tf.function(lambda x: x * module.w, [real_tf.TensorSpec([])])
    real_tf.saved_model.save(module, str(tmp_path), module.f)
    with new_session(tf1) as session:
        signature = tf1.saved_model.load(session, ["serve"], tmp_path).signature_def[
            "serving_default"
        ]
        close(
            session.run(signature.outputs["output_0"].name, {signature.inputs["x"].name: 2}),
            TABLE * 2,
        )


def test_a_loaded_model_writes_files_only_if_allowed(tmp_path):
    folder, written = tmp_path / "export", tmp_path / "written"
    with new_session(tf1) as session:
        x = tf1.placeholder(tf1.float32)
        tf1.write_file(str(written), "text")
        tf1.saved_model.simple_save(
            session, folder, {"x": x}, {"y": x}, session.graph.get_operations()[-1]
        )
    with new_session(tf1) as session, pytest.raises(tf1.errors.PermissionDeniedError):
        tf1.saved_model.load(session, ["serve"], folder)
    assert not written.exists()
    with new_session(tf1) as session:
        options = tensorbrook.saved_model.LoadOptions(allow_file_writes=True)
        tf1.saved_model.load(session, ["serve"], folder, options=options)
    assert written.read_text() == "text"


def run_frozen(tf, graph_def, output, feeds):
    assert not {node.op for node in graph_def.node} & {
        "VarHandleOp",
        "VariableV2",
        "ReadVariableOp",
    }
    with new_session(tf) as session:
        tf.import_graph_def(tf.GraphDef.FromString(graph_def.SerializeToString()), name="")
        return session.run(output, feeds)


def test_frozen_graph(exchange):
    writer, reader = exchange
    with new_session(writer) as session:
        ids, y, _ = model(writer, session)
        expected = session.run(y, {ids: IDS})
        frozen = writer.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    close(run_frozen(reader, frozen, "y:0", {"ids:0": IDS}), expected)
    smaller = tf1.graph_util.remove_training_nodes(frozen, ["y"])
    assert len(smaller.node) < len(frozen.node)
    close(run_frozen(reader, smaller, "y:0", {"ids:0": IDS}), expected)


def test_freezing_refuses_a_variable_that_changes():
    with new_session(tf1) as session:
        w = tf1.Variable(1.0, name="w")
        tf1.assign_add(w, 1.0, name="y")
        session.run(w.initializer)
        with pytest.raises(ValueError, match="Cannot freeze the variable 'w'"):
            tf1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])


def test_frozen_function(real_tf):
    tf = tensorbrook
    table, w = tf.Variable(TABLE), tf.Variable(TABLE[:3])
    layer = tf.function(lambda h: tf.tanh(h @ w))

    @tf.function
    def function(ids):
        rows = layer(tf.gather(table, ids))
        for _ in tf.range(2):
            rows = layer(rows) if ids[0] > 0 else rows + tf.gather(table, ids)
        return rows

    expected = function(tf.constant(IDS))
    frozen = convert_variables_to_constants_v2(
        function.get_concrete_function(tf.TensorSpec([None], tf.int32))
    )
    w.assign(w * 0)
    close(frozen(tf.constant(IDS))[0], expected)
    close(frozen(ids=tf.constant(IDS))[0], expected)
    assert [tensor.name for tensor in (*frozen.inputs, *frozen.outputs)] == ["ids:0", "Identity:0"]
    graph_def = frozen.graph.as_graph_def()
    assert "MatMul" in {node.op for node in graph_def.node}
    close(run_frozen(real_tf.compat.v1, graph_def, "Identity:0", {"ids:0": IDS}), expected)


@pytest.fixture
def old_export(real_tf, tmp_path):
    """A checkpoint and meta graph with reference variables, Switch and Merge; and its answer."""
    tf = real_tf.compat.v1
    tf.disable_control_flow_v2()
    tf.disable_resource_variables()
    try:
        with new_session(tf) as session:
            ids, y, step = model(tf, session)
            path = tf.train.Saver().save(session, str(tmp_path / "old"))
            session.run(step, {ids: IDS})
            return path, session.run(y, {ids: IDS})
    finally:
        tf.enable_control_flow_v2()
        tf.enable_resource_variables()


def test_an_old_graph_is_trained_saved_and_frozen(old_export, real_tf, tmp_path):
    path, expected = old_export
    with new_session(tf1) as session:
        saver = tf1.train.import_meta_graph(path + ".meta")
        saver.restore(session, path)
        session.run("Adam", {"ids:0": IDS})
        again = saver.save(session, tmp_path / "again")
        frozen = tf1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    for tf in (tf1, real_tf.compat.v1):
        close(run_frozen(tf, frozen, "y:0", {"ids:0": IDS}), expected)
        with new_session(tf) as session:
            tf.train.import_meta_graph(again + ".meta").restore(session, again)
            close(session.run("y:0", {"ids:0": IDS}), expected)


def test_a_loaded_signature_is_frozen(real_tf, tmp_path):
    module = real_tf.Module()
    module.w = real_tf.Variable(TABLE)
    module.f = real_tf.function(lambda x: {"y": x * module.w}, [real_tf.TensorSpec([])])
    real_tf.saved_model.save(module, str(tmp_path), module.f)
    loaded = tensorbrook.saved_model.load(tmp_path)
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"])
    close(frozen(x=tensorbrook.constant(2.0))[0], TABLE * 2)
    graph_def = frozen.graph.as_graph_def()
    assert not graph_def.library.function
    close(run_frozen(real_tf.compat.v1, graph_def, "Identity:0", {"x:0": 2}), TABLE * 2)


def test_warm_start_renames(both, tmp_path):
    with new_session(tf1) as session:
        session.run(tf1.Variable(TABLE, name="old").initializer)
        tf1.train.Saver().save(session, tmp_path / "m")
    with new_session(tf1) as session:
        new, other = tf1.get_variable("new", [4, 3]), tf1.Variable(1.0)
        tf1.train.warm_start(tmp_path, "new", var_name_to_prev_var_name={"new": "old"})
        session.run(tf1.global_variables_initializer())
        close(new.eval(), TABLE)
        assert other.eval() == 1


def test_object_checkpoint_under_a_manager(tmp_path):
    w = tensorbrook.Variable(1.0)
    checkpoint = tf1.train.Checkpoint(w=w)
    path = tf1.train.CheckpointManager(checkpoint, tmp_path, 1).save()
    w.assign(2.0)
    checkpoint.restore(path).assert_consumed()
    assert w.numpy() == 1


def test_old_names_of_file_functions(tmp_path):
    gfile, folder = tf1.gfile, str(tmp_path / "a" / "b")
    gfile.MakeDirs(dirname=folder)
    with gfile.FastGFile(f"{folder}/x", "w") as file:
        file.write("text")
    gfile.Copy(oldpath=f"{folder}/x", newpath=f"{folder}/y")
    gfile.Rename(oldname=f"{folder}/x", newname=f"{folder}/z")
    assert sorted(gfile.ListDirectory(folder)) == ["y", "z"]
    assert gfile.Glob(f"{folder}/z*") == [f"{folder}/z"]
    assert next(gfile.Walk(str(tmp_path), in_order=False))[0] == folder
    gfile.DeleteRecursively(folder)
    assert not gfile.Exists(filename=folder)
