"""MultiWorkerMirroredStrategy in real processes, over MPI and over Dask."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.cli import main, workers
from tests.distribute.processes import free_addresses, run_confined

PROGRAM = Path(__file__).with_name("workers_program.py")
RUN = [sys.executable, "-m", "tensorbrook", "run"]
FILES = [range(7), range(10, 12), range(20, 22)]


def over_mpi(count, *arguments):
    return run_confined([*RUN, "--workers", count, *arguments], TENSORBROOK_JIT="always")


def over_dask(count, *arguments):
    """The last worker starts first. The status is that of the chief."""
    chief, *others = free_addresses(count)
    cluster = {"chief": [chief], "worker": others}
    tasks = [("chief", 0), *(("worker", index) for index in range(count - 1))]
    configs = [json.dumps({"cluster": cluster, "task": {"type": j, "index": i}}) for j, i in tasks]
    lines = [shlex.join(["env", f"TF_CONFIG={c}", *RUN, *map(str, arguments)]) for c in configs]
    script = " & ".join(reversed(lines)) + "; status=$?; wait; exit $status"
    return run_confined(["sh", "-c", script], TENSORBROOK_JIT="always")


def finished(launch, count, name, folder):
    status, output = launch(count, PROGRAM, name, folder)
    assert status == 0, output
    return [json.loads((folder / f"{rank}.json").read_text())["result"] for rank in range(count)]


def on_tensorflow(name, folder):
    """What TensorFlow gets in one process, on the same global batches."""
    return finished(lambda _, *words: run_confined([sys.executable, *words]), 1, name, folder)[0]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return on_tensorflow("train", tmp_path_factory.mktemp("alone"))


@pytest.fixture(scope="module", params=[(over_mpi, 2), (over_dask, 3)], ids=["mpi", "dask"])
def job(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for index, numbers in enumerate(FILES):
        (folder / f"{index}.txt").write_text("".join(f"{number}\n" for number in numbers))
    return folder, finished(*request.param, "everything", folder)


def _rows(results, name):
    return sorted(row for result in results for batch in result[name] for row in batch)


@pytest.mark.slow
class TestAJob:
    def test_workers_get_the_weights_of_one_process(self, job, expected):
        first, *others = job[1]
        np.testing.assert_allclose(first["weights"], expected["weights"], rtol=1e-5, atol=1e-6)
        assert first["counts"] == expected["counts"] == [12, 75]
        assert all(other["weights"] == first["weights"] for other in others)

    def test_the_step_is_compiled_around_its_collectives(self, job):
        lines = job[1][0]["plan"].splitlines()
        interpreted = {line.split()[1] for line in lines if line.startswith("interpreted")}
        assert {"_WorkersSum", "_WorkersGather"} <= interpreted
        assert not interpreted & {"MatMul", "AssignSubVariableOp"}

    def test_collectives(self, job):
        count = len(job[1])
        total, mean = count * (count + 1) // 2, round(2 * (count - 1) / 3, 4)
        for result in job[1]:
            assert result["collectives"] == [[total] * 3, total, total - count, mean]

    def test_each_record_goes_to_one_worker(self, job):
        results, records = job[1], [number for numbers in FILES for number in numbers]
        assert _rows(results, "files") == _rows(results, "listed") == records
        assert _rows(results[1:2], "files") == list(FILES[1])
        assert _rows(results, "one file") == list(FILES[0])
        assert _rows(results, "shuffled") == list(range(20))
        assert len({len(result["files"]) for result in results}) == 1
        assert all(_rows([result], "off") == list(range(6)) for result in results)

    def test_the_chief_writes_what_all_save_to_one_place(self, job):
        folder, results = job

        def owner(name):
            return tf.train.load_variable(str(folder / name), "own/.ATTRIBUTES/VARIABLE_VALUE")

        assert [owner(name) for name in ("chief alone", "shared", "own 0", "own 1")] == [0, 0, 0, 1]
        assert all(result["kept"] == ["ckpt-11", "ckpt-12"] for result in results)
        assert len(list(folder.glob("checkpoints/*.index"))) == 2

    def test_workers_that_disagree_or_have_left_are_named(self, job):
        for result in job[1]:
            assert result["mismatch"].startswith("InvalidArgumentError")
            assert "worker 1 is to sum float32[2]" in result["mismatch"]
        assert job[1][0]["left"].startswith("UnavailableError")


@pytest.mark.slow
@pytest.mark.parametrize("launch", [over_mpi, over_dask])
def test_a_killed_worker_ends_the_job_and_a_restart_resumes(launch, expected, tmp_path):
    status, output = launch(2, PROGRAM, "train_until_killed", tmp_path)
    assert status != 0
    assert launch is over_mpi or "UnavailableError" in output
    for result in finished(launch, 2, "train", tmp_path):
        assert (result["first step"], result["counts"]) == (5, expected["counts"])
        np.testing.assert_allclose(result["weights"], expected["weights"], rtol=1e-5, atol=1e-6)


@pytest.mark.slow
def test_a_stuck_worker_is_given_up_on(tmp_path):
    status, output = over_mpi(2, PROGRAM, "stuck", tmp_path)
    assert status != 0
    assert "DeadlineExceededError: Worker 0 waited 1 s" in output


@pytest.mark.slow
def test_keras_fits_as_in_one_process(tmp_path):
    alone = finished(over_mpi, 1, "fit", tmp_path)[0]
    for result in finished(over_mpi, 2, "fit", tmp_path):
        np.testing.assert_allclose(result, alone, rtol=1e-3, atol=1e-5)


@pytest.mark.slow
def test_a_plain_launcher_needs_no_tf_config(tmp_path):
    def launch(count, *arguments):
        command = [workers._launcher(), "-n", count, *RUN, *arguments]
        return run_confined(command, **workers._CONFINEMENT)

    finished(launch, 2, "train", tmp_path)
    assert json.loads((tmp_path / "1.json").read_text())["task"] == ["worker", 1]


def test_without_a_cluster_the_process_is_the_only_worker(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    assert (strategy.num_replicas_in_sync, strategy.cluster_resolver.task_type) == (1, None)
    assert float(strategy.reduce("SUM", strategy.run(lambda: tf.constant(2.0)), None)) == 2


@pytest.mark.parametrize(
    ("cluster", "task", "message"),
    [
        ({"worker": ["a:1", "b:1"]}, {"type": "worker", "index": 2}, "neither the chief nor"),
        ({"worker": ["a:1"], "ps": ["b:1"]}, {"type": "ps", "index": 0}, "neither the chief nor"),
        ({"chief": ["a:1", "b:1"]}, {"type": "chief", "index": 0}, "only one chief"),
    ],
)
def test_a_task_without_a_place_is_refused(cluster, task, message, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
    with pytest.raises(ValueError, match=message):
        tf.distribute.MultiWorkerMirroredStrategy()


@pytest.mark.parametrize("count", ["0", "two", "100000"])
def test_a_bad_number_of_workers_is_refused(count, capsys):
    with pytest.raises(SystemExit):
        main.main(["run", "--workers", count, str(PROGRAM)])
    assert "expected from 1 to 256" in capsys.readouterr().err
