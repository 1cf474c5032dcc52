"""The built library, through C programs that are compiled against TensorFlow's own headers."""

import ctypes
import os
import re
import subprocess
import sys

import pytest

from tensorbrook._src.capi import declarations
from tests.capi import files
from tests.capi.compiling import cc, compile_programs, link
from tests.capi.transcripts import by_topic, run

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Linux only")]

# Threads come first, so that they start Python. A process's first context decides its devices.
TOPICS = """
    threads values graphs attributes importing gradients functions loops sessions models checkpoints
    eager executors
""".split()  # noqa: SIM905

PLUGIN = """
from tensorbrook import extend

INTERFACE_VERSION = 1

def register():
    rules = {"shape": lambda x: x.shape, "kernel": lambda x: x * 3}
    extend.define_op("Triple", "x: float32 -> y: float32", **rules)
"""


@pytest.fixture(scope="module")
def folder(real_tf, tmp_path_factory):
    path = tmp_path_factory.mktemp("files")
    files.write_all(real_tf, path)
    return path


@pytest.fixture(scope="module")
def expected(theirs, folder):
    return by_topic(run(theirs, folder, *TOPICS).stdout)


@pytest.fixture(scope="module", params=["off", "always"])
def found(request, ours, folder):
    process = run(ours, folder, *TOPICS, TENSORBROOK_JIT=request.param)
    assert process.stderr == ""
    return by_topic(process.stdout)


@pytest.mark.parametrize("topic", TOPICS)
def test_a_program_sees_the_same_with_either_library(topic, found, expected):
    assert len(expected[topic]) > 5
    assert found[topic] == expected[topic]


def test_our_headers_give_the_same_results(built, folder, expected, tmp_path):
    objects = compile_programs(built / "include", tmp_path)
    program = link(objects, [built / "lib/libtensorflow_framework.so"], tmp_path / "program")
    assert by_topic(run(program, folder, *TOPICS).stdout) == expected


def test_our_declarations_agree_with_tensorflows(wheel, tmp_path):
    """A second declaration that differs from the first is an error."""
    text = re.sub(
        r"/\*.*?\*/", "", "".join(h.read_text() for h in declarations.HEADERS), flags=re.S
    )
    functions = re.findall(
        r"^(?:typedef void \(\*TF_Log|(?!typedef)\w.* TFE?_\w+\()[^;]*;", text, re.M
    )
    constants = re.findall(r"\b(TFE?_\w+) = (\d+)", text)
    assert len(functions) > 300 and len(constants) > 60
    lines = [
        *(f'#include "{h.relative_to(declarations.INCLUDE)}"' for h in declarations.HEADERS),
        *(f'extern "C" {function}' for function in functions),
        *(f"static_assert({name} == {value});" for name, value in constants),
    ]
    (tmp_path / "both.cc").write_text("\n".join(lines))
    cc("-fsyntax-only", "-std=c++17", f"-I{wheel / 'include'}", tmp_path / "both.cc")


@pytest.mark.parametrize("language", [("c", "-std=c99"), ("c++", "-std=c++11")])
def test_each_header_stands_alone(language, built):
    headers = (built / "include").rglob("*.h")
    strict = "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror"
    cc(*strict, f"-I{built / 'include'}", "-x", *language, *headers)


def test_every_function_of_the_two_headers_is_exported(built, wheel, tmp_path):
    header = wheel / "include/tensorflow/c/eager/c_api.h"
    cc("-E", f"-I{wheel / 'include'}", header, "-o", tmp_path / "text")
    names = re.findall(r'"default"\)\)\)[^;(]*\b(\w+)\(', (tmp_path / "text").read_text())
    library = ctypes.CDLL(built / "lib/libtensorflow.so.2")
    assert len(names) > 270
    assert [name for name in names if not hasattr(library, name)] == []


def test_memory_stays_flat_over_100_000_runs(ours, folder):
    (kilobytes,) = by_topic(run(ours, folder, "memory", TENSORBROOK_JIT="always").stdout)["memory"]
    assert int(kilobytes) < 512


