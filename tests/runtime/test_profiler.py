"""The profiler's counts, files and errors. Nothing here depends on how long anything takes."""

import gzip
import json
import os
import re
import subprocess
import sys
import threading

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.cli.main import main
from tensorbrook._src.core import profiling
from tensorbrook._src.core.op import checked_by_dtype
from tensorbrook._src.profiler import recording

profiler = tf.profiler.experimental


class Results:
    def __init__(self, logdir):
        (folder,) = (logdir / "plugins/profile").iterdir()
        (trace,), (report,) = folder.glob("*.trace.json.gz"), folder.glob("*.report.txt")
        self.events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
        self.report = report.read_text()

    def of(self, category, prefix=""):
        return [e for e in self.events if e.get("cat") == category and e["name"].startswith(prefix)]


@pytest.fixture
def profile(tmp_path):
    def run(action, **options):
        with profiler.Profile(tmp_path, profiler.ProfilerOptions(**options)):
            action()
        return Results(tmp_path)

    return run


def ones(*shape):
    return tf.constant(np.ones(shape, np.float32))


def test_eager_ops_are_counted_on_every_path_and_only_while_it_is_on(profile):
    x = ones(3, 5)

    def action():
        for _ in range(3):
            tf.split(tf.exp(x + x), 3)

    action()
    results = profile(action)
    for name in ["AddV2 [3,5] [3,5]", "Exp [3,5]", "Split"]:
        assert len(results.of("eager", name)) == 3
    assert results.of("eager", "AddV2")[0]["args"]["bytes"] == 3 * 60
    assert "bytes" not in results.of("eager", "Split")[0]["args"]
    action()
    assert profiling.recording is None
    assert "timed" not in repr(checked_by_dtype("AddV2"))


IMAGES, FILTER, DEPTHWISE = ones(2, 6, 6, 3), ones(3, 3, 3, 4), ones(3, 3, 3, 2)
CONVOLUTION = 2 * 4 * 4 * 4 * 27
GEOMETRY = {"strides": [1, 1, 1, 1], "padding": "VALID"}


@pytest.mark.parametrize(
    ("action", "multiplications"),
    [
        (lambda: ones(2, 3) @ ones(3, 5), 30),
        (lambda: tf.matmul(ones(3, 2), ones(5, 3), True, True), 30),
        (lambda: tf.matmul(ones(7, 3, 2), ones(1, 3, 5), adjoint_a=True), 210),
        (lambda: tf.einsum("...ij,jkl->...ikl", ones(7, 2, 3), ones(3, 5, 2)), 420),
        (lambda: tf.nn.conv2d(IMAGES, FILTER, **GEOMETRY), CONVOLUTION),
        (
            lambda: tf.nn.conv2d_transpose(ones(2, 4, 4, 4), FILTER, IMAGES.shape, **GEOMETRY),
            CONVOLUTION,
        ),
        (
            lambda: tf.compat.v1.nn.conv2d_backprop_filter(
                IMAGES, FILTER.shape, ones(2, 4, 4, 4), **GEOMETRY
            ),
            CONVOLUTION,
        ),
        (lambda: tf.nn.depthwise_conv2d(IMAGES, DEPTHWISE, **GEOMETRY), 2 * 4 * 4 * 6 * 9),
    ],
)
def test_arithmetic_is_counted_once(profile, action, multiplications, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "off")
    events = profile(action).of("eager")
    assert sum(event["args"].get("flops", 0) for event in events) == 2 * multiplications


def test_a_function_shows_its_kernels_in_either_tier(profile, jit):
    weights, x = tf.Variable(ones(5, 7)), ones(3, 5)
    function = tf.function(lambda x: tf.nn.relu(x @ weights))
    answers = []
    results = profile(lambda: answers.extend(function(x) for _ in range(2)))
    np.testing.assert_array_equal(answers, np.full((2, 3, 7), 5))
    kernels = results.of("native" if jit == "always" else "interpreted")
    products = [event for event in kernels if "MatMul" in event["args"].get("ops", "")]
    assert sum(event["args"].get("flops", 0) for event in products) // (2 * 3 * 5 * 7) == 2
    assert len(results.of("tracing")) == 1
    assert bool(results.of("compiling", "compile")) == ("GFLOP/s in float32" in results.report)
    assert re.search(r"%.* MatMul$", results.report, re.MULTILINE)


def test_errors_and_updates_are_as_without_it(profile, jit):
    total = tf.Variable(0.0)
    add = tf.function(lambda index: total.assign_add(tf.gather(ones(3) * total + 1, index)))

    def action():
        add(tf.constant(0))
        with pytest.raises(tf.errors.InvalidArgumentError, match="Gather"):
            add(tf.constant(3))
        add(tf.constant(1))

    profile(action)
    assert total.numpy() == 3


def test_nested_time_is_counted_once_and_events_nest(profile, jit):
    @tf.function
    def halve(x):
        for _ in tf.range(20):
            x = tf.nn.softmax(x / 2)
        return x

    def action():
        with profiler.Trace("step"):
            assert halve(ones(4)).numpy()[0] == 0.25

    results = profile(action)
    shares = re.findall(r"(\d+\.\d)%", results.report.split("\n\n")[1])
    assert sum(map(float, shares)) == pytest.approx(100, abs=0.5)
    open_until = []
    for event in (event for event in results.events if event["ph"] == "X"):
        start, end = (round(1e3 * time) for time in (event["ts"], event["ts"] + event["dur"]))
        open_until = [time for time in open_until if time > start]
        assert all(end <= time for time in open_until)
        open_until.append(end)
    assert any(event["ph"] == "C" and event["args"]["bytes"] > 1e6 for event in results.events)


