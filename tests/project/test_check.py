"""`tensorbrook check`. It replaces TensorFlow to look names up, so it gets a process of its own."""

import json
import subprocess
import sys
import textwrap

import pytest

TF = "import tensorflow as tf\n"
TPU, RAW_OP = "tf.tpu", "tf.raw_ops.XlaConcatND"
# By the name of a case: its source, and each (line, missing name) that must be found.
SCRIPTS = {
    "present": (TF + "tf.nn.relu(tf.float32.max, tf.data.Dataset.range, tf.__version__)", []),
    "attribute": (TF + "\ntf.tpu.experimental.initialize_tpu_system()", [(3, TPU)]),
    "unaliased": ("import tensorflow.nn\ntensorflow.tpu", [(2, TPU)]),
    "submodule": ("import tensorflow.tpu", [(1, TPU)]),
    "ours": ("import tensorbrook as tb\ntb.tpu", [(2, TPU)]),
    "from": ("from tensorflow import (\nnn,\nraw_ops as ops)\nops.XlaConcatND", [(4, RAW_OP)]),
    "star": ("from tensorflow.raw_ops import *\nprint(XlaConcatND, Abs)", [(2, RAW_OP)]),
    "assigned": (TF + "a, b = tf.nn, tf.raw_ops\nc: object = b\nc.XlaConcatND", [(4, RAW_OP)]),
    "rebound": (TF + "tf = tf.compat.v1\ntf.placeholder", []),
    "version_1": (TF + "tf.placeholder", [(2, "tf.placeholder")]),
    "member": (TF + "tf.data.Dataset.typo", [(2, "tf.data.Dataset.typo")]),
    "raw_op": (TF + "tf.raw_ops.AddV2, tf.raw_ops.XlaConcatND", [(2, RAW_OP)]),
    "stand_in": (TF + "tf.distribute.TPUStrategy()", [(2, "tf.distribute.TPUStrategy")]),
    "private": (
        "from tensorflow.python.util import nest\nfrom tensorflow.python.tpu import tpu",
        [(2, "tf.python.tpu")],
    ),
    "proto": ("from tensorflow.core.framework import graph_pb2\ngraph_pb2.GraphDef", []),
    "text": (TF + "# tf.tpu\n'tf.tpu'\nother.tf.tpu\nf'{tf.tpu}'", [(5, TPU)]),
    "shadowed": (
        TF + "def f(tf): tf.tpu\nlambda tf: tf.tpu\n[tf.tpu for tf in x]\n"
        "def g():\n for tf in x: tf.tpu\nclass A:\n tf = 1\n def m(self): tf.tpu",
        [(9, TPU)],
    ),
    "imported_later": ("def f(): tf.tpu\n" + TF, [(1, TPU)]),
    "lazily": ("tf = None\ndef f(): tf.tpu\ndef load():\n global tf\n " + TF, [(2, TPU)]),
    "optional": ("try:\n " + TF + "except ImportError:\n tf = None\ntf.tpu", [(5, TPU)]),
    "either": (
        "if old:\n import tensorflow.compat.v1 as tf\nelse:\n " + TF + "tf.placeholder, tf.tpu",
        [(5, "tf.compat.v1.tpu")],
    ),
    "supplied": (TF + "tf.gfile = tf.io.gfile\ntf.gfile.GFile", []),
    "dynamic": (
        "import importlib\ntf = importlib.import_module('tensorflow')\n"
        "getattr(tf, 'tpu')\ngetattr(tf, 'lite', None)",
        [(3, TPU)],
    ),
    "signature": (
        TF + "@tf.tpu.a\ndef f(x: tf.tpu.b,\ny=tf.tpu.c): ...",
        [(2, TPU), (3, TPU), (4, TPU)],
    ),
    "long_sum": (TF + "1" + " + 1" * 900 + " + tf.tpu", [(2, TPU)]),
    "colab": ("!pip install a \\\n  b\n%cd x\n" + TF + "tf.tpu", [(5, TPU)]),
    "never_run": (TF + "open('ran', 'w')", []),
    "windows": (b"\xef\xbb\xbfimport tensorflow as tf\r\n\r\ntf.tpu\r\n", [(3, TPU)]),
    "latin": (b"# coding: latin-1\nimport tensorflow as tf  # \xe9\ntf.tpu", [(3, TPU)]),
    "through_module": ("from app.compat import tf1\ntf1.tpu", [(2, "tf.compat.v1.tpu")]),
    "app/relative": ("from .compat import *\ntf1.Session, tf1.tpu", [(2, "tf.compat.v1.tpu")]),
    "app/compat": ("import tensorflow.compat.v1 as tf1\nfrom .relative import *", []),
    ".hidden/skipped": (TF + "tf.tpu", []),
    "environment/skipped": (TF + "tf.tpu", []),
}
CELLS = [
    "%matplotlib inline\n!pip install x\nfiles = !ls\n" + TF,
    "%%bash\necho tf.tpu $(",
    "%%time\nif files:\n    !echo\n    await tf.tpu.a",
    "  tf.nn?\n  %time y = tf.tpu.b\n  z = (1\n  % 2\n  != 3)",
    "def broken(:",
]


