import subprocess
import sys
import venv

import pytest


def run(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process


@pytest.mark.slow
def test_the_example_works_once_installed_in_a_fresh_environment(
    tmp_path, monkeypatch, pytestconfig
):
    for name in "PYTHONPATH", "TENSORBROOK_JIT", "TENSORBROOK_PLUGINS":
        monkeypatch.delenv(name, raising=False)
    example = pytestconfig.rootpath / "examples/plugin"
    venv.create(tmp_path / "environment")
    python = tmp_path / "environment" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    install = "--python", python, "install", "--no-compile", pytestconfig.rootpath, example
    run(sys.executable, "-m", "pip", *install)
    scripts = sorted(example.glob("use_*.py"))
    assert scripts
    for script in scripts:
        # Isolated, so that the package comes from the environment and not from beside the script.
        assert "Warning" not in run(python, "-I", script, cwd=tmp_path).stderr
