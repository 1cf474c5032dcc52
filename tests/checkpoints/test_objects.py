"""tf.train.Checkpoint."""

import copy
import gc
import threading
import tracemalloc
import warnings

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.state.trackable import AutoTrackable

ASSERTIONS = ("assert_consumed", "assert_existing_objects_matched", "assert_nontrivial_match")


@pytest.fixture
def prefix(tmp_path):
    return f"{tmp_path}/ckpt"


@pytest.fixture(params=["ours to theirs", "theirs to ours", "ours to ours"])
def pair(request, real_tf):
    return [tf if side == "ours" else real_tf for side in request.param.split(" to ")]


def everything(tf, n):
    class Notes(tf.train.experimental.PythonState):
        text = b"%d" % n

        def serialize(self):
            return self.text

        def deserialize(self, string_value):
            self.text = string_value

    model = tf.Module()
    model.kernel = tf.Variable([n, 2.0], name="kernel")
    model.named = {"b/.x": tf.Variable(n), "a": [3, tf.Variable(str(n))]}
    model.pair = (tf.Variable(n > 1), 2)
    model.shared, model.cycle = model.kernel, model
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
    table.insert([f"k{n}"], [n])
    generator = tf.random.Generator.from_seed(n)
    return tf.train.Checkpoint(model=model, table=table, generator=generator, notes=Notes())


def state_of(checkpoint):
    model, table = checkpoint.model, checkpoint.table
    tensors = [model.kernel, model.named["b/.x"], model.named["a"][1], model.pair[0]]
    tensors += [*table.export(), checkpoint.generator.state]
    return [np.asarray(tensor.numpy()).tolist() for tensor in tensors], checkpoint.notes.text


def test_objects_are_exchanged(pair, prefix):
    saved, restored = everything(pair[0], 5), everything(pair[1], 1)
    restored.restore(saved.save(prefix)).assert_consumed()
    assert state_of(restored) == state_of(saved)
    assert int(restored.save_counter) == 1


@pytest.mark.parametrize("with_root", [False, True])
def test_keys_and_object_graph_are_tensorflows(real_tf, prefix, with_root):
    def written(tf):
        checkpoint = everything(tf, 5)
        if with_root:
            checkpoint = tf.train.Checkpoint(checkpoint.model, extra=checkpoint.table)
        path = checkpoint.save(prefix + tf.__name__)
        graph = tf.train.load_variable(path, "_CHECKPOINTABLE_OBJECT_GRAPH")
        return tf.train.list_variables(path), pb.TrackableObjectGraph.FromString(graph)

    assert written(tf) == written(real_tf)


@pytest.mark.parametrize(
    "keys", [np.arange(1, 300) * 64, [b"k" * n for n in range(1, 40)], [[5, 6], [6, 5]]]
)
def test_dense_tables_are_exchanged(pair, prefix, keys):
    def new_table(tf):
        like = np.asarray(keys[0])
        reserved = [b"", b"gone"] if like.dtype.kind == "S" else [like * 0, like * 0 - 1]
        dtype = tf.constant(reserved[0]).dtype
        return tf.lookup.experimental.DenseHashTable(dtype, tf.int64, -1, *reserved)

    keys = keys if isinstance(keys[0], bytes) else np.asarray(keys, np.int64)
    saved, restored = map(new_table, pair)
    saved.insert(keys, np.arange(len(keys)))
    saved.remove(pair[0].constant(keys[:1]))
    pair[1].train.Checkpoint(t=restored).read(pair[0].train.Checkpoint(t=saved).write(prefix))
    assert restored.lookup(pair[1].constant(keys)).numpy().tolist() == [-1, *range(1, len(keys))]
    assert int(restored.size()) == len(keys) - 1


