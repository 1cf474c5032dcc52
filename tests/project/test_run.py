"""`tensorbrook run` and `replace_tensorflow`, each in a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap
import zipapp

import pytest

SHOW = "import tensorflow as tf; print(tf.__name__, tf.__version__)"
ALIAS = "tensorbrook 2.22.0"


@pytest.fixture
def python(tmp_path):
    """Runs Python in a new folder, whose script.py holds `script`."""

    def run(*arguments, script="", **environment):
        (tmp_path / "script.py").write_text(textwrap.dedent(script))
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def run(python):
    return lambda *arguments, **options: python("-m", "tensorbrook", "run", *arguments, **options)


def lines(process):
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.splitlines()


def test_script_gets_tensorbrook_and_prints_nothing_else(run):
    script = f"{SHOW}; print((tf.constant([1.0]) * 2).numpy(), tf.version.VERSION)"
    assert lines(run("script.py", script=script)) == [ALIAS, "[2.] 2.22.0"]


def test_an_installed_command_is_found_by_name(run, tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "tool").write_text(f"#!{sys.executable}\nimport sys\n{SHOW}; print(sys.argv[1:])")
    (folder / "shell-tool").write_text("#!/bin/sh\necho hello")
    for command in folder.iterdir():
        command.chmod(0o755)
    assert lines(run("tool", "-x", "y", PATH=str(folder))) == [ALIAS, "['-x', 'y']"]
    assert "is not a Python program" in run("shell-tool", PATH=str(folder)).stderr
    assert "there is no file or command 'typo'" in run("typo", PATH=str(folder)).stderr


@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
def test_program_sees_what_python_would_show_it(python, run, program):
    script = """
        from pathlib import Path
        import sys
        def annotated(x: int): ...
        print(__name__, __file__, sys.argv, sys.path[0], annotated.__annotations__)
        print(sys.modules["__main__"].annotated is annotated, __spec__ and __spec__.name)
    """
    command = [*program, "--help", "--", "-m", "two words", ""]
    assert lines(run(*command, script=script)) == lines(python(*command, script=script))


def test_script_imports_from_its_own_folder(run, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/model.py").write_text(SHOW)
    (tmp_path / "app/__main__.py").write_text("import model")
    zipapp.create_archive(tmp_path / "app")
    for program in ["app/__main__.py", "app", "app.pyz"]:
        assert lines(run(program)) == [ALIAS]


def test_submodules_are_the_same_objects(run):
    script = """
        import importlib.util
        assert importlib.util.find_spec("tensorflow").name == "tensorflow"
        import tensorflow.nn, tensorflow.compat.v2 as v2, tensorflow.compat.v2.errors as errors
        from tensorflow import math
        from tensorflow.nn import relu
        from tensorflow.raw_ops import AddV2
        from tensorflow.nest import *
        import tensorbrook
        assert tensorflow is v2 is tensorbrook and importlib.util.find_spec("tensorflow")
        assert (relu, errors, math) == (tensorbrook.nn.relu, tensorbrook.errors, tensorbrook.math)
        assert tensorflow.nn.__name__ == tensorflow.nn.__spec__.name == "tensorbrook.nn"
        assert importlib.util.find_spec("tensorflow.no_such_module") is None
        print(flatten([[1], 2]))
    """
    assert lines(run("script.py", script=script)) == ["[1, 2]"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("import tensorflow.tpu", "ModuleNotFoundError: tf.tpu is part of TensorFlow"),
        ("from tensorflow import tpu", "ImportError: tf.tpu is part of TensorFlow"),
        ("import tensorflow.python.tpu", "ModuleNotFoundError: tensorflow.python.tpu is private"),
        ("import tensorflow.typo", "ModuleNotFoundError: No module named 'tensorflow.typo'"),
    ],
)
def test_missing_module_never_falls_through_to_tensorflow(run, statement, message):
    assert message in run("script.py", script=statement).stderr


def test_children_and_grandchildren_get_the_alias(run):
    script = f"""
        import multiprocessing, subprocess, sys

        def work():
            import tensorflow.nn
            subprocess.run([sys.executable, "-c", {SHOW!r}], check=True)
            return tensorflow.__name__

        if __name__ == "__main__":
            for method in multiprocessing.get_all_start_methods():
                with multiprocessing.get_context(method).Pool(1) as pool:
                    assert pool.apply(work) == "tensorbrook"
    """
    assert set(lines(run("script.py", script=script))) == {ALIAS}


def test_child_keeps_the_users_sitecustomize(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('custom', flush=True)")
    script = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SHOW!r}])"
    process = run("script.py", script=script, PYTHONPATH=str(tmp_path / "site"))
    assert lines(process) == ["custom", "custom", ALIAS]


@pytest.mark.parametrize(
    "script",
    ["def f():\n  1 / 0\nf()", "def f(:", "import sys; sys.exit(3)", "import sys; sys.exit('no')"],
)
def test_failures_read_as_they_do_under_python(python, run, script):
    ours, plain = run("script.py", script=script), python("script.py", script=script)
    assert (ours.returncode, ours.stderr) == (plain.returncode, plain.stderr)


def test_traceback_of_a_module_starts_in_the_module(run):
    stderr = run("-m", "script", script="1 / 0").stderr
    assert "script.py" in stderr.splitlines()[1]


@pytest.mark.skipif(os.name != "posix", reason="exit by signal")
def test_interrupt_ends_the_process_by_its_signal(run):
    assert run("script.py", script="raise KeyboardInterrupt").returncode == -signal.SIGINT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "PROGRAM"),
        (["typo.py"], "no file or command 'typo.py'"),
        (["-m", "typo"], "no module named"),
    ],
)
def test_wrong_command_line_gets_a_message(run, arguments, message):
    process = run(*arguments)
    assert process.returncode != 0
    assert message in process.stderr
    assert "Traceback" not in process.stderr


def test_replace_tensorflow_from_code(python):
    script = f"""
        import os, tensorbrook
        assert tensorbrook.__version__ != "2.22.0"
        tensorbrook.replace_tensorflow()
        path = os.environ["PYTHONPATH"]
        {SHOW}
        tensorbrook.replace_tensorflow()
        assert os.environ["PYTHONPATH"] == path
    """
    assert lines(python("script.py", script=script)) == [ALIAS]


def test_replace_tensorflow_refuses_once_it_is_imported(python, tmp_path):
    (tmp_path / "tensorflow.py").touch()
    process = python("-c", "import tensorflow, tensorbrook; tensorbrook.replace_tensorflow()")
    assert "RuntimeError: TensorFlow has already been imported" in process.stderr


def test_one_op_imports_no_heavy_module(run):
    script = """
        import sys, tensorflow as tf
        tf.constant([1.0]) + 1
        print(sys.modules.keys() & {"llvmlite", "scipy", "opt_einsum", "ml_dtypes", "google"})
    """
    assert lines(run("script.py", script=script)) == ["set()"]
