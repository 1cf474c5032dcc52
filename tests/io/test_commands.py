"""`tensorbrook inspect` and `tensorbrook predict`, on files that TensorFlow wrote."""

import base64
import io
import itertools
import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import tensorbrook
from tensorbrook._src.cli import layout
from tensorbrook._src.cli.main import main

WEIGHTS = np.float32([[1, 0], [0, 1], [2, 2]])
ROWS = np.arange(15.0).reshape(5, 3)
SVG = "{http://www.w3.org/2000/svg}"
ODD_NAME = "<b>&\x1b[2J"


@pytest.fixture(scope="module")
def models(real_tf, tmp_path_factory):
    tf, folder = real_tf, tmp_path_factory.mktemp("models")
    model = tf.Module()
    model.weights = tf.Variable(WEIGHTS)

    def signature(function, **specs):
        named = {name: tf.TensorSpec(*spec, name=name) for name, spec in specs.items()}
        return tf.function(function, autograph=False).get_concrete_function(**named)

    signatures = {
        "serving_default": signature(lambda x: {"y": x @ model.weights}, x=[[None, 3]]),
        "fixed": signature(lambda x: {"y": x @ model.weights}, x=[[1, 3]]),
        "total": signature(lambda x: {"y": tf.reduce_sum(x, 0)}, x=[[None, None]]),
        "product": signature(lambda a, b: {"y": a @ b}, a=[[None, None]], b=[[None, None]]),
        "text": signature(
            lambda s, n: {"length": tf.strings.length(s) + n, "same_bytes": s},
            s=[[None], tf.string],
            n=[[None], tf.int32],
        ),
        "pixels": signature(lambda x: {"mean": tf.reduce_mean(x, [1, 2])}, x=[[None, 4, 4, 3]]),
        "file": signature(
            lambda data: {"size": tf.shape(tf.io.decode_png(data))}, data=[[], tf.string]
        ),
    }
    tf.saved_model.save(model, str(folder / "model"), signatures)
    tf.train.Checkpoint(weights=model.weights).save(str(folder / "training/ckpt"))
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 3], "x")
        tf.negative(tf.matmul(x, WEIGHTS, name="layer/product"), name="y")
    graph_def = graph.as_graph_def()
    tf.io.write_graph(graph_def, str(folder), "frozen.pb", as_text=False)
    graph_def.node.add(name=ODD_NAME, op="Mystery", input=["y"])
    tf.io.write_graph(graph_def, str(folder), "odd.pbtxt")
    return folder


@pytest.fixture
def command(models, tmp_path, monkeypatch, capsys):
    """Runs a command on one of the models, in a folder with some inputs, and gives its output."""
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", ROWS)
    for name, size, level in [("a.png", 4, 0), ("b.png", 9, 255)]:
        image = tensorbrook.io.encode_png(np.full((size, size, 1), level, "uint8"))
        tensorbrook.io.write_file(f"photos/{name}", image)

    def run(name, model, *arguments, request=None):
        data = request if isinstance(request, bytes) else json.dumps(request).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        main([name, str(models / model), *arguments])
        return capsys.readouterr().out

    return run


def predicted(command, *arguments, **options):
    return json.loads(command("predict", *arguments, **options))


@pytest.mark.parametrize("path", ["model", "model/saved_model.pb"])
def test_inspect_saved_model(command, path):
    found = json.loads(command("inspect", path, "--json"))
    (graph,) = found["graphs"]
    x = graph["signatures"]["serving_default"]["inputs"]["x"]
    assert (found["kind"], graph["tags"], graph["unsupported_ops"]) == ("SavedModel", ["serve"], [])
    assert (x["dtype"], x["shape"], graph["ops"]["MatMul"]) == ("float32", [None, 3], 3)
    assert "input   x  float32 [?,3]" in command("inspect", path)


@pytest.mark.parametrize(
    "name", ["", "/checkpoint", "/ckpt-1", "/ckpt-1.index", "/ckpt-1.data-00000-of-00001"]
)
def test_inspect_checkpoint(command, name):
    assert "float32 [3,2]  weights/" in command("inspect", f"training{name}")


def test_inspect_graph(command):
    assert "output  y  float32 [?,2]" in command("inspect", "frozen.pb")
    shown = command("inspect", "odd.pbtxt")
    assert "Cannot run: Mystery" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("path", "labels"),
    [
        ("model", ["x", "MatMul", "y"]),
        ("odd.pbtxt", ["x", "MatMul", "Neg", "Mystery", r"<b>&\x1b[2J"]),
    ],
)
def test_picture_runs_from_inputs_down_to_outputs(command, path, labels):
    command("inspect", path, "--svg", "picture.svg")
    titles = ElementTree.parse("picture.svg").iterfind(f".//{SVG}text[@class='title']")
    assert [each.text for each in sorted(titles, key=lambda each: float(each.get("y")))] == labels


@pytest.mark.parametrize("seed", range(10))
def test_boxes_never_overlap_even_in_loops(seed):
    generator = np.random.default_rng(seed)
    parents = [sorted(set(generator.integers(0, 30, 2).tolist()) - {box}) for box in range(30)]
    widths = generator.uniform(20, 200, 30).tolist()
    placed = layout.arrange(parents, widths)
    for a, b in itertools.combinations(range(30), 2):
        distance = abs(placed.centres[a] - placed.centres[b])
        assert placed.layers[a] != placed.layers[b] or distance > (widths[a] + widths[b]) / 2


