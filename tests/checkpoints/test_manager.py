"""CheckpointManager, the state file, and the other aids to training loops."""

import os
import shutil
import threading
import time

import numpy as np
import pytest

import tensorbrook as tf


def new_manager(tf, folder, max_to_keep=2, **options):
    checkpoint = tf.train.Checkpoint(v=tf.Variable(0))
    return tf.train.CheckpointManager(checkpoint, folder, max_to_keep, **options)


def saved_numbers(folder):
    return sorted(int(name[5:-6]) for name in os.listdir(folder) if name.endswith(".index"))


def test_either_runtime_carries_on_from_the_other(real_tf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for turn, module in enumerate([tf, real_tf, tf, real_tf, tf]):
        manager = new_manager(module, "run" if turn % 3 else tmp_path / "run")
        manager.restore_or_initialize()
        assert int(manager.checkpoint.v) == turn
        manager.checkpoint.v.assign_add(1)
        manager.save()
    assert manager.checkpoints == ["run/ckpt-4", "run/ckpt-5"]
    assert len(os.listdir("run")) == 5
    ours, theirs = (module.train.get_checkpoint_state("run") for module in (tf, real_tf))
    assert ours.SerializeToString() == theirs.SerializeToString()


def test_intervals_and_numbers_agree_with_tensorflow(real_tf, tmp_path):
    def story(tf):
        step, folder = tf.Variable(0), tmp_path / tf.__name__
        options = {"step_counter": step, "checkpoint_interval": 3, "checkpoint_name": "m"}
        manager = new_manager(tf, folder, 3, last_checkpoint_step=-1, **options)
        paths = []
        for _ in range(9):
            step.assign_add(1)
            paths.append(manager.save(checkpoint_number=step % 6))
        paths += [manager.save(check_interval=False), manager.save(check_interval=False)]
        paths += [manager.latest_checkpoint, *manager.checkpoints]
        return [path and os.path.basename(path) for path in paths], sorted(os.listdir(folder))

    assert story(tf) == story(real_tf)


def test_one_checkpoint_is_spared_every_few_hours(tmp_path, monkeypatch):
    for hour in range(10):
        monkeypatch.setattr(time, "time", lambda hour=hour: 1e9 + 3600 * hour)
        new_manager(tf, tmp_path, keep_checkpoint_every_n_hours=3).save(hour)
    assert saved_numbers(tmp_path) == [3, 6, 8, 9]


def test_it_deletes_only_its_own_checkpoints(tmp_path):
    folder, twin = tmp_path / "run [1]", tmp_path / "twin"
    manager = new_manager(tf, folder, 1)
    manager.checkpoint.save(folder / "ckpt")
    manager = new_manager(tf, folder, 1)
    for number in (10, 100, 11):
        manager.save(number)
    assert saved_numbers(folder) == [1, 11]
    shutil.copytree(folder, twin)
    state = (twin / "checkpoint").read_text()
    (twin / "checkpoint").write_text(state.replace('"ckpt', f'"{folder}/ckpt'))
    new_manager(tf, twin, 1).save(12)
    assert saved_numbers(folder) == [1, 11]


def test_init_fn_runs_only_without_a_checkpoint(tmp_path):
    calls = []
    manager = new_manager(tf, tmp_path, init_fn=lambda: calls.append(1))
    assert manager.restore_or_initialize() is None
    path = manager.save(options=tf.train.CheckpointOptions(enable_async=True))
    assert (manager.restore_or_initialize(), calls) == (path, [1])


@pytest.mark.parametrize("options", [{"max_to_keep": 0}, {"checkpoint_interval": 2}])
def test_wrong_arguments_are_refused(tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        new_manager(tf, tmp_path, **options)


def test_a_state_file_may_be_typed_by_hand_but_not_damaged(tmp_path):
    assert tf.train.latest_checkpoint(tmp_path / "absent") is None
    path = new_manager(tf, tmp_path).save()
    state = tmp_path / "checkpoint"
    state.write_bytes(b"\xef\xbb\xbf# Mine\r\nmodel_checkpoint_path: 'ckpt-1'\r\n")
    assert tf.train.latest_checkpoint(tmp_path) == path
    for text in ("", 'model_checkpoint_path: "ckp'):
        state.write_text(text)
        with pytest.raises(tf.errors.DataLossError, match=str(state)):
            new_manager(tf, tmp_path)
    state.write_text('model_checkpoint_path: "gone"')
    with pytest.warns(UserWarning, match="files are missing"):
        assert tf.train.latest_checkpoint(tmp_path) is None


def test_the_iterator_yields_each_new_checkpoint(tmp_path):
    manager = new_manager(tf, tmp_path)

    def save_or_give_up():
        return manager.save().endswith("-3")

    found = tf.train.checkpoints_iterator(tmp_path, timeout=0, timeout_fn=save_or_give_up)
    assert list(found) == [f"{tmp_path}/ckpt-1", f"{tmp_path}/ckpt-2"]


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("counted", [False, True])
def test_moving_averages_agree_with_tensorflow(real_tf, traced, counted, jit):
    def averages(tf, traced):
        step, variables = tf.Variable(0), [tf.Variable([1.0, 2.0]), tf.Variable(np.float64(3))]
        ema = tf.train.ExponentialMovingAverage(0.25, step if counted else None, zero_debias=True)
        ema.apply(variables)

        def apply(variables):
            ema.apply(variables)

        apply = tf.function(apply) if traced else apply
        for _ in range(4):
            for variable in (step, *variables):
                variable.assign(variable * 2 + 1)
            apply(variables)
        found = [ema.average(variable) for variable in variables]
        return np.hstack(found), list(ema.variables_to_restore(variables[:1]))

    (ours, our_names), (theirs, their_names) = averages(tf, traced), averages(real_tf, False)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    assert our_names == [name.rstrip("_0123456789") for name in their_names]


def test_a_coordinator_stops_threads_and_raises_the_first_error():
    coordinator = tf.train.Coordinator()

    def fail():
        with coordinator.stop_on_exception():
            raise KeyError("first")

    threads = [threading.Thread(target=each) for each in (coordinator.wait_for_stop, fail)]
    coordinator.register_thread(threads[0])
    for thread in threads:
        thread.start()
    with pytest.raises(KeyError, match="first"):
        coordinator.join(threads[1:])
    assert coordinator.joined and not any(thread.is_alive() for thread in threads)


def test_a_coordinator_names_the_threads_that_do_not_stop():
    coordinator, release = tf.train.Coordinator(), threading.Event()
    thread = threading.Thread(target=release.wait, name="stubborn")
    thread.start()
    coordinator.request_stop(tf.errors.OutOfRangeError(None, None, "the end"))
    with pytest.raises(RuntimeError, match="stubborn"):
        coordinator.join([thread], stop_grace_period_secs=0)
    release.set()
    coordinator.clear_stop()
    assert not coordinator.should_stop()