@pytest.mark.parametrize("children", ["ab", "a", "abc", "q", "", "abM", "Ab"])
def test_assertions_agree_with_tensorflow(real_tf, prefix, children):
    def verdicts(tf):
        saved = tf.train.Checkpoint(a=tf.Variable(1.0), b=tf.Variable(2.0))
        for path in (saved.write(prefix), saved.save(prefix), None):
            for method in ("read", "restore"):
                objects = {
                    n.lower(): tf.Module() if n.isupper() else tf.Variable(0.0) for n in children
                }
                checkpoint = tf.train.Checkpoint(**objects)
                status = getattr(checkpoint, method)(path).expect_partial()
                for name in ASSERTIONS:
                    try:
                        yield getattr(status, name)() is status
                    except AssertionError:
                        yield False

    assert list(verdicts(tf)) == list(verdicts(real_tf))


def test_objects_made_later_get_their_values(prefix):
    path = everything(tf, 5).write(prefix)
    checkpoint = tf.train.Checkpoint()
    status = checkpoint.read(path).expect_partial()
    model = checkpoint.model = tf.Module()
    model.named = {}
    model.named["b/.x"] = tf.Variable(0)
    model.named.setdefault("a", [3]).append(tf.Variable(""))
    model.pair = (tf.Variable(False), 2)
    assert [v.numpy() for v in model.variables] == [b"5", 5, True]
    status.assert_existing_objects_matched()
    model.named["b/.x"] = tf.Variable(0)
    assert int(model.named["b/.x"]) == 0


def test_a_variable_made_while_tracing_gets_its_value(prefix, jit):
    model = tf.Module()

    @tf.function
    def step():
        if not hasattr(model, "count"):
            model.count = tf.Variable(0)
        return model.count.assign_add(1)

    tf.train.Checkpoint(model).read(tf.train.Checkpoint(count=tf.Variable(5)).write(prefix))
    assert [int(step()), int(step())] == [6, 7]


def test_the_latest_restore_wins_and_copies_do_not_wait(prefix):
    checkpoint = tf.train.Checkpoint()
    for value in (1, 2):
        path = tf.train.Checkpoint(v=tf.Variable(value)).write(f"{prefix}{value}")
        checkpoint.read(path).expect_partial()
    twin = copy.deepcopy(checkpoint)
    checkpoint.v, twin.v = tf.Variable(0), tf.Variable(0)
    assert (int(checkpoint.v), int(twin.v)) == (2, 0)


class Momentum(AutoTrackable):
    def __init__(self):
        vars(self)["slots"] = {}

    def get_slot_names(self):
        return ["momentum"]

    def get_slot(self, variable, name):
        return self.slots[variable.ref()]

    def build(self, variable):
        slot = self.slots[variable.ref()] = tf.Variable(0.0)
        self._slot_added(variable, "momentum", slot)
        return slot


def test_slots_are_exchanged_and_deferred(real_tf, prefix):
    theirs = real_tf.train.Checkpoint(
        v=real_tf.Variable(1.0), opt=real_tf.compat.v1.train.MomentumOptimizer(0.1, 0.9)
    )
    theirs.opt._create_slots([theirs.v])
    their_slot = theirs.opt.get_slot(theirs.v, "momentum").assign(3.0)
    ours = tf.train.Checkpoint(opt=Momentum())
    status = ours.read(theirs.write(prefix))
    ours.v = tf.Variable(0.0)
    slot = ours.opt.build(ours.v)
    assert float(slot) == 3
    status.assert_consumed()
    slot.assign(4.0)
    keys = tf.train.list_variables(prefix)
    theirs.read(ours.write(prefix)).assert_consumed()
    assert (float(their_slot), tf.train.list_variables(prefix)) == (4, keys)
    skip = tf.train.CheckpointOptions(experimental_skip_slot_variables=True)
    slot.assign(5.0)
    ours.read(prefix, skip)
    assert float(slot) == 5
    assert len(tf.train.list_variables(ours.write(prefix, skip))) == len(keys) - 1


def test_custom_tensors_keep_their_names(prefix):
    class Pair(AutoTrackable):
        def _serialize_to_tensors(self):
            return {"a.b/c": tf.constant(1), "-z": tf.constant([2.0])}

        def _restore_from_tensors(self, tensors):
            self.found = {name: tensor.numpy().tolist() for name, tensor in tensors.items()}

    checkpoint = tf.train.Checkpoint(pair=Pair())
    checkpoint.read(checkpoint.write(prefix)).assert_consumed()
    assert checkpoint.pair.found == {"a.b/c": 1, "-z": [2.0]}