@pytest.mark.parametrize(
    "arguments",
    [
        "model rows.npy",
        "model --batch-size 2 x=rows.npy",
        "model rows.npy --signature fixed",
        "frozen.pb rows.npy --fetch layer/product --batch-size 3",
    ],
)
def test_predict_arrays(command, arguments):
    assert predicted(command, *arguments.split()) == {"outputs": (ROWS @ WEIGHTS).tolist()}


def test_predict_from_an_inner_tensor_to_npz(command):
    np.savez("inner.npz", **{"layer/product": ROWS[:, :2]})
    assert command("predict", "frozen.pb", "inner.npz", "-o", "out.npz") == ""
    assert np.load("out.npz")["y"].tolist() == (-ROWS[:, :2]).tolist()


def test_outputs_without_rows_are_computed_at_once(command):
    found = predicted(command, "model", "rows.npy", "--signature", "total", "--batch-size", "3")
    assert found == {"outputs": ROWS.sum(0).tolist()}


def test_a_second_matrix_is_not_cut_into_batches(command):
    np.save("square.npy", square := ROWS[:3])
    arguments = "model a=square.npy b=square.npy --signature product --batch-size 2"
    assert predicted(command, *arguments.split()) == {"outputs": (square @ square).tolist()}


def test_both_forms_of_json(command):
    assert predicted(command, "model", "-", request={"instances": [[0.1, 0, 0]]}) == {
        "predictions": [[0.1, 0]]
    }
    assert predicted(command, "model", "-", request={"inputs": {"x": [[1, 2, 3]]}}) == {
        "outputs": [[7, 8]]
    }
    binary = {"b64": base64.b64encode(b"\xff\0").decode()}
    request = {"signature_name": "text", "instances": [{"s": "é", "n": 1}, {"s": binary, "n": 2.0}]}
    command("predict", "model", "-", "-o", "out.json", request=request)
    assert json.loads(tensorbrook.io.read_file("out.json").numpy())["predictions"] == [
        {"length": 3, "same_bytes": {"b64": "w6k="}},
        {"length": 4, "same_bytes": binary},
    ]


def test_images(command):
    found = predicted(
        command, "model", "photos", "--signature", "pixels", "--pixel-range", "-1", "1"
    )
    assert found == {"outputs": [[-1] * 3, [1] * 3]}
    found = predicted(command, "model", "photos/b.png", "photos/a.png", "--signature", "file")
    assert found == {"outputs": [[9, 9, 1], [4, 4, 1]]}


TEXT = "predict model - --signature text"


@pytest.mark.parametrize(
    ("arguments", "body", "message"),
    [
        ("predict model", None, "expected the inputs x (float32 [?,3]), but got none"),
        ("predict model z=rows.npy", None, "expected the inputs x (float32 [?,3]), but got z"),
        (
            "predict model -",
            {"inputs": [[1, 2]]},
            "float32 [?,3] for input 'x', but got the shape [1,2]",
        ),
        ("predict model -", {"inputs": 1}, "but got the shape []"),
        ("predict model -", {"instances": [[1, 2, 3], [1]]}, "rows of unequal length"),
        ("predict model -", {"instances": [["a", "b", "c"]]}, "it holds strings"),
        ("predict model -", {"instances": [[1e99, 0, 0]]}, "it holds 1e+99"),
        ("predict model -", {"instances": []}, "at least one instance"),
        ("predict model -", [[1, 2, 3]], '{"instances": [...]} or {"inputs": ...}'),
        ("predict model -", b"{", "not a valid JSON request"),
        (TEXT, {"inputs": {"s": ["a"], "n": [1.5]}}, "int32 [?] for input 'n', but it holds 1.5"),
        (TEXT, {"inputs": {"s": ["a"], "n": [2**40]}}, "out of range"),
        (TEXT, {"instances": [{"s": "a", "n": 1}, {"s": "b"}]}, "instance 1"),
        ("predict model photos", None, "images need"),
        ("predict model absent.npy", None, "absent.npy; No such file"),
        ("predict model rows.npy --signature other", None, "--signature can be file, fixed"),
        ("predict model rows.npy --tags train", None, "--tags can be serve"),
        ("predict model rows.npy -o out.csv", None, ".npz or .json"),
        ("predict frozen.pb rows.npy --fetch z", None, "which ends in y"),
        ("predict training rows.npy", None, "is a checkpoint"),
        ("inspect absent", None, "there is no SavedModel, graph or checkpoint"),
        ("inspect .", None, "give one of its entries"),
        ("inspect model/fingerprint.pb", None, "fingerprint.pb"),
    ],
)
def test_a_wrong_input_gets_one_line(command, capsys, arguments, body, message):
    with pytest.raises(SystemExit, match="1"):
        command(*arguments.split(), request=body)
    shown = capsys.readouterr()
    assert message in shown.err and shown.err.count("\n") == 1 and not shown.out
