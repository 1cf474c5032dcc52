"""`tensorbrook compile`: libraries that give the model's answers with no Python."""

import ctypes
import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.cli.main import main
from tests.compiler.tiers import assert_close, in_tier
from tests.conformance import normal

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
DRIVER = Path(__file__).with_name("driver.c")


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    is_able = not missing and platform.machine() == "x86_64"
    return pytest.mark.skipif(not is_able, reason=f"needs x86-64 and {programs}")


def export(folder, function, *specs, variables=()):
    module = tf.Module()
    module.held = list(variables)
    tf.saved_model.save(module, str(folder), tf.function(function).get_concrete_function(*specs))
    return str(folder)


def compile_to(folder, model, *options, name="net"):
    main(["compile", model, "--out", str(folder), "--name", name, *options])
    return folder


class Library:
    def __init__(self, folder, threads=0):
        library = ctypes.CDLL(str(folder / "libnet.so"))
        library.net_create.restype, library.net_error.restype = ctypes.c_void_p, ctypes.c_char_p
        self.functions, self.context = library, ctypes.c_void_p(library.net_create(threads))

    def run(self, inputs, outputs):
        """The error, which is empty on success."""
        lists = [
            (ctypes.c_void_p * len(arrays))(
                *(each is not None and each.ctypes.data for each in arrays)
            )
            for arrays in (inputs, outputs)
        ]
        status = self.functions.net_run(self.context, *lists)
        error = self.functions.net_error(self.context).decode()
        assert bool(status) == bool(error)
        return error


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """A model with every kind of kernel, an input, and its answer."""
    shapes = [(3, 3, 3, 24), (3, 3, 24, 21), (3, 3, 21, 1), (21, 37), (37, 37), (37,)]
    weights = [
        tf.Variable(normal(*shape) / np.sqrt(np.prod(shape[:-1]), dtype="f")) for shape in shapes
    ]

    def function(image):
        x = tf.nn.relu(tf.nn.conv2d(image, weights[0], 1, "SAME"))
        x = tf.nn.gelu(tf.nn.conv2d(x, weights[1], 1, "SAME"))
        x = tf.nn.max_pool2d(tf.nn.depthwise_conv2d(x, weights[2], [1] * 4, "SAME"), 3, 2, "SAME")
        tokens = tf.reshape(x, [tf.shape(x)[0], -1, 21]) @ weights[3]
        mixed = tf.nn.softmax(tf.matmul(tokens, tokens, transpose_b=True)) @ tokens
        steps = tf.transpose(mixed[:, :60], [1, 0, 2])
        return tf.foldl(lambda h, x: tf.tanh(h @ weights[4] + x + weights[5]), steps)

    folder, image = tmp_path_factory.mktemp("network"), normal(9, 23, 26, 3)
    model = export(folder, function, tf.TensorSpec([None, 23, 26, 3]), variables=weights)
    with in_tier("off"):
        return model, image, function(tf.constant(image)).numpy()


def run_driver(folder, network, compiler, *linking, emulator=()):
    _, image, expected = network
    command = [
        compiler,
        "-Wall",
        "-Werror",
        DRIVER,
        "-I.",
        *linking,
        "-lm",
        "-pthread",
        "-o",
        "run",
    ]
    subprocess.run(command, cwd=folder, check=True)
    done = subprocess.run(
        [*emulator, "./run"], cwd=folder, input=image.tobytes(), capture_output=True
    )
    for answer in np.frombuffer(done.stdout, "float32").reshape(-1, *expected.shape):
        assert_close([answer], [expected], 2e-5)
    return done


@pytest.fixture(scope="module")
def native(network, tmp_path_factory):
    return compile_to(tmp_path_factory.mktemp("native"), network[0], "--batch-size", "9")


@pytest.mark.parametrize("linking", [["libnet.a"], ["-L.", "-lnet", "-Wl,-rpath,."]])
def test_a_c_program_gets_the_answer(native, network, linking):
    assert run_driver(native, network, "cc", *linking).returncode == 0
    assert sorted(each.name for each in native.iterdir()) == [
        "libnet.a",
        "libnet.so",
        "net.h",
        "run",
    ]


def test_the_shared_library_exports_four_names_and_needs_only_c(native):
    symbols = subprocess.check_output(
        ["nm", "-Dj", "--defined-only", native / "libnet.so"], text=True
    )
    assert symbols.split() == ["net_create", "net_destroy", "net_error", "net_run"]
    lines = subprocess.check_output(["objdump", "-p", native / "libnet.so"], text=True).splitlines()
    needed = {line.split()[1].split(".")[0] for line in lines if "NEEDED" in line}
    assert all(name in ("libc", "libm", "libpthread") or name.startswith("ld-") for name in needed)


def test_destroying_a_context_ends_its_threads(native, network):
    before = set(os.listdir("/proc/self/task"))
    library = Library(native, threads=20)
    started = set(os.listdir("/proc/self/task")) - before
    assert len(started) == 19
    answer = np.empty_like(network[2])
    assert library.run([network[1]], [answer]) == ""
    assert_close([answer], [network[2]], 2e-5)
    library.functions.net_destroy(library.context)
    assert len(started & set(os.listdir("/proc/self/task"))) < 19


