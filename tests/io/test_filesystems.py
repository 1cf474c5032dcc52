"""The same behaviour on every filesystem."""

import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook.io import gfile


def fill(folder, *names):
    for name in names:
        tf.io.write_file(f"{folder}/{name}", name)


def text_of(path):
    return tf.io.read_file(path).numpy().decode()


def test_writing_appending_and_reading(folder):
    path = gfile.join(folder, "notes.txt")
    with gfile.GFile(path, "w") as file:
        file.write("é\n")
    with gfile.GFile(path, "ab") as file:
        file.write(b"two\r\nthree")
    first, second = gfile.GFile(path), gfile.GFile(path, "rb")
    assert (first.read(1), second.read(1), first.tell()) == ("é", b"\xc3", 2)
    assert list(first) == ["\n", "two\n", "three"]
    second.seek(-5, 2)
    assert second.read() == b"three"
    found = gfile.stat(path)
    assert (found.length, found.is_directory) == (13, False)
    assert abs(found.mtime_nsec / 1e9 - time.time()) < 3600


def test_folders(folder):
    gfile.makedirs(f"{folder}/empty/inner")
    gfile.makedirs(f"{folder}/empty/inner/")
    fill(folder, "a.txt", "b[1].txt", "sub/c.txt")
    assert gfile.isdir(f"{folder}/empty/inner") and not gfile.isdir(f"{folder}/a.txt")
    assert list(gfile.walk(folder)) == [
        (folder, ["empty", "sub"], ["a.txt", "b[1].txt"]),
        (f"{folder}/empty", ["inner"], []),
        (f"{folder}/empty/inner", [], []),
        (f"{folder}/sub", [], ["c.txt"]),
    ]
    assert gfile.glob(f"{folder}/*/*.txt") == [f"{folder}/sub/c.txt"]
    assert tf.io.matching_files(f"{folder}/?.txt").numpy().tolist() == [f"{folder}/a.txt".encode()]
    gfile.remove(f"{folder}/b[1].txt")
    gfile.rmtree(f"{folder}/empty")
    assert gfile.listdir(f"{folder}/") == ["a.txt", "sub"]


def test_copying_and_renaming(folder, tmp_path_factory):
    fill(folder, "a", "b", "sub/deep/c")
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.copy(f"{folder}/a", f"{folder}/b")
    gfile.rename(f"{folder}/a", f"{folder}/b", overwrite=True)
    gfile.rename(f"{folder}/b", f"{folder}/b", overwrite=True)
    gfile.rename(f"{folder}/sub", f"{folder}/moved")
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "copy"
    gfile.copy(f"{folder}/moved/deep/c", elsewhere)
    gfile.copy(elsewhere, f"{folder}/back")
    assert gfile.listdir(folder) == ["b", "back", "moved"]
    assert (text_of(f"{folder}/b"), text_of(f"{folder}/back")) == ("a", "sub/deep/c")


def test_missing_paths_are_named(folder):
    fill(folder, "present")
    path = f"{folder}/absent"
    assert not gfile.exists(path) and not gfile.exists(f"{folder}/pres")
    assert gfile.glob(f"{path}/*") == list(gfile.walk(path)) == []
    for function in (gfile.stat, gfile.listdir, gfile.remove, gfile.rmtree, tf.io.read_file):
        with pytest.raises(tf.errors.NotFoundError, match=path):
            function(path)


def test_other_libraries_take_a_gfile(folder):
    path = f"{folder}/arrays.npz"
    with gfile.GFile(path, "wb") as file:
        np.save(file, np.arange(4))
    assert np.load(gfile.GFile(path, "rb")).tolist() == [0, 1, 2, 3]
    assert not zipfile.is_zipfile(gfile.GFile(path, "rb"))


def test_vocabulary(folder):
    tf.io.write_file(f"{folder}/words", "cat\ndog\n")
    source = tf.lookup.TextFileInitializer(f"{folder}/words", tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(source, -1)
    assert table[tf.constant(["dog", "emu"])].numpy().tolist() == [1, -1]


def test_checkpoints(folder):
    step = tf.Variable(0.0)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=step), folder, max_to_keep=1)
    for _ in range(2):
        step.assign_add(1.0)
        manager.save()
    restored = tf.train.Checkpoint(step=tf.Variable(0.0))
    restored.restore(tf.train.latest_checkpoint(folder)).assert_consumed()
    assert restored.step.numpy() == 2
    assert gfile.glob(f"{folder}/*.index") == [f"{folder}/ckpt-2.index"]


def test_saved_model(folder):
    model = tf.Module()
    model.weight = tf.Variable(0.0)
    model.scale = tf.function(lambda x: x * model.weight, [tf.TensorSpec([None])])
    for weight in (2.0, 3.0):
        model.weight.assign(weight)
        tf.saved_model.save(model, f"{folder}/export")
    assert tf.saved_model.load(f"{folder}/export").scale([1.0, 2.0]).numpy().tolist() == [3, 6]


def test_no_bucket_is_made_by_accident(s3_root):
    with pytest.raises(tf.errors.NotFoundError):
        gfile.makedirs("s3://misspelt/folder")
    assert not gfile.exists("s3://misspelt")


def test_unknown_scheme_and_missing_extra(monkeypatch):
    with pytest.raises(tf.errors.UnimplementedError, match=r"'hdfs'.*ram://"):
        gfile.exists("hdfs://cluster/file")
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[s3\]"):
        gfile.exists("s3://bucket/file")


def test_local_paths_do_not_load_fsspec(tmp_path):
    program = """if True:
        import sys, tensorbrook as tf
        tf.io.write_file(sys.argv[1] + "/new/file", "text")
        assert tf.io.gfile.glob(sys.argv[1] + "/*/*") and "fsspec" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
