"""The benchmarks run, and judge their measurements rightly. Nothing here depends on a time."""

import pytest

from benchmarks import report
from benchmarks.__main__ import main
from benchmarks.processes import Measurement
from benchmarks.workloads import WORKLOADS

QUICK = ["--rounds", "1", "--warm-up", "0", "--duration", "0"]
TINY = ["--size", "layers=1", "width=6", "heads=2", "vocabulary=7", "batch=3", "tokens=5"]


def test_every_workload_runs(capsys):
    main([*QUICK, *TINY, "widths=5,4,3", "--engines", "tensorbrook", "numpy"])
    assert capsys.readouterr().out.count("| tensorbrook |") == len(WORKLOADS) + 1


def test_transformer_trains_as_in_tensorflow(capsys, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    main(["transformer", *QUICK, *TINY, "--engines", "tensorbrook", "tensorflow"])
    assert "results differ" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (Measurement(1.0, 400, 1.0, (2.0,)), "pass"),
        (Measurement(1.9, 400, 1.0, (2.0,)), "miss"),
        (Measurement(1.0, 600, 1.0, (2.0,)), "miss"),
        (Measurement(1.0, 400, 1.0, (2.1,)), "results differ"),
        (Measurement(1.0, 400, 1.0, (float("nan"),)), "results differ"),
    ],
)
def test_verdict_is_against_the_fastest_other_engine(ours, verdict):
    workload = WORKLOADS["transformer"]
    rounds = {
        "tensorbrook": [ours],
        "tensorflow": [Measurement(5.0, 900, 1.0, (2.0,))],
        "torch": [Measurement(2.0, 500, 1.0, (2.0,))],
    }
    assert report.summary([report.Outcome(workload, workload.sizes, rounds)]).endswith(
        f"| {verdict} |"
    )
