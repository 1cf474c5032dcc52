"""A save that stops at any step leaves the old or the new version."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

import tensorbrook as tf
from tensorbrook._src.formats import atomic, staging
from tests.checkpoints.versions import STORES, load_prefix, save_folder, save_prefix

STEPS = ("fsync", "replace", "link", "remove", "unlink", "mkdir", "rmdir")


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
    with pytest.raises(KeyError), staging.replacing_folder(f"{tmp_path}/new", "main") as staged:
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
        staging.current_folder(str(tmp_path))