def test_each_turn_of_a_long_native_loop_is_counted(profile, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    monkeypatch.setattr(recording, "MOST_EVENTS", 100)
    turns, steps = 10_000, tf.Variable(0)

    @tf.function
    def rotate(x, matrix):
        for _ in tf.range(turns):
            x = x @ matrix
        steps.assign_add(1)
        return x

    def action():
        # Too few rows to divide among threads, which would make the whole loop one kernel.
        assert rotate(tf.eye(3, 8), tf.roll(tf.eye(8), 1, 0)).numpy().trace() == 3

    results = profile(action)
    assert re.search(r" 10,000 .* native: product .*MatMul", results.report)
    assert len(results.of("native")) <= 100
    assert steps.numpy() == 1


def test_traces_keep_their_names_details_and_threads(profile):
    name = 'a "step"\n\x1b[0m'

    def in_thread():
        with profiler.Trace(name, step_num=3, rate=float("nan")) as trace:
            trace.set_metadata(note=[1])
            ones(2) + 1

    def action():
        thread = threading.Thread(target=in_thread, name="loader")
        thread.start()
        thread.join()

    in_thread()
    results = profile(action)
    (event,) = results.of("trace")
    assert (event["name"], event["args"]) == (name, {"step_num": 3, "rate": "nan", "note": "[1]"})
    threads = {e["tid"]: e["args"]["name"] for e in results.events if e["name"] == "thread_name"}
    assert threads[event["tid"]] == threads[results.of("eager", "AddV2")[0]["tid"]] == "loader"
    assert repr(name) in results.report


def traced_sum():
    with profiler.Trace("sum"):
        return ones(2) + 1


@pytest.mark.parametrize(
    ("options", "categories"),
    [
        ({"host_tracer_level": 0}, set()),
        ({"host_tracer_level": 1}, {"trace"}),
        ({"host_tracer_level": 3, "python_tracer_level": 1}, {"trace", "eager", "python"}),
        ({"delay_ms": 10**8}, set()),
    ],
)
def test_options_choose_what_is_recorded(profile, options, categories):
    results = profile(traced_sum, **options)
    assert {event["cat"] for event in results.events if "cat" in event} == categories
    assert len(results.of("python", "traced_sum")) == ("python" in categories)
    assert sys.getprofile() is threading.getprofile() is None


def test_a_long_run_is_counted_past_the_end_of_its_trace(profile, monkeypatch):
    monkeypatch.setattr(recording, "MOST_EVENTS", 10)
    x = ones(2)
    results = profile(lambda: [x + x for _ in range(25)])
    assert len(results.of("eager")) == 10
    assert "the first 10 of 25 events" in results.report
    assert re.search(r" 25 .* AddV2$", results.report, re.MULTILINE)


@pytest.mark.parametrize("module", ["tensorbrook", "tensorflow"])
def test_misuse_raises_as_in_tensorflow(module, request, tmp_path):
    library = tf if module == "tensorbrook" else request.getfixturevalue("real_tf")
    errors, api = library.errors, library.profiler.experimental
    with pytest.raises(errors.UnavailableError):
        api.stop()
    with pytest.raises(errors.InvalidArgumentError):
        api.start(None)
    api.start(str(tmp_path / "unsaved"))
    with pytest.raises(errors.AlreadyExistsError):
        api.start(str(tmp_path))
    api.stop(save=False)
    assert not list(tmp_path.iterdir())


def test_no_profile_replaces_another(tmp_path, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda form: "now")
    for _ in range(2):
        with profiler.Profile(str(tmp_path)):
            pass
    assert sorted(os.listdir(tmp_path / "plugins/profile")) == ["now", "now_1"]


@pytest.fixture
def model(tmp_path, jit):
    module = tf.Module()
    module.weights = tf.Variable(ones(5, 7))
    specs = [tf.TensorSpec([None, 5], name="x"), tf.TensorSpec([None, None], name="y")]
    function = tf.function(lambda x, y: x @ module.weights + tf.reduce_sum(y), specs)
    tf.saved_model.save(module, str(tmp_path / "model"), function)
    np.save(tmp_path / "y.npy", np.ones((2, 2)))
    return str(tmp_path / "model")


def test_command_profiles_a_model_and_makes_up_what_inputs_it_can(model, tmp_path, capsys):
    trace = tmp_path / "trace.json"
    main(
        ["profile", model, "--calls=4", f"y={tmp_path}/y.npy", "--batch-size=3", f"--trace={trace}"]
    )
    assert "a call, over 4 calls" in capsys.readouterr().out
    events = json.loads(trace.read_text())["traceEvents"]
    assert sum(event["args"].get("flops", 0) for event in events) // (2 * 3 * 5 * 7) == 4
    for arguments, message in [([], "input 'y' is float32"), (["--trace=no/t"], "no folder no")]:
        with pytest.raises(SystemExit):
            main(["profile", model, *arguments])
        assert message in capsys.readouterr().err


def test_command_reports_on_a_script_that_fails(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, sys, tensorflow as tf\n"
        "print(sys.argv[1:])\n"
        "os.chdir('..')\n"
        "tf.exp(1.0)\n"
        "sys.exit(3)\n"
    )
    command = ["profile", "--trace", "trace.json", "script.py", "--top", "a.py"]
    process = subprocess.run(
        [sys.executable, "-m", "tensorbrook", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (3, "")
    assert process.stdout.startswith("['--top', 'a.py']\n")
    assert "eager: Exp []" in process.stdout
    assert (tmp_path / "trace.json").exists()
