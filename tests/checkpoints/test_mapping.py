"""Large tensors stay in their checkpoint, and keep their values whatever happens to it."""

import gc
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import mapped_files
from tensorbrook._src.formats.checkpoints import bundle

VALUES = np.random.default_rng(0).standard_normal((2, 512, 512), np.float32)


class Model(tf.Module):
    def __init__(self, values):
        self.first, self.second = map(tf.Variable, values)

    @tf.function(input_signature=[tf.TensorSpec([None, 512])])
    def __call__(self, x):
        return x @ self.first + x @ self.second


@pytest.fixture
def data(tmp_path, monkeypatch):
    """The data file of a saved model."""
    monkeypatch.setattr(bundle, "_SMALLEST_MAPPED_CHECKPOINT", 0)
    tf.saved_model.save(Model(VALUES), str(tmp_path))
    path = tmp_path / "variables" / "variables.data-00000-of-00001"
    if mapped_files.map_file(str(path)) is None:
        pytest.skip("This system gives no lease")
    return path


def load(data):
    return tf.saved_model.load(str(data.parent.parent))


def resident_kilobytes(path):
    """None if the file is not mapped."""
    _, found, rest = Path("/proc/self/smaps").read_text().partition(str(path))
    return int(rest.partition("Rss:")[2].split()[0]) if found else None


def is_intact(model):
    return np.array_equal([model.first.numpy(), model.second.numpy()], VALUES)


def test_weights_take_no_memory_before_use_or_after_packing(data, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    model = load(data)
    assert resident_kilobytes(data) < 1100  # Reading one tensor may bring in its neighbour.
    assert is_intact(model)
    assert resident_kilobytes(data) >= 2048
    np.testing.assert_allclose(model(tf.eye(512)), VALUES.sum(0), atol=1e-6)
    assert resident_kilobytes(data) < 1100
    assert is_intact(model)


def overwrite(path):
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))


CHANGES = {
    "overwritten": overwrite,
    "cut": lambda path: os.truncate(path, 10),
    "cut by another process": lambda path: subprocess.check_call(["sh", "-c", ': > "$0"', path]),
    "removed": lambda path: shutil.rmtree(path.parent),
    "saved over": lambda path: tf.saved_model.save(Model(-VALUES), str(path.parent.parent)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_variables_outlive_their_file(change, data, jit):
    model, other = load(data), load(data)
    view = np.asarray(model.first.read_value())
    assert resident_kilobytes(data) is not None
    CHANGES[change](data)
    np.testing.assert_allclose(model(tf.eye(512)), VALUES.sum(0), atol=1e-6)
    assert is_intact(model) and is_intact(other)
    np.testing.assert_array_equal(view, VALUES[0])


def test_a_reader_in_another_thread_notices_nothing(data):
    model, done, seen = load(data), threading.Event(), set()

    def read():
        while not (done.is_set() and seen):
            seen.add(is_intact(model))

    reader = threading.Thread(target=read)
    reader.start()
    overwrite(data)
    done.set()
    reader.join()
    assert seen == {True}


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_keeps_them_too(data):
    model, context = load(data), multiprocessing.get_context("fork")
    is_cut = context.Event()
    child = context.Process(target=lambda: is_cut.wait() and sys.exit(not is_intact(model)))
    child.start()
    os.truncate(data, 0)
    is_cut.set()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
    assert is_intact(model)


def test_a_write_to_a_variable_leaves_the_file_alone(data, jit):
    model, before = load(data), data.read_bytes()
    tf.function(lambda: model.first.assign_add(tf.ones([512, 512])))()
    model.second.scatter_nd_update([[0, 0]], [7.0])
    np.testing.assert_array_equal(model.first, VALUES[0] + 1)
    assert model.second[0, 0] == 7
    assert data.read_bytes() == before
    gc.collect()
    assert resident_kilobytes(data) is None


@pytest.mark.parametrize("damage", [lambda old: old[:5000], lambda old: old[:9] + b"??" + old[11:]])
def test_damage_is_found_on_loading(damage, data):
    data.write_bytes(damage(data.read_bytes()))
    with pytest.raises(tf.errors.DataLossError):
        load(data)


def test_it_is_read_if_it_is_open_for_writing(data):
    with data.open("r+b") as file:
        model = load(data)
        file.truncate(0)
    assert is_intact(model)


def test_it_is_read_if_mapping_is_off(data, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_MMAP", "off")
    assert is_intact(model := load(data))
    assert resident_kilobytes(data) is None, model
