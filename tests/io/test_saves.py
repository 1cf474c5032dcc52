"""Checkpoints and atomic replacement on each filesystem."""

import pytest

import tensorbrook as tf
from tensorbrook._src.formats import atomic, filesystems, gfile
from tests.checkpoints.versions import STORES


@pytest.mark.parametrize(("save", "load"), STORES)
def test_every_filesystem_takes_a_rewrite(save, load, folder):
    for version in (1, 2, 3):
        save(folder, version)
        assert load(folder) == {version}
    assert not [name for name in gfile.listdir(folder) if name.startswith(".")]


def test_an_abandoned_write_changes_nothing(folder):
    gfile.makedirs(folder)
    path = f"{folder}/file"
    atomic.replace_file(path, b"old")
    with pytest.raises(KeyError), atomic.replacing_file(path) as file:
        file.write(b"new")
        raise KeyError
    assert filesystems.read_bytes(path) == b"old"
    assert gfile.listdir(folder) == ["file"]


def test_a_manager_resumes_and_deletes(folder):
    for step in range(3):
        checkpoint = tf.train.Checkpoint(step=tf.Variable(0), words=tf.Variable(["a"]))
        manager = tf.train.CheckpointManager(checkpoint, folder, max_to_keep=1)
        manager.restore_or_initialize()
        assert int(checkpoint.step) == step
        checkpoint.step.assign_add(1)
        manager.save()
    assert gfile.listdir(folder) == ["checkpoint", "ckpt-3.data-00000-of-00001", "ckpt-3.index"]