@pytest.mark.parametrize("version", [1, 2])
def test_savers_checkpoints_are_matched_by_name(real_tf, prefix, version):
    variables = {"scope/w": real_tf.Variable(3.0), "b": real_tf.Variable(4.0)}
    real_tf.compat.v1.train.Saver(variables, write_version=version).save(None, prefix)
    with tf.name_scope("scope"):
        checkpoint = tf.train.Checkpoint(x=tf.Variable(0.0, name="w"), rest=[])
    status = checkpoint.restore(prefix).assert_consumed()
    checkpoint.rest += [tf.Variable(0.0, name="b"), tf.Variable(0.0, name="other")]
    assert [float(v) for v in (checkpoint.x, *checkpoint.rest)] == [3, 4, 0]
    with pytest.raises(AssertionError, match="rest/1"):
        status.assert_consumed()


def test_a_saved_models_folder_restores(real_tf, prefix):
    real_tf.saved_model.save(real_tf.train.Checkpoint(v=real_tf.Variable(3)), prefix)
    checkpoint = tf.train.Checkpoint(v=tf.Variable(0))
    checkpoint.restore(prefix)
    assert int(checkpoint.v) == 3


def warnings_of(action):
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
        gc.collect()
    return caught


def test_a_mistyped_attribute_warns_at_once_with_the_nearest_name(prefix):
    path = tf.train.Checkpoint(model={"w": tf.Variable(1.0)}).save(prefix)
    checkpoint = tf.train.Checkpoint(modle={"w": tf.Variable(0.0)}, step=tf.Variable(0))
    (warning,) = warnings_of(lambda: checkpoint.restore(path))
    assert "model/w/.ATTRIBUTES/VARIABLE_VALUE (the nearest name is 'modle/w')" in str(
        warning.message
    )
    assert warning.filename == __file__
    assert not warnings_of(lambda: checkpoint.restore(path).expect_partial())


def test_a_new_variable_beside_an_unbuilt_model_is_no_mistake(prefix):
    path = tf.train.Checkpoint(model={"w": tf.Variable(1.0)}).save(prefix)
    checkpoint = tf.train.Checkpoint(model={}, best=tf.Variable(0.0))
    assert not warnings_of(lambda: checkpoint.restore(path))
    checkpoint.model["w"] = tf.Variable(0.0)
    assert float(checkpoint.model["w"]) == 1


def test_values_that_are_never_taken_warn_only_at_the_end(prefix):
    path = tf.train.Checkpoint(w=tf.Variable(1.0)).save(prefix)
    waiting = [tf.train.Checkpoint(), tf.train.Checkpoint()]
    assert not warnings_of(lambda: (waiting[0].restore(path), waiting[1].read(path)))
    waiting[1].w = tf.Variable(0.0)
    assert not warnings_of(waiting.pop)
    assert len(warnings_of(waiting.pop)) == 1


@pytest.mark.parametrize(
    ("last", "error"),
    [
        ([0.0], ValueError),
        ([0, 0], tf.errors.InvalidArgumentError),
        ([0.0, 0], tf.errors.DataLossError),
    ],
)
def test_a_failed_restore_changes_nothing(prefix, last, error):
    tf.train.Checkpoint(a=tf.Variable(1.0), b=tf.Variable([2.0, 3.0])).write(prefix)
    with open(f"{prefix}.data-00000-of-00001", "r+b") as file:
        file.seek(8)
        file.write(b"\1")
    checkpoint = tf.train.Checkpoint(a=tf.Variable(0.0), b=tf.Variable(last))
    with pytest.raises(error, match="b/"):
        checkpoint.read(prefix)
    assert float(checkpoint.a) == 0


