"""Keras under MirroredStrategy, against TensorFlow."""

import concurrent.futures
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.distribute.processes import run_confined


def _results(folder, *launcher):
    folder.mkdir()
    program = Path(__file__).with_name("keras_program.py")
    command = [sys.executable, *launcher, program, folder]
    status, output = run_confined(command, KERAS_BACKEND="tensorflow")
    assert status == 0, output
    with np.load(folder / "results.npz") as results:
        return dict(results)


@pytest.mark.slow
def test_keras_trains_saves_and_exports_as_on_tensorflow(tmp_path):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        theirs = pool.submit(_results, tmp_path / "theirs")
        ours = _results(tmp_path / "ours", "-m", "tensorbrook", "run")
    for name, expected in theirs.result().items():
        np.testing.assert_allclose(ours[name], expected, rtol=1e-3, atol=1e-4, err_msg=name)
