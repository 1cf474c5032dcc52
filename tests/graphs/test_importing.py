"""import_graph_def on graphs written by hand, sound and unsound."""

import numpy as np
import pytest
from google.protobuf import text_format

import tensorbrook as tf
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.saving.graphs.library import MAX_CALL_DEPTH
from tensorbrook._src.saving.graphs.pruning import prune
from tests.flow.parity import agrees, failure
from tests.graphs.support import imported, old_graph, run_all

FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"
X = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"


def node(name, op, *inputs, more=FLOAT):
    return f"node {{ name: '{name}' op: '{op}' input: {list(inputs)} {more} }}"


def located(name):
    return f"{FLOAT} attr {{ key: '_class' value {{ list {{ s: 'loc:@{name}' }} }} }}"


def parse(*texts, library=tf):
    return text_format.Parse(" ".join(texts), library.compat.v1.GraphDef())


UNSORTED = (
    node("y", "Mul", "neg", "x:0", "^x", more=located("neg") + " device: '/device:GPU:0'"),
    node("neg", "Neg", "x"),
    X,
)


@agrees
def test_prefixes_maps_and_colocation(tf):
    graph_def = parse(*UNSORTED, library=tf)
    with tf.Graph().as_default() as graph:
        found = [
            tf.import_graph_def(graph_def, return_elements=["y"], name=name)[0]
            for name in (None, None, "", "", "a/b")
        ]
        two = tf.constant(2.0)
        mapping = {"x:0": two, "^x": two}
        y, x = tf.import_graph_def(graph_def, mapping, ["y:0", "x:0"], "mapped")
    with tf.compat.v1.Session(graph=graph) as session:
        value = session.run("mapped/neg:0")
    return value, x is two, y.name, [repr([op.name, op.colocation_groups()]) for op in found]


BAD_GRAPHS = {
    "duplicate": (X, X),
    "missing input": (node("y", "Neg", "x"),),
    "missing output": (X, node("y", "Neg", "x:1")),
    "missing control input": (X, node("y", "Neg", "x", "^z")),
    "too few inputs": (X, node("y", "Mul", "x")),
    "wrong dtype": (X, node("y", "Neg", "x", more=FLOAT.replace("FLOAT", "INT32"))),
    "missing attribute": (node("x", "Placeholder", more=""),),
    "cycle": (node("a", "Neg", "b"), node("b", "Neg", "a")),
    "colocation": (X, node("y", "Neg", "x", more=located("gone"))),
    "too new": (X, "versions { producer: 99999 min_consumer: 99999 }"),
}


@pytest.mark.parametrize("fault", BAD_GRAPHS)
def test_a_malformed_graph_is_refused_whole(real_tf, fault):
    graph_def = parse(*BAD_GRAPHS[fault])
    assert failure(imported, real_tf, graph_def) in ("ValueError", "InvalidArgumentError")
    with tf.Graph().as_default() as graph, pytest.raises(ValueError):
        tf.import_graph_def(graph_def)
    assert not graph.get_operations()


@agrees
def test_wrong_arguments(tf):
    graph_def = parse(*UNSORTED, library=tf)
    with tf.Graph().as_default():
        maps = [{"z:0": tf.constant(1.0)}, {"x:0": tf.constant(1)}, {"x:3": tf.constant(1.0)}, [1]]
        return (
            [failure(tf.import_graph_def, graph_def, each) for each in maps],
            [failure(tf.import_graph_def, graph_def, None, [each]) for each in ("z", "y:1", 3)],
            failure(tf.import_graph_def, "a path"),
        )


def test_devices_and_private_attributes_survive():
    copy = imported(tf, parse(*UNSORTED)).as_graph_def()
    assert copy.node[-1] == parse(UNSORTED[0].replace("x:0", "x")).node[0]
    assert run_all(tf, copy, [("y:0", {"x:0": 3})]) == [-9]