def test_restoring_leaves_snapshots_and_functions_right(prefix, jit):
    variable = tf.Variable(np.ones((64, 64), "float32"))
    total = tf.function(lambda: tf.reduce_sum(tf.ones([8, 64]) @ variable))
    checkpoint = tf.train.Checkpoint(v=variable)
    checkpoint.write(prefix)
    for keeps_snapshot in (True, False):
        variable.assign(variable * 2)
        snapshot = variable.read_value() if keeps_snapshot else tf.constant(2.0)
        assert float(total()) == float(total()) == 2 * 8 * 64 * 64
        checkpoint.read(prefix)
        assert float(total()) == 8 * 64 * 64
        assert np.all(snapshot.numpy() == 2)


def test_a_variable_of_unknown_shape_takes_the_saved_shape(prefix):
    checkpoint = tf.train.Checkpoint(v=tf.Variable([0], shape=[None]))
    checkpoint.read(tf.train.Checkpoint(v=tf.Variable([1, 2])).write(prefix))
    assert checkpoint.v.numpy().tolist() == [1, 2]


def test_saving_and_restoring_copy_no_weights(prefix):
    tf.train.Checkpoint().read(tf.train.Checkpoint().write(prefix))
    checkpoint = tf.train.Checkpoint(v=tf.Variable(np.arange(2_000_000.0)))
    tracemalloc.start()
    checkpoint.read(checkpoint.write(prefix))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3_000_000


def test_a_function_can_write_but_not_save(prefix, jit):
    checkpoint = tf.train.Checkpoint(v=tf.Variable(1))

    @tf.function
    def step(path):
        checkpoint.v.assign_add(1)
        written = checkpoint.write(path)
        checkpoint.v.assign_add(10)
        return written

    for expected in (2, 13):
        path = step(tf.constant(prefix))
        assert tf.train.load_variable(path.numpy(), "v/.ATTRIBUTES/VARIABLE_VALUE") == expected
    for method in (checkpoint.save, checkpoint.restore):
        with pytest.raises(NotImplementedError, match="outside the function"):
            tf.function(method)(prefix)


def test_a_background_save_writes_a_snapshot_and_reports_failure(prefix):
    checkpoint, called = tf.train.Checkpoint(v=tf.Variable(np.ones(50_000))), []
    callbacks = [called.append, lambda: called.append(threading.current_thread().name)]
    options = tf.train.CheckpointOptions(enable_async=True, experimental_write_callbacks=callbacks)
    path = checkpoint.save(prefix, options)
    checkpoint.v.assign_add(np.ones(50_000))
    checkpoint.restore(path)
    assert np.all(checkpoint.v.numpy() == 1)
    assert called == [path, "checkpoint writer"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading, "excepthook", called.append)
        checkpoint.write(f"{path}.index/below", options)
        with pytest.raises(tf.errors.OpError):
            checkpoint.sync()
    assert len(called) == 3


def test_wrong_arguments_are_refused(prefix):
    for arguments in ({"v": 1}, {"root": 1}, {"root": everything(tf, 1), "table": tf.Module()}):
        with pytest.raises(ValueError):
            tf.train.Checkpoint(**arguments)
    with pytest.raises(tf.errors.NotFoundError, match=prefix):
        tf.train.Checkpoint().restore(prefix)


def test_a_chain_of_objects_may_be_long(prefix):
    def chain(value):
        head = last = tf.train.Checkpoint(v=tf.Variable(value))
        for _ in range(1500):
            head = tf.train.Checkpoint(n=head)
        return head, last

    head, last = chain(0)
    head.read(chain(7)[0].write(prefix)).assert_consumed()
    assert int(last.v) == 7


def test_views_agree_with_tensorflow(real_tf, prefix):
    def seen(tf):
        view = tf.train.CheckpointView(everything(tf, 1).write(prefix))
        other = tf.train.Checkpoint(model=everything(tf, 1).model, extra=tf.Variable(1))
        matched, only_saved, only_here = view.diff(other)
        objects = tf.train.TrackableView(other)
        sizes = len(only_here), len(objects.descendants()), list(objects.children(other))
        return view.children(0), view.descendants(), sorted(matched), sorted(only_saved), sizes

    assert seen(tf) == seen(real_tf)
