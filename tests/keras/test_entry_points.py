"""The ways into Keras, each in a new process."""

import os
import re
import subprocess
import sys

import pytest

from benchmarks import keras_fit


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_the_example_trains_saves_and_exports(pytestconfig):
    script = pytestconfig.rootpath / "examples/keras_digits.py"
    process = python("-m", "tensorbrook", "run", script)
    assert process.returncode == 0, process.stderr
    accuracy = re.search(r"Test accuracy: (.*)% on 360 images \(tensorbrook\)", process.stdout)
    assert float(accuracy[1]) > 95


@pytest.mark.slow
def test_the_example_in_the_docs_needs_no_launcher(pytestconfig):
    text = (pytestconfig.rootpath / "docs/keras.md").read_text()
    source, shown = re.search(r"```python\n(.*?)```\n\n```\n(.*?)```", text, re.DOTALL).groups()
    process = python("-c", f"{source}\nimport tensorflow\nassert tensorflow is tf")
    assert (process.returncode, process.stdout, process.stderr) == (0, shown, "")


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("os.environ['TF_USE_LEGACY_KERAS'] = '1'; sys.modules['tf_keras'] = None", "Keras 2"),
        ("sys.modules['keras'] = None", "'keras' extra"),
        ("sys.modules['tensorflow'] = os", "TensorFlow has already been imported"),
    ],
)
def test_tf_keras_says_why_it_cannot_load(setup, message):
    process = python("-c", f"import os, sys, tensorbrook as tf; {setup}; tf.keras")
    assert message in process.stderr.splitlines()[-1]


@pytest.mark.slow
def test_the_benchmark_finds_the_same_loss_in_both_libraries(capsys):
    keras_fit.main(["--engines", "tensorbrook", "tensorflow", "--steps", "3", "--rounds", "1"])
    table = capsys.readouterr().out
    assert table.count("| tensorbrook |") == 2
    assert "results differ" not in table
