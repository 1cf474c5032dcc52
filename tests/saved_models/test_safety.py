"""Damaged exports, failed saves, and what a loaded model is kept from doing."""

import contextlib
import random

import pytest

import tensorbrook as tf
from tensorbrook._src.core import registry
from tensorbrook._src.core.op import Effect
from tensorbrook._src.formats.protos import parsing, structures
from tensorbrook._src.saving.models import checksum, files
from tests.saved_models.models import export, traced


@contextlib.contextmanager
def editing(folder):
    """Rewrites an export as another tool would, with no checksum."""
    proto = files.read_saved_model(folder).proto
    yield proto.meta_graphs[0]
    (folder / "saved_model.pb").write_bytes(proto.SerializeToString())


def test_every_flipped_bit_and_every_cut_is_noticed(tmp_path):
    sealed = checksum.seal(b"\x08\x01\x12\x02\x0a\x00")
    flips = (
        sealed[:i] + bytes([sealed[i] ^ 1 << bit]) + sealed[i + 1 :]
        for i in range(len(sealed))
        for bit in range(8)
    )
    for damaged in (*flips, *(sealed[:length] for length in range(len(sealed)))):
        (tmp_path / "saved_model.pb").write_bytes(damaged)
        with pytest.raises(tf.errors.DataLossError, match=r"saved_model\.pb"):
            files.read_saved_model(tmp_path)
    (tmp_path / "saved_model.pb").write_bytes(sealed)
    assert files.read_saved_model(tmp_path).proto.saved_model_schema_version == 1


def test_an_export_that_another_tool_rewrote_loads(tmp_path):
    observe, folder = export(tf, "updates", tmp_path), tmp_path / "export"
    with editing(folder) as meta_graph:
        meta_graph.meta_info_def.tags.append("edited")
    assert int(observe(tf, tf.saved_model.load(folder, ["serve", "edited"]))[0]) == 10
    (folder / "saved_model.pbtxt").write_text(parsing.to_text(files.read_saved_model(folder).proto))
    (folder / "saved_model.pb").unlink()
    assert int(observe(tf, tf.saved_model.load(folder))[0]) == 10


def test_a_missing_export(tmp_path):
    with pytest.raises(OSError, match="does not exist"):
        tf.saved_model.load(tmp_path)
    export(tf, "dense", tmp_path)
    with pytest.raises(OSError, match="Give the folder"):
        tf.saved_model.load(tmp_path / "export" / "saved_model.pb")


@pytest.mark.parametrize("name", ["containers", "tables", "custom_gradients"])
def test_damage_without_a_checksum_gives_a_proper_error(name, tmp_path):
    export(tf, name, tmp_path)
    folder, rng = tmp_path / "export", random.Random(0)
    proto = files.read_saved_model(folder).proto
    data = proto.SerializeToString()
    start = len(data) - proto.meta_graphs[0].object_graph_def.ByteSize()
    for _ in range(150):
        damaged = bytearray(data)
        damaged[rng.randrange(start, len(data))] ^= 1 << rng.randrange(8)
        (folder / "saved_model.pb").write_bytes(damaged)
        # A renamed variable is one that the checkpoint lacks.
        with contextlib.suppress(tf.errors.OpError, AssertionError, NotImplementedError):
            tf.saved_model.load(folder)


@pytest.mark.parametrize(
    "filename", ["../../a/x", "/etc/hostname", "a/../../x", "ram://x", "..\\x"]
)
def test_an_asset_cannot_be_outside_the_folder(filename, tmp_path):
    export(tf, "assets", tmp_path)
    with editing(tmp_path / "export") as meta_graph:
        meta_graph.asset_file_def[0].filename = filename
    with pytest.raises(tf.errors.DataLossError, match="outside the model's folder"):
        tf.saved_model.load(tmp_path / "export")


def test_declared_sizes_are_refused_or_cost_nothing(tmp_path):
    export(tf, "containers", tmp_path)
    with editing(tmp_path / "export") as meta_graph:
        nodes = meta_graph.object_graph_def.nodes
        nodes[nodes[0].children[0].node_id].children[0].local_name = str(10**12)
    with pytest.raises(tf.errors.DataLossError, match="gaps"):
        tf.saved_model.load(tmp_path / "export")
    export(tf, "dense", tmp_path)
    with editing(tmp_path / "export") as meta_graph:
        meta_graph.object_graph_def.nodes[1].variable.shape.dim[0].size = 10**15
    with pytest.raises(tf.errors.DataLossError, match="shape"):
        tf.saved_model.load(tmp_path / "export")


def test_a_failed_save_leaves_the_old_version(tmp_path):
    observe, folder = export(tf, "updates", tmp_path), tmp_path / "export"
    before = sorted(folder.rglob("*"))
    module = tf.Module()
    module.count, module.lost = tf.Variable(7), tf.saved_model.Asset(tmp_path / "missing.txt")
    with pytest.raises(tf.errors.NotFoundError, match=r"missing\.txt"):
        tf.saved_model.save(module, folder)
    assert sorted(folder.rglob("*")) == before
    assert int(observe(tf, tf.saved_model.load(folder))[0]) == 10