@pytest.mark.parametrize(("producer", "rank"), [(21, None), (22, 0)])
def test_an_old_placeholder_has_no_scalar_shape(producer, rank):
    scalar = X.replace("attr", "attr { key: 'shape' value { shape {} } } attr")
    graph = imported(tf, parse(scalar, f"versions {{ producer: {producer} }}"))
    assert graph.get_tensor_by_name("x:0").shape.rank == rank


def test_an_op_that_we_lack_fails_only_when_reached(jit):
    odd = node("odd", "Levitate", "x", more="attr { key: 'height' value { i: 3 } }")
    cast = "attr { key: 'SrcT' value { type: DT_INT64 } } attr { key: 'DstT' value { type: 1 } }"
    graph_def = parse(*UNSORTED, odd, node("z", "Cast", "odd:2", more=cast))
    for each in (graph_def, imported(tf, graph_def).as_graph_def()):
        assert parse(odd).node[0] in each.node
        assert run_all(tf, each, [("y:0", {"x:0": 2}), ("z:0", {"odd:2": 4})]) == [-4, 4]
        with pytest.raises(tf.errors.NotFoundError, match="Levitate"):
            run_all(tf, each, [("z:0", {"x:0": 2})])


def function(name, callee):
    return f"""function {{
        signature {{ name: '{name}'
            input_arg {{ name: 'a' type: 1 }} output_arg {{ name: 'y' type: 1 }} }}
        node_def {{ name: 'n' op: '{callee}' input: 'a' {FLOAT * (callee == "Neg")} }}
        ret {{ key: 'y' value: 'n:y:0' }}
    }}"""


def chain_of_calls(depth):
    functions = [function(f"f{i}", f"f{i - 1}" if i else "Neg") for i in range(depth)]
    return parse(X, node("y", f"f{depth - 1}", "x", more=""), "library {", *functions, "}")


def test_the_limit_on_nested_calls(jit):
    runs = [("y:0", {"x:0": 2})]
    assert run_all(tf, chain_of_calls(MAX_CALL_DEPTH), runs) == [-2]
    with pytest.raises(tf.errors.UnimplementedError, match="nested more than"):
        run_all(tf, chain_of_calls(2000), runs)
    endless = parse(X, node("y", "f", "x", more=""), "library {", function("f", "f"), "}")
    with pytest.raises(tf.errors.UnimplementedError, match="calls itself"):
        run_all(tf, endless, runs)


def test_a_long_chain_in_reverse_order():
    links = [node(f"n{i}", "Neg", f"n{i - 1}" if i else "x") for i in reversed(range(3001))]
    assert run_all(tf, parse(*links, X), [("n3000:0", {"x:0": 2})]) == [-2]


def test_damaged_graphs_give_clear_errors(real_tf):
    with old_graph(real_tf) as graph:
        x = real_tf.compat.v1.placeholder("float32", [2], "x")
        y = real_tf.scan(lambda a, b: real_tf.cond(a > 0, lambda: a * b, lambda: b), x)
        real_tf.identity(real_tf.function(lambda a: real_tf.split(a, 2)[1])(y), name="y")
    original, rng, outcomes = (
        graph.as_graph_def().SerializeToString(),
        np.random.default_rng(1),
        set(),
    )
    for _ in range(300):
        graph_def = pb.GraphDef.FromString(original)
        nodes = [*graph_def.node, *graph_def.library.function[0].node_def]
        victim, other = (nodes[i] for i in rng.integers(len(nodes), size=2))
        match rng.integers(4):
            case 0:
                victim.op = other.op
            case 1 if victim.input:
                victim.input[rng.integers(len(victim.input))] = other.name
            case 2 if victim.attr:
                del victim.attr[sorted(victim.attr)[rng.integers(len(victim.attr))]]
            case _:
                del victim.input[-1:]
        try:
            imported(tf, graph_def).as_graph_def()
            graph = imported(tf, graph_def)
            prune(graph, [graph.get_tensor_by_name("x:0")], [graph.get_tensor_by_name("y:0")])
            outcomes.add("accepted")
        except (ValueError, KeyError, tf.errors.OpError) as error:
            assert len(str(error)) > 25
            outcomes.add("refused")
    assert outcomes == {"accepted", "refused"}