def test_deleted_graphs_give_their_memory_back(ours, folder):
    (kilobytes,) = by_topic(run(ours, folder, "turnover").stdout)["turnover"]
    assert int(kilobytes) < 4096


def test_a_plugin_adds_an_op(ours, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    lines = by_topic(run(ours, tmp_path, "plugin").stdout)["plugin"]
    assert '  name: "Triple"' in lines
    assert lines[-2] == "tensor of type 1, 4 bytes, shape: 6"
    assert lines[-1].endswith("-> 5")


def test_misuse_gives_a_status(ours, folder):
    process = run(ours, folder, "misuse")
    misused, missing = (re.findall(r"-> (\d+)", part) for part in process.stdout.split("missing:"))
    assert misused == ["3"] * 12
    assert missing == ["12"] * 4
    assert "The TF_Graph* has been deleted" in process.stdout
    assert "of shape [2], but is fed float32 of [3]" in process.stdout
    assert process.stderr.startswith("TF_SetRequireShapeInferenceFns is not implemented")


def test_gradients_pass_through_calls_and_gradients(ours, folder):
    lines = by_topic(run(ours, folder, "deep_gradients").stdout)["deep_gradients"]
    # The one active unit has the weights w = (1, 0.5, 0.25): 2 y w, and then 2 sum(w) w.
    values = [line.partition(": ")[2] for line in lines[1:4]]
    assert values == ["2.5 0", "5 2.5 1.25", "3.5 1.75 0.875"]
    assert lines[4].endswith("'StatefulPartitionedCall'")


def test_a_model_writes_files_only_if_it_is_trusted(ours, folder, tmp_path):
    refused = run(ours, folder, "saving", cwd=tmp_path).stdout
    assert "-> 7" in refused and "TENSORBROOK_ALLOW_FILE_WRITES=1" in refused
    assert not list(tmp_path.iterdir())
    run(ours, folder, "saving", cwd=tmp_path, TENSORBROOK_ALLOW_FILE_WRITES="1")
    assert (tmp_path / "saved.index").exists()


def test_the_programs_signals_locale_and_python_settings_are_its_own(ours, folder):
    settings = {"LC_ALL": "C.UTF-8", "PYTHONHOME": "/nowhere", "PYTHONPATH": "/nowhere"}
    signals, locale = by_topic(run(ours, folder, "host", **settings).stdout)["host"]
    assert signals.endswith("= 1")
    assert locale.endswith("= 'C'")


def test_it_can_be_opened_at_run_time(built, tmp_path):
    (tmp_path / "open.c").write_text("""
        #include <dlfcn.h>
        int main(int argc, char** argv) {
          void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
          void* (*new_graph)(void) = dlsym(library, "TF_NewGraph");
          return !new_graph() || dlclose(library);
        }
    """)
    cc(tmp_path / "open.c", "-ldl", "-o", tmp_path / "open")
    run(tmp_path / "open", built / "lib/libtensorflow.so")


def test_an_environment_that_is_gone_is_reported(built, objects, folder, tmp_path):
    stored = os.fsencode(sys.executable) + b"\0"
    moved = stored[:-2] + b"?\0"
    library = tmp_path / "libtensorflow.so.2"
    library.write_bytes((built / "lib/libtensorflow.so").read_bytes().replace(stored, moved))
    program = link(objects, [library], tmp_path / "program")
    process = subprocess.run([program, folder, "checkpoints"], capture_output=True, text=True)
    assert "-> 9" in process.stdout
    assert "run `tensorbrook libtensorflow` again" in process.stderr


def test_the_example_builds_and_runs(pytestconfig, tmp_path):
    example = pytestconfig.rootpath / "examples/c"
    command = ["make", "-s", "-C", example, f"PYTHON={sys.executable}", f"BUILD={tmp_path}"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    for heading in ("compiled, with no Python", "libtensorflow 2.22.0"):
        assert f"{heading}\n0 xor 0 = 0\n0 xor 1 = 1\n1 xor 0 = 1\n1 xor 1 = 0\n" in process.stdout
