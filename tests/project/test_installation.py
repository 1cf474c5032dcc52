"""Each way of installing, into an environment outside the checkout. They need a package index."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tensorbrook._src.version import TENSORFLOW_VERSION, __version__

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="uses bin/")]

UV, PIP = [sys.executable, "-m", "uv"], [sys.executable, "-m", "pip"]
MAIN_JOB = """
import sys
import tensorflow as tf

assert tf.__name__ == "tensorbrook" and tf.__file__.startswith(sys.prefix)
x = tf.random.stateless_normal([64, 3], [1, 2])
y = x @ [[1.0], [-2.0], [3.0]]
model = tf.Module()
model.w = tf.Variable(tf.zeros([3, 1]))
model.predict = tf.function(lambda x: x @ model.w, input_signature=[tf.TensorSpec([None, 3])])

@tf.function(jit_compile=True)
def step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ model.w - y))
    model.w.assign_sub(0.2 * tape.gradient(loss, model.w))

for batch in tf.data.Dataset.from_tensor_slices((x, y)).batch(32).repeat(50):
    step(*batch)
assert "native:" in str(step.explain(*batch))
tf.saved_model.save(model, "export")
print(tf.saved_model.load("export").predict(tf.eye(3)).numpy().round(3).ravel())
"""
APPLICATION = """
[project]
name = "application"
version = "1"
dependencies = ["{}"]
"""


def run(*command, cwd=None, **changes):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = subprocess.run(
        command, cwd=cwd, env=inherited | changes, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


@pytest.fixture(scope="module")
def built(tmp_path_factory, pytestconfig):
    """The sdist, the wheel that was built from it, and its files as a git repository."""
    folder = tmp_path_factory.mktemp("built")
    run(*UV, "build", "--python", sys.executable, "--out-dir", folder, pytestconfig.rootpath)
    (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*-py3-none-any.whl")
    with tarfile.open(sdist) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    clone = folder / f"tensorbrook-{__version__}"
    git = "git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for arguments in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]:
        run(*git, *arguments)
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{clone.as_uri()}", "clone": clone}


@pytest.fixture
def environment(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "environment")
    yield tmp_path / "environment"
    shutil.rmtree(tmp_path / "environment")


def install(tool, environment, *requirements, **changes):
    python = "--python", environment / "bin/python"
    start = {"uv": [*UV, "pip", "install", *python], "pip": [*PIP, *python, "install"]}[tool]
    run(*start, *["--no-compile"] * (tool == "pip"), *requirements, **changes)


@pytest.mark.parametrize(("tool", "source"), [("pip", "wheel"), ("uv", "sdist"), ("uv", "git")])
def test_main_job_needs_no_compiler_and_no_home(tool, source, built, environment, tmp_path):
    install(tool, environment, built[source])
    files = (path for path in Path(environment, "lib").rglob("*") if path.is_file())
    assert sum(path.stat().st_size for path in files) < 250e6

    (tmp_path / "train.py").write_text(MAIN_JOB)
    (tmp_path / "home").touch()  # Nothing can be written under a file, even by root.
    bare = "env", "-i", f"PATH={environment / 'bin'}", f"HOME={tmp_path / 'home'}"
    assert run(*bare, "tensorbrook", "run", "train.py", cwd=tmp_path) == "[ 1. -2.  3.]"
    assert run(*bare, "tensorbrook", "--version").split()[1] == __version__


@pytest.mark.parametrize(
    ("tool", "folder", "requirement", "claimed"),
    [
        ("pip", "companion", "tensorflow>=2.16,<3", ""),
        ("uv", "companion", "tensorflow==2.15.1", "2.15.1"),
        ("uv", "companion/cpu", "tensorflow-cpu", ""),
    ],
)
def test_companion_satisfies_a_requirement(
    tool, folder, requirement, claimed, built, environment, tmp_path
):
    application = tmp_path / "application"
    application.mkdir()
    (application / "pyproject.toml").write_text(APPLICATION.format(requirement))
    packages = built["clone"], built["clone"] / folder, application
    install(tool, environment, *packages, TENSORFLOW_VERSION=claimed)
    python = environment / "bin/python"
    run(*UV, "pip", "check", "--python", python)

    (record,) = environment.glob("lib/*/site-packages/tensorflow*.dist-info")
    assert record.stem.partition("-")[2] == f"{claimed or TENSORFLOW_VERSION}+tensorbrook"
    script = """if True:
        from tensorflow.keras.layers import ReLU
        import keras, tensorflow as tf
        print(tf.__name__, tf.__version__, tf.is_tensor(ReLU()(tf.ones([1]))))
    """
    shown = run(python, "-c", script, cwd=tmp_path, KERAS_HOME=str(tmp_path))
    assert shown == f"tensorbrook {TENSORFLOW_VERSION} True"