def check(*arguments, cwd):
    command = [sys.executable, "-m", "tensorbrook", "check", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    cells = [{"cell_type": "code", "source": each.splitlines(keepends=True)} for each in CELLS]
    cells.insert(0, {"cell_type": "markdown", "source": "tf.tpu"})
    old_cells = [{"cell_type": "code", "input": TF + "tf.tpu"}]
    files = {f"{name}.py": source for name, (source, _) in SCRIPTS.items()} | {
        "environment/pyvenv.cfg": "",
        "book.ipynb": json.dumps({"cells": cells}),
        "old.ipynb": json.dumps({"worksheets": [{"cells": old_cells}]}),
        "cut.ipynb": '{"cells": [',
        "list.ipynb": "[]",
        "python2.py": "\nprint 'a'",
        "binary.py": b"\xff\0",
        "deep.py": "x" + ".a()" * 5000,
    }
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    process = check(".", "--json", cwd=root)
    assert process.returncode == 1, process.stderr
    assert not (root / "ran").exists()
    return json.loads(process.stdout)


def uses_in(report, file):
    uses = (use | {"gap": gap["name"]} for gap in report["missing"] for use in gap["uses"])
    return [use for use in uses if use["file"].replace("\\", "/") == file]


@pytest.mark.parametrize("case", SCRIPTS)
def test_missing_names_are_found(case, report):
    found = sorted((use["line"], use["gap"]) for use in uses_in(report, f"{case}.py"))
    assert found == SCRIPTS[case][1]


def test_notebooks_are_read_by_cell(report):
    found = [(use["cell"], use["line"], use["name"]) for use in uses_in(report, "book.ipynb")]
    assert found == [(4, 4, "tf.tpu.a"), (5, 2, "tf.tpu.b")]
    assert uses_in(report, "old.ipynb")


def test_what_cannot_be_read_is_named(report):
    unread = {each["file"]: (each["cell"], each["line"]) for each in report["unread"]}
    assert unread.keys() - {"book.ipynb", "python2.py"} == {
        "binary.py",
        "cut.ipynb",
        "deep.py",
        "list.ipynb",
    }
    assert (unread["book.ipynb"], unread["python2.py"]) == ((6, 1), (None, 2))


def test_report_says_why_each_name_is_missing(tmp_path):
    (tmp_path / "train\x1b.py").write_text(TF + "tf.tpu.XLAOptions\ntf.Session\ntf.keras.typo")
    expected = r"""
        tf.Session is not in TensorFlow 2.22.0 either, which has it as tf.compat.v1.Session
          train\x1b.py:3: tf.Session
        tf.keras.typo is not in Keras 3
          train\x1b.py:4: tf.keras.typo
        tf.tpu is not implemented
          train\x1b.py:2: tf.tpu.XLAOptions
        3 missing, of 4 TensorFlow name(s) used in 1 file(s)
    """
    assert check(".", cwd=tmp_path).stdout == textwrap.dedent(expected).lstrip()


@pytest.mark.parametrize(
    ("source", "path", "status", "message"),
    [
        (TF, "script", 0, ""),
        ("def f(:", "script", 2, "script:1: not read: "),
        (TF, ".", 1, "there is no script or notebook in ."),
        (TF, "typo", 1, "there is no file or folder typo"),
    ],
)
def test_exit_status(source, path, status, message, tmp_path):
    (tmp_path / "script").write_text(source)
    process = check(path, cwd=tmp_path)
    assert process.returncode == status
    assert message in process.stderr
