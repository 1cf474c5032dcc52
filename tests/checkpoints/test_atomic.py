"""A save that stops at any step leaves the old or the new version."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.formats import atomic, filesystems, gfile
from tensorbrook._src.formats.checkpoints import bundle

STEPS = ("fsync", "replace", "link", "remove", "unlink", "mkdir", "rmdir")


def save_prefix(folder, version):
    bundle.write_bundle(f"{folder}/c", {name: np.full(9, version) for name in "ab"})


def save_merged(folder, version):
    for name in "ab":
        bundle.write_bundle(f"{folder}/parts/{name}", {name: np.full(9, version)})
    sources = [f"{folder}/parts/{name}" for name in "ab"]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=sources, destination_prefix=f"{folder}/c")


def load_prefix(folder, module=tf):
    return {int(n) for name in "ab" for n in module.train.load_variable(f"{folder}/c", name)}


def save_managed(folder, version):
    checkpoint = tf.train.Checkpoint(v=tf.Variable([version] * 9))
    tf.train.CheckpointManager(checkpoint, folder, max_to_keep=1).save(version)


def load_managed(folder, module=tf):
    return set(module.train.load_variable(str(folder), "v/.ATTRIBUTES/VARIABLE_VALUE").tolist())


def save_folder(folder, version):
    with atomic.replacing_folder(str(folder), "main", obsolete=["sub/part-*"]) as staged:
        gfile.makedirs(f"{staged}/sub")
        for name in ("main", "sub/data", f"sub/part-{version}"):
            with filesystems.open_file(f"{staged}/{name}", "wb") as file:
                file.write(b"%d" % version)


def load_folder(folder, module=tf):
    current = atomic.current_folder(str(folder))
    if module is not tf and not gfile.exists(f"{folder}/main"):
        folder = current  # Other programs see either no version, or a whole one.
    folder = current if module is tf else folder
    paths = [f"{folder}/main", *gfile.glob(f"{folder}/sub/*")]
    assert len(paths) == 3
    return {int(filesystems.read_bytes(path)) for path in paths}


STORES = [
    (save_prefix, load_prefix),
    (save_merged, load_prefix),
    (save_managed, load_managed),
    (save_folder, load_folder),
]


def before_each_step(patch, action):
    busy = []

    def intercepted(step):
        def run(*args, **kwargs):
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.pop()
            return step(*args, **kwargs)

        return run

    for name in STEPS:
        patch.setattr(os, name, intercepted(getattr(os, name)))


def names_under(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


@pytest.mark.parametrize(("save", "load"), STORES)
def test_a_kill_at_any_step_leaves_one_version(save, load, real_tf, tmp_path):
    live, copies = tmp_path / "live", []
    save(live, 1)
    with pytest.MonkeyPatch.context() as patch:
        before_each_step(
            patch, lambda: copies.append(shutil.copytree(live, tmp_path / f"{len(copies)}"))
        )
        save(live, 2)
    versions = [load(copy) for copy in copies]
    assert [version for version, _ in itertools.groupby(versions)] == [{1}, {2}]
    assert all(load(copy, real_tf) in ({1}, {2}) for copy in copies)
    for copy in copies:
        save(copy, 2)
        assert load(copy) == {2}
        leftovers = set(names_under(copy)) - set(names_under(live))
        assert not [name for name in leftovers if (copy / name).stat().st_size]


@pytest.mark.parametrize(("save", "load"), STORES)
def test_a_full_disk_at_any_step_leaves_one_version(save, load, tmp_path):
    for failing in range(100):
        folder, steps = tmp_path / str(failing), itertools.count()
        save(folder, 1)

        def fail(steps=steps, failing=failing):
            if next(steps) >= failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            before_each_step(patch, fail)
            try:
                save(folder, 2)
                break
            except tf.errors.ResourceExhaustedError:
                pass
        assert load(folder) in ({1}, {2})
    assert failing > 5
    assert load(folder) == {2}


@pytest.mark.parametrize(("save", "load"), STORES)
def test_saving_works_without_hard_links(save, load, monkeypatch, tmp_path):
    def refuse(*paths):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    for version in (1, 2):
        save(tmp_path, version)
        assert load(tmp_path) == {version}


def test_data_is_synced_before_it_is_renamed(monkeypatch, tmp_path):
    synced, fsync, replace = set(), os.fsync, os.replace

    def checked_replace(source, target):
        assert os.stat(source).st_ino in synced
        synced.discard(tmp_path.stat().st_ino)
        replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda fd: (synced.add(os.fstat(fd).st_ino), fsync(fd)))
    monkeypatch.setattr(os, "replace", checked_replace)
    for save in (save_prefix, save_prefix, save_folder):
        save(tmp_path, 1)
        assert tmp_path.stat().st_ino in synced


def test_saving_over_links_leaves_their_checkpoint_alone(tmp_path):
    save_prefix(tmp_path / "first", 1)
    for path in (tmp_path / "first").iterdir():
        (tmp_path / path.name).symlink_to(path)
    save_prefix(tmp_path, 2)
    assert (load_prefix(tmp_path / "first"), load_prefix(tmp_path)) == ({1}, {2})


def test_a_folder_keeps_its_other_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    save_folder(tmp_path, 1)
    save_folder(tmp_path, 2)
    assert names_under(tmp_path) == ["main", "notes", "sub", "sub/data", "sub/part-2"]


def test_a_failed_first_save_leaves_nothing(tmp_path):
    with pytest.raises(KeyError), atomic.replacing_folder(f"{tmp_path}/new", "main") as staged:
        Path(staged, "main").touch()
        raise KeyError
    assert names_under(tmp_path) == []


def test_a_file_that_is_being_written_is_not_swept_away(tmp_path):
    with atomic.replacing_file(f"{tmp_path}/slow") as file:
        file.write(bytes(1 << 16))
        save_prefix(tmp_path, 1)
    assert (tmp_path / "slow").stat().st_size == 1 << 16


def test_a_pointer_cannot_leave_its_folder(tmp_path):
    (tmp_path / ".tensorbrook-current").write_text("../other")
    with pytest.raises(tf.errors.DataLossError, match="tensorbrook-current"):
        atomic.current_folder(str(tmp_path))


@pytest.mark.parametrize(("save", "load"), STORES)
def test_every_filesystem_takes_a_rewrite(save, load, any_folder):
    for version in (1, 2, 3):
        save(any_folder, version)
        assert load(any_folder) == {version}
    assert not [name for name in gfile.listdir(any_folder) if name.startswith(".")]


def test_an_abandoned_write_changes_nothing(any_folder):
    path = f"{any_folder}/file"
    atomic.replace_file(path, b"old")
    with pytest.raises(KeyError), atomic.replacing_file(path) as file:
        file.write(b"new")
        raise KeyError
    assert filesystems.read_bytes(path) == b"old"
    assert gfile.listdir(any_folder) == ["file"]
