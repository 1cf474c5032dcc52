import re
import subprocess
import sys
from pathlib import Path

import pytest

import tensorbrook as tf
from tensorbrook._src.core import registry
from tests.conformance.checks import check_sample


def test_digits_trains_to_a_good_accuracy(jit, pytestconfig):
    script = pytestconfig.rootpath / "examples/digits.py"
    command = [sys.executable, "-m", "tensorbrook", "run", script]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "100%" in process.stderr
    accuracy = re.fullmatch(r"Test accuracy: (.*)% on 360 images \(tensorbrook\)\n", process.stdout)
    assert float(accuracy[1]) > 96


def test_recipe_for_adding_an_op_works(real_tf, monkeypatch, pytestconfig):
    registry.all_ops()
    monkeypatch.delitem(registry._registered, "L2Loss")
    text = (pytestconfig.rootpath / "CONTRIBUTING.md").read_text()
    recipe = {}
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), recipe)
    monkeypatch.setitem(vars(registry.ops), "L2Loss", registry.find("L2Loss"))
    monkeypatch.setattr(tf.nn, "l2_loss", recipe["l2_loss"])
    for sample in recipe["SAMPLES"]:
        check_sample(sample, real_tf)


# The tests of clusters and of Keras run those two pages, confined and as a slow test.
PAGES = {
    page.name
    for page in Path(__file__).parents[2].glob("docs/*.md")
    if "```python" in page.read_text()
} - {"clusters.md", "keras.md"}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_examples_in_the_docs_run(page, tmp_path, pytestconfig):
    text = (pytestconfig.rootpath / "docs" / page).read_text()
    examples = re.findall(r"```python\n(.*?)```(?:\n\n```\n(.*?)```)?", text, re.DOTALL)
    assert examples
    for source, shown in examples:
        script = tmp_path / "example.py"
        script.write_text(source)
        process = subprocess.run([sys.executable, script], capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        assert shown in process.stdout
