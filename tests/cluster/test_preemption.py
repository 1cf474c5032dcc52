"""PreemptionCheckpointHandler in one process. `confined_training` has it among several."""

import os
import signal
import threading
import types

import pytest

import tensorbrook as tf
from tensorbrook._src.distribute.cluster import preemption

Config = tf.distribute.experimental.TerminationConfig


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only when a test says so."""
    clock = types.SimpleNamespace(now=100.0, sleep=lambda seconds: None)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(preemption, "time", clock)
    before = signal.getsignal(signal.SIGTERM)
    yield clock
    signal.signal(signal.SIGTERM, before)


def start(folder, **config):
    count = tf.Variable(0)
    checkpoint = tf.train.Checkpoint(count=count)
    handler = tf.distribute.experimental.PreemptionCheckpointHandler(
        None, checkpoint, folder, Config(**config)
    )
    return handler, count


def resumed(folder):
    handler, count = start(folder)
    return handler.total_run_calls, int(count)


def test_sigterm_saves_before_the_next_step_and_exits(tmp_path):
    handler, count = start(tmp_path)
    handler.run(count.assign_add, 5)
    signal.raise_signal(signal.SIGTERM)
    with pytest.raises(SystemExit) as caught:
        handler.run(count.assign_add, 5)
    assert (caught.value.code, resumed(tmp_path)) == (42, (1, 5))


def test_a_grace_period_is_used_for_training_between_two_saves(tmp_path, clock):
    handler, count = start(tmp_path, grace_period=10)

    def step():
        count.assign_add(1)
        clock.now += 1

    signal.raise_signal(signal.SIGTERM)
    handler.run(step)
    assert resumed(tmp_path) == (0, 0)
    with pytest.raises(SystemExit):
        for _ in range(20):
            handler.run(step)
    assert resumed(tmp_path) == (7, 7)


def test_the_programs_own_functions_watch_save_and_exit(tmp_path):
    answers, calls = iter([OSError("no reply"), False, True]), []

    def watcher():
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    with pytest.warns(RuntimeWarning, match="no reply"):
        handler, _ = start(
            tmp_path,
            termination_watcher_fn=watcher,
            save_fn=lambda *args, **kwargs: calls.append((args, kwargs)),
            exit_fn=lambda: calls.append("exit"),
        )
        for thread in threading.enumerate():
            if thread.name == "tensorbrook-preemption":
                thread.join()
    for _ in range(2):
        handler.save_checkpoint_if_preempted(7, check_interval=False)
    assert calls == [((7,), {"check_interval": False}), "exit"] and not os.listdir(tmp_path)


def test_a_save_in_the_background_ends_before_the_exit(tmp_path):
    seen = []
    handler, _ = start(tmp_path, exit_fn=lambda: seen.append(tf.train.latest_checkpoint(tmp_path)))
    signal.raise_signal(signal.SIGTERM)
    handler.save_checkpoint_if_preempted(options=tf.train.CheckpointOptions(enable_async=True))
    assert seen == [str(tmp_path / "ckpt-1")]


def test_a_failure_is_taken_for_the_end_only_after_a_warning(tmp_path):
    handler, count = start(tmp_path)
    handler.run(count.assign_add, 3)
    with pytest.raises(KeyError), handler.watch_preemption_scope():
        raise KeyError
    assert not os.listdir(tmp_path)
    signal.raise_signal(signal.SIGTERM)
    with pytest.raises(SystemExit), handler.watch_preemption_scope():
        raise KeyError
    assert resumed(tmp_path) == (1, 3)


@pytest.mark.parametrize("config", [{"grace_period": -1}, {"exit_fn": 42}])
def test_a_config_that_would_fail_at_the_end_is_refused_at_once(config):
    with pytest.raises((TypeError, ValueError)):
        Config(**config)
