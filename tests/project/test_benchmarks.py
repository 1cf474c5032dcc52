"""The benchmarks run, and judge their measurements rightly. Nothing here depends on a time."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

import tensorbrook as tf
from benchmarks import report
from benchmarks.__main__ import main
from benchmarks.processes import Measurement
from benchmarks.workloads import WORKLOADS

ONE_TURN = ["--rounds", "1", "--duration", "0"]
QUICK = [*ONE_TURN, "--warm-up", "0"]
TINY_TRANSFORMER = ["layers=1", "width=6", "heads=2", "vocabulary=7", "batch=3", "tokens=5"]
TINY_MLP = ["--size", "widths=5,4,3"]
TINY = [*TINY_MLP, *TINY_TRANSFORMER, "image=6", "steps=4", "inputs=3"]


def test_every_workload_that_needs_no_export_runs(capsys):
    names = [name for name, workload in WORKLOADS.items() if not workload.exported]
    main([*names, *QUICK, *TINY, "--engines", "tensorbrook", "numpy"])
    assert capsys.readouterr().out.count("| tensorbrook |") == len(names) + 1


@pytest.mark.slow
def test_models_train_and_infer_as_in_tensorflow(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    names = ["transformer", "convnet", "lstm", "bert"]
    main([*names, *QUICK, *TINY, "--engines", "tensorbrook", "tensorflow"])
    assert capsys.readouterr().out.count("| tensorflow |") == len(names)
    main(["cold-start", "bert", "--rounds", "1", "--warm-up", "0", "--size", *TINY_TRANSFORMER])
    assert "| tensorbrook, warm cache |" in capsys.readouterr().out


@pytest.mark.slow
def test_a_folder_of_models_is_timed(capsys, tmp_path):
    model = tf.Module()
    model.join = tf.function(tf.strings.reduce_join, [tf.TensorSpec([None], tf.string)])
    for folder in ["bare", "described/model"]:
        tf.saved_model.save(model, str(tmp_path / folder), model.join)
    case = {"kind": "saved_model", "path": "model", "inputs": ["inputs"], "tags": ["serve"]}
    (tmp_path / "described/case.json").write_text(
        json.dumps(case | {"signature": "serving_default"})
    )
    np.savez(tmp_path / "described/io.npz", in_0=np.uint8([97, 98, 99]), in_0_lengths=[1, 2])
    (tmp_path / "notes").mkdir()
    main(["models", str(tmp_path), *QUICK])
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split()[1] for row in rows] == ["bare", "described"]


def test_scaling_and_batch_sizes_run(capsys):
    main(["scaling", "mlp-small", *ONE_TURN, *TINY_MLP])
    assert "| training step, MLP 5-4-3, batch 32 |" in capsys.readouterr().out
    main(["batch-sizes", "mlp-small", "--count", "3", *TINY_MLP])
    counts = [int(cell) for cell in capsys.readouterr().out.splitlines()[2].split("|")[2:5]]
    assert 0 < counts[0] <= counts[1] <= counts[2]


def test_results_of_several_runs_are_gathered_and_drawn(capsys, tmp_path):
    results, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    rounds = {"tensorbrook": [[1.0, 50]], "tensorflow": [[8.0, 900]], "torch": [[2.0, 200]]}
    results.write_text(json.dumps({"lstm": [WORKLOADS["lstm"].sizes, rounds]}))
    main(["add", *QUICK, "--engines", "tensorbrook", f"--results={results}", f"--chart={chart}"])
    assert "| 8 s | torch 2 s | 2.00x |" in capsys.readouterr().out
    assert json.loads(results.read_text()).keys() == {"lstm", "add"}
    bars = ElementTree.parse(chart).findall("{*}rect[@class]")
    widths = {bar.get("class"): float(bar.get("width")) for bar in bars}
    assert widths["subject"] == 2 * widths["peer"] == pytest.approx(8 * widths["tensorflow"], 0.01)


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (Measurement(1.0, 400, 1.0, (2.0,)), "pass, pass"),
        (Measurement(1.9, 400, 1.0, (2.0,)), "miss, pass"),
        (Measurement(1.0, 600, 1.0, (2.0,)), "pass, miss"),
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