def test_wrong_arguments_are_errors(native, network):
    assert "null pointer" in Library(native).run([network[1]], [None])
    refused = Library(native, threads=-1)
    assert refused.context.value is None
    assert b"number of threads" in refused.functions.net_error(None)


@pytest.mark.slow
@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_aarch64(network, tmp_path):
    compile_to(tmp_path, network[0], "--batch-size", "9", "--cpu", "aarch64")
    linking = "aarch64-linux-gnu-gcc", "-static", "libnet.a"
    assert run_driver(tmp_path, network, *linking, emulator=["qemu-aarch64"]).returncode == 0


@pytest.mark.slow
@needs("qemu-x86_64")
@pytest.mark.parametrize(("cpu", "error"), [("x86-64-v2", b""), ("x86-64-v3", b"lacks avx")])
def test_an_older_processor(network, tmp_path, cpu, error):
    compile_to(tmp_path, network[0], "--batch-size", "9", "--cpu", cpu)
    emulator = "qemu-x86_64", "-cpu", "Nehalem"
    done = run_driver(tmp_path, network, "cc", "libnet.a", emulator=emulator)
    assert done.returncode == 3 * bool(error)
    assert error in done.stderr


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    table = tf.Variable(normal(5, 3))

    def function(scale, ids):
        rows = tf.gather(table, ids) * scale
        awkward = 'a "*/\\??/\né'
        return {"rows": rows, "twice": rows, awkward: ids, "known": tf.constant([True]), "w": table}

    specs = tf.TensorSpec([], name="scale"), tf.TensorSpec([None, None], tf.int64, name="ids")
    return export(tmp_path_factory.mktemp("lookup"), function, *specs, variables=[table]), table


def test_outputs_of_every_origin_and_a_bad_index(lookup, tmp_path):
    model, table = lookup
    library = Library(compile_to(tmp_path, model, "--shape", "ids=2,1"))
    ids, scale = np.array([[4], [1]]), np.array(2, "float32")
    rows = table.numpy()[ids] * scale
    expected = [ids, np.array([True]), rows, rows, table.numpy()]
    outputs = list(map(np.zeros_like, expected))
    assert "out of range" in (error := library.run([ids + 1, scale], outputs))
    assert "Gather" in error
    assert library.run([ids, scale], outputs) == ""
    assert_close(outputs, expected, 0)
    lines = (tmp_path / "net.h").read_text().splitlines()
    assert r'#define net_OUTPUT_0_NAME "a \042\052/\134\077\077/\012\303\251"' in lines
    assert {"#define net_INPUT_0_SHAPE 2, 1", "#define net_INPUT_0_TYPE int64_t"} <= set(lines)


def test_a_frozen_graph_and_two_models_in_one_program(native, network, tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4], name="x")
        matrix = normal(4, 6)
        tf.nn.softmax(tf.matmul(tf.identity(x * 2, name="doubled"), matrix, name="logits"))
    model = tmp_path / "graph.pb"
    model.write_bytes(graph.as_graph_def().SerializeToString())
    options = "--shape", "doubled=3,4", "--fetch", "logits"
    library = Library(compile_to(tmp_path, str(model), *options))
    given, answer = normal(3, 4), np.empty((3, 6), "float32")
    assert library.run([given], [answer]) == ""
    assert_close([answer], [given @ matrix], 1e-6)
    compile_to(tmp_path / "both", str(model), name="other")
    linking = f"-I{native}", native / "libnet.a", "-u", "other_run", "libother.a"
    assert run_driver(tmp_path / "both", network, "cc", *linking).returncode == 0


def refusal(capsys, folder, model, *options, **named):
    with pytest.raises(SystemExit):
        compile_to(folder / "out", model, *options, **named)
    assert not (folder / "out").exists()
    return capsys.readouterr().err


def test_the_ops_at_fault_are_listed(tmp_path, capsys):
    count = tf.Variable(0)

    def function(x):
        count.assign_add(1)
        return tf.strings.as_string(tf.unique(x)[0])

    model = export(tmp_path / "model", function, tf.TensorSpec([4]), variables=[count])
    message = refusal(capsys, tmp_path, model)
    for fault in ["AssignAddVariableOp: it changes a variable", "Unique: ", "AsString: "]:
        assert fault in message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give it as --shape ids="),
        (["--shape", "ids=3"], "does not fit"),
        (["--shape", "id=3,1"], "but not id"),
        (["--shape", "ids=0,1"], "empty"),
        (["--shape", "ids=1000000000,1000000000"], "larger than memory"),
        (["--shape", "ids=-1,1"], "whole number"),
        (["--cpu", "z80"], "x86-64-v3"),
        (["--name", "../x"], "must be a letter"),
    ],
)
def test_wrong_options(lookup, tmp_path, capsys, options, message):
    assert message in refusal(capsys, tmp_path, lookup[0], *options)


def test_a_missing_compiler(lookup, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "no C compiler 'no-such-compiler'" in refusal(capsys, tmp_path, lookup[0])
