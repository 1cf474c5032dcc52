"""What each release wrote still opens, whole."""

import inspect
import pickle
import shutil
from pathlib import Path

import pytest

import tensorbrook as tf
from tensorbrook._src.data.cursors import Cursor
from tests.data.support import numbers, outcomes
from tests.flow.parity import assert_same
from tests.stored import contents


@pytest.fixture(autouse=True, params=sorted(contents.FOLDER.iterdir()), ids=lambda path: path.name)
def _in_a_copy_of_the_files(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "files"))


@pytest.mark.parametrize("name", contents.PIPELINES)
def test_an_iterator_goes_on_where_it_was_saved(name):
    whole, resumed = (iter(contents.PIPELINES[name]()) for _ in range(2))
    tf.train.Checkpoint(**{name: resumed}).read("iterators").expect_partial()
    expected = outcomes(tf, whole)[contents.ELEMENTS_BEFORE_SAVING :]
    assert expected
    assert_same(outcomes(tf, resumed), expected)


def _kinds_of(base):
    return {base, *(kind for each in base.__subclasses__() for kind in _kinds_of(each))}


def test_the_saved_iterators_hold_every_stage():
    reader = tf.train.load_checkpoint("iterators")
    keys = [key for key in reader.get_variable_to_shape_map() if key.endswith("ITERATOR_STATE")]
    states = b"".join(reader.get_tensor(key)[0] for key in keys).decode()
    # Whether other layers' stages are loaded depends on the tests that ran before.
    own = (kind for kind in _kinds_of(Cursor) if "._src.data." in kind.__module__)
    stages = {kind.__name__ for kind in own if not kind.__subclasses__()}
    # These become other stages, are opened by other stages, or cannot be saved.
    exempt = {"ShapedBatch", "Slices", "_Draws", "Save", "Generator"}
    assert {name for name in stages if f'"{name}"' not in states} <= exempt


def test_a_saved_dataset():
    elements = list(tf.data.Dataset.load("dataset"))
    assert [each["text"] for each in elements] == [b"0", b"1", b"2", b"3", b"4"]
    assert elements[3]["ragged"].to_list() == [[], [0], [0, 1]]


@pytest.mark.parametrize("build", [contents.cached, contents.snapshotted])
def test_a_kept_pass_is_not_computed_again(build):
    calls = []
    assert numbers(build(calls)) == [0, 1, 2, 3, 4]
    assert not calls


def test_a_checkpoint():
    job, fresh = contents.job(), contents.job()
    job.restore(tf.train.latest_checkpoint("job")).assert_consumed()
    assert job.model.weight.numpy().tolist() == [3, 4]
    assert job.table.lookup(tf.constant("key")) == 6
    fresh.generator.normal([])
    assert job.generator.normal([]) == fresh.generator.normal([])
    assert numbers(job.iterator) == numbers(fresh.iterator)[1:]


def test_a_saved_model_runs_and_trains():
    model = tf.saved_model.load("export")
    with tf.GradientTape() as tape:
        result = model.power(tf.ones(2), 2)
    assert result.numpy().tolist() == [9, 16]
    assert tape.gradient(result, model.weight).numpy().tolist() == [18, 24]
    served = model.signatures["serving_default"](x=tf.ones(2), steps=tf.constant(1))
    assert served["output_0"].numpy().tolist() == [3, 4]


def _state_of(value):
    """Instances must have the attributes that today's methods use."""
    if isinstance(value, tf.Module):
        return set(vars(value)), repr(value.variables), value.name
    names = set() if inspect.isroutine(value) else set(getattr(value, "__dict__", ()))
    return type(value), names, str(value) if " at 0x" not in str(value) else None


def test_pickles():
    loaded, expected = pickle.loads(Path("values.pickle").read_bytes()), contents.values()
    for name, value in expected.items():
        assert _state_of(loaded[name]) == _state_of(value), name
    assert loaded["options"] == expected["options"]
    assert loaded["function"] is tf.nn.relu
    assert loaded["variable"].assign_add([1, 1]).numpy().tolist() == [4, 5]
    assert loaded["model"].power(tf.ones(2), 3).numpy().tolist() == [1, 8]
