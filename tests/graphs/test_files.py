"""GraphDefs in files, and their modules under the alias."""

import pathlib
import subprocess
import sys

import pytest
from google.protobuf import text_format

import tensorbrook as tf
from tensorbrook._src.saving.graphs.files import read_graph_def, write_graph
from tests.graphs.support import assert_same_results, run_all
from tests.graphs.test_exchange import RUNS, graph_def_of, loops

FIXTURES = pathlib.Path(__file__).parents[1] / "fixtures" / "graphs"


@pytest.mark.parametrize("name", ["loops.pb", "loops.pbtxt"])
def test_files_travel_both_ways(real_tf, tmp_path, name):
    as_text, theirs = name.endswith("txt"), graph_def_of(real_tf, loops)
    expected = run_all(real_tf, theirs, RUNS)
    path = real_tf.io.write_graph(theirs, str(tmp_path / "theirs"), name, as_text)
    assert_same_results(run_all(tf, read_graph_def(path), RUNS), expected)
    path = write_graph(graph_def_of(tf, loops), tmp_path / "ours", name, as_text)
    data, kind = pathlib.Path(path).read_bytes(), real_tf.compat.v1.GraphDef
    parsed = text_format.Parse(data, kind()) if as_text else kind.FromString(data)
    assert_same_results(run_all(real_tf, parsed, RUNS), expected)
    assert_same_results(run_all(tf, read_graph_def(FIXTURES / "loops.pb"), RUNS), expected)


@pytest.mark.parametrize("as_text", [True, False])
def test_a_cut_file_is_named(tmp_path, as_text):
    path = pathlib.Path(write_graph(graph_def_of(tf, loops), tmp_path, "cut", as_text))
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(tf.errors.DataLossError, match="cut is damaged"):
        read_graph_def(path)


def test_modules_of_messages_under_the_alias():
    program = """
import tensorbrook
tensorbrook.replace_tensorflow()
import tensorflow as tf
from tensorflow.core.framework import graph_pb2, types_pb2
from tensorflow.core.protobuf.config_pb2 import ConfigProto
assert isinstance(tf.Graph().as_graph_def(), graph_pb2.GraphDef) and types_pb2.DT_INT64 == 9
tf.compat.v1.Session(config=ConfigProto(gpu_options={"allow_growth": True})).close()
import tensorflow.core.profiler
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "tensorflow.core.profiler is private" in result.stderr