WRITERS = {
    "write_file": lambda path: tf.io.write_file(path, "text"),
    "print": lambda path: tf.print("text", output_stream=f"file://{path}"),
    "checkpoint": lambda path: tf.raw_ops.SaveV2(
        prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[1.0]
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_loaded_model_writes_files_only_with_permission(writer, jit, tmp_path):
    @traced(tf, [])
    def f(x):
        if x > 0:
            WRITERS[writer](str(tmp_path / "written"))
        return x

    tf.saved_model.save(f, tmp_path / "export")
    loaded = tf.saved_model.load(tmp_path / "export")
    assert float(loaded(-1.0)) == -1
    with pytest.raises(tf.errors.PermissionDeniedError, match="allow_file_writes=True"):
        loaded(1.0)
    assert not list(tmp_path.glob("written*"))
    tf.saved_model.save(loaded, tmp_path / "again")
    options = tf.saved_model.LoadOptions(allow_file_writes=True)
    tf.saved_model.load(tmp_path / "again", options=options)(1.0)
    assert list(tmp_path.glob("written*"))


def test_an_initializer_cannot_write_while_the_model_loads(tmp_path):
    class Writing(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self):
            return tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.string)

        def _initialize(self):
            tf.io.write_file(str(tmp_path / "written"), "text")

    tf.saved_model.save(Writing(), tmp_path / "export")
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.saved_model.load(tmp_path / "export")
    assert not (tmp_path / "written").exists()


def test_a_loaded_model_calls_python_only_with_permission(jit, tmp_path):
    calls = []
    f = traced(tf, [])(lambda x: tf.numpy_function(lambda a: calls.append(a) or a, [x], tf.float32))
    tf.saved_model.save(f, tmp_path)
    with pytest.raises(tf.errors.PermissionDeniedError, match="allow_python_calls=True"):
        tf.saved_model.load(tmp_path)(1.0)
    assert not calls
    options = tf.saved_model.LoadOptions(allow_python_calls=True)
    assert float(tf.saved_model.load(tmp_path, options=options)(2.0)) == 2


def test_every_op_with_an_outside_effect_is_accounted_for():
    """A new op of this kind must say what it reaches, or else be listed here."""
    harmless = """
        Assert CheckNumerics CheckNumericsV2 Timestamp VarHandleOp HashTableV2 MutableHashTableV2
        MutableHashTableOfTensorsV2 MutableDenseHashTableV2 MatchingFiles ReadFile Restore
        RestoreSlice RestoreV2 CollectiveReduce CollectiveReduceV2
    """
    # These act on a writer, and the op that opens one says that it writes files.
    harmless += """
        SummaryWriter CloseSummaryWriter FlushSummaryWriter WriteSummary WriteRawProtoSummary
        WriteGraphSummary
    """
    # These run a dataset's functions, whose own ops are guarded.
    harmless += """
        AnonymousIteratorV3 IteratorV2 OneShotIterator MakeIterator IteratorGetNext
        IteratorGetNextSync IteratorGetNextAsOptional IteratorToStringHandle
        IteratorFromStringHandleV2 DatasetToSingleElement ReduceDataset
    """
    # Queues hold tensors in memory, and readers only read files.
    harmless += """
        FIFOQueueV2 FixedLengthRecordReaderV2 IdentityReaderV2 PaddingFIFOQueueV2 PriorityQueueV2
        QueueCloseV2 QueueDequeueManyV2 QueueDequeueUpToV2 QueueDequeueV2 QueueEnqueueManyV2
        QueueEnqueueV2 QueueIsClosedV2 QueueSizeV2 RandomShuffleQueueV2 ReaderNumRecordsProducedV2
        ReaderNumWorkUnitsCompletedV2 ReaderReadUpToV2 ReaderReadV2 ReaderResetV2 TFRecordReaderV2
        TextLineReaderV2 WholeFileReaderV2
    """
    external = {name: op for name, op in registry.all_ops().items() if op.effect is Effect.EXTERNAL}
    assert {name for name, op in external.items() if op.reaches is None} <= set(harmless.split())


def random_structure(rng, depth):
    leaves = [None, True, -(2**63), 0.5, "é", tf.int8, tf.TensorShape([None, 2])]
    leaves += [tf.TensorSpec(None, name="a"), tf.RaggedTensorSpec([2, None]), tf.SparseTensorSpec()]
    if not depth or rng.random() < 0.3:
        return rng.choice(leaves)
    items = [random_structure(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice([list, tuple, lambda items: {str(i): v for i, v in enumerate(items)}])(items)


def test_structures_survive_encoding():
    rng = random.Random(0)
    for _ in range(200):
        value = random_structure(rng, 4)
        assert repr(structures.decode(structures.encode(value))) == repr(value)
