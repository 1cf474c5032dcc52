"""What users give in place of a model or a checkpoint gets an error that says what it is."""

import pytest

import tensorbrook as tf

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 9\n"


@pytest.fixture
def export(tmp_path):
    model = tf.Module()
    model.weights = tf.Variable(tf.ones(99))
    tf.saved_model.save(model, tmp_path / "1")
    return tmp_path / "1"


@pytest.mark.parametrize("name", ["saved_model.pb", "*/*.index", "*/*.data-*"])
def test_a_git_lfs_pointer_is_named(name, export):
    next(export.glob(name)).write_bytes(POINTER)
    with pytest.raises(tf.errors.DataLossError, match="git lfs pull"):
        tf.saved_model.load(export)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("", "There is one in .*1"), ("m.keras", "load_model"), ("m.zip", "is a file")],
)
def test_a_path_near_a_model_gets_advice(name, advice, export):
    (export.parent / name).touch()
    with pytest.raises(OSError, match=advice):
        tf.saved_model.load(export.parent / name)


@pytest.mark.parametrize("origin", ["/elsewhere/c-1", r"C:\\run\\c-1"])
def test_a_checkpoint_in_a_moved_folder_is_pointed_out(origin, tmp_path):
    tf.train.Checkpoint().save(tmp_path / "c")
    (tmp_path / "checkpoint").write_text(f'model_checkpoint_path: "{origin}"')
    with pytest.warns(UserWarning, match="was moved, restore .*c-1"):
        assert tf.train.latest_checkpoint(tmp_path) is None


def test_a_manager_without_a_checkpoint_can_look_but_not_save(tmp_path):
    saved = tf.train.Checkpoint().save(tmp_path / "c")
    manager = tf.train.CheckpointManager(None, tmp_path, 1)
    assert manager.latest_checkpoint == saved
    with pytest.raises(TypeError, match="Checkpoint"):
        manager.save()
