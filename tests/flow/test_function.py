"""tf.function: when it traces, how it is called, and what it keeps alive."""

import collections
import copy
import dataclasses
import enum
import functools
import gc
import inspect
import multiprocessing
import operator
import pickle
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorbrook as tb
from tensorbrook._src.tracing.traces import TRACES_KEPT
from tests.flow.parity import agrees, failure

Pair = collections.namedtuple("Pair", "a b")


@dataclasses.dataclass(frozen=True)
class Settings:
    rate: float


class Mode(enum.Enum):
    ON = 1
    OFF = 2


def trace_counts(tf, arguments, **options):
    function = tf.function(lambda x: 0, **options)
    counts = []
    for argument in arguments:
        function(argument)
        counts.append(function.experimental_get_tracing_count())
    return counts


@agrees
def test_retracing_rules(tf):
    one, two, thing = tf.ones([1]), tf.ones([2]), Settings(1.0)
    groups = {
        "tensors": [one, one * 2, two, tf.ones([2], tf.int32), np.ones(2, np.float32), np.ones(2)],
        "numbers": [1, 1, 2, 2.5, 2.5, float("nan"), float("nan"), "a", b"a", None, None],
        "scalars": [np.float32(1), np.float32(2), tf.constant(1.0), np.int64(1), np.bool_(True)],
        "lists": [
            [one],
            [one],
            (one,),
            [one, one],
            [two],
            [1],
            [1],
            [2],
            Pair(one, 1),
            Pair(one, 1),
        ],
        "dicts": [{"a": one, "b": 1}, {"b": 1, "a": one}, {"a": one, "b": 2}, {"c": one}],
        "objects": [thing, thing, Settings(2.0), Mode.ON, Mode.ON, Mode.OFF, tf.int32, tf.int32],
        "shapes": [
            tf.TensorShape([1]),
            tf.TensorShape([1]),
            tf.TensorShape([2]),
            range(2),
            range(2),
        ],
        "variables": [tf.Variable(1.0), tf.Variable(2.0), tf.Variable([1.0]), tf.Variable(1)],
        "ragged": [tf.ragged.constant(x) for x in ([[1], [2, 3]], [[], [2]], [[1], [2], [3]])],
        "sparse": [tf.sparse.from_dense(x) for x in ([1, 0], [1, 1], [1, 1, 1])],
    }
    return {name: trace_counts(tf, arguments) for name, arguments in groups.items()}


@agrees
def test_reduce_retracing(tf):
    shapes = [[1, 2], [2, 2], [3, 2], [3, 3], [4, 4], [4], [], [1, 2]]
    return trace_counts(tf, map(tf.ones, shapes), reduce_retracing=True)


@agrees
def test_general_trace_serves_later_calls(tf):
    function = tf.function(lambda x: str(x.shape))
    function.get_concrete_function(tf.TensorSpec([None]))
    return (
        function(tf.ones([3])),
        function(tf.ones([3, 1])),
        function.experimental_get_tracing_count(),
    )


@agrees
def test_concrete_functions_are_reused_as_traces_are(tf):
    function = tf.function(lambda x: x)
    specs = [([None], None), ([3], None), ([3, 1], "a"), ([3, 1], "b"), ([3, 1], "a"), (None, None)]
    found = [function.get_concrete_function(tf.TensorSpec(s, name=name)) for s, name in specs]
    found.append(function.get_concrete_function(tf.ones([2])))
    return [repr(concrete.structured_input_signature) for concrete in found]


@agrees
def test_calling_conventions(tf):
    @tf.function
    def function(a, b=2, /, c=3.0, *rest, d=None, **others):
        return a, b, c, rest, d, others

    x = tf.constant(1.0)
    results = [function(x), function(x, 2, 3.0), function(x, c=3.0), function(x, x, x, x, 5)]
    results += [function(x, d=x, e=x, f="s"), function(x, f="s", e=x, d=x)]
    return results, function.experimental_get_tracing_count(), failure(function)


@agrees
def test_input_signature(tf):
    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)])
    def function(x, n, flag=True):
        return x * tf.cast(n, tf.float32)

    x = tf.ones([2])
    results = [function([1, 2], 3), function(n=2, x=x), function(np.ones(3), 1, True)]
    wrong = [(x,), (x, 1.5), (tf.ones([2, 2]), 1), (tf.ones([2], tf.int32), 1), (x, 1, False)]
    wrong += [(None, 1), (x, 1, 2, 3), (tf.ragged.constant([[1.0]]), 1)]
    errors = [failure(function, *args) for args in wrong]
    return (
        results,
        function(tf.Variable([2.0]), 2),
        errors,
        function.experimental_get_tracing_count(),
    )


@agrees
def test_input_signature_with_defaults_and_varargs(tf):
    spec = tf.TensorSpec([])
    default = tf.function(lambda x, y=2.0: x * y, input_signature=[spec, spec])
    spread = tf.function(lambda *xs: xs[0] + xs[1], input_signature=[spec, spec])
    nested = tf.function(lambda p: p[0] + p[1], input_signature=[[spec, spec]])
    partial = tf.function(functools.partial(lambda x, y: x - y, y=1.0), input_signature=[spec])
    return [
        *(default(3.0), default(3.0, 4.0), spread(1, 2), nested([1, 2]), partial(3.0)),
        failure(tf.function, lambda x: x, input_signature=spec),
        failure(tf.function, lambda x: x, input_signature=[1]),
        failure(lambda: tf.function(lambda x: x, input_signature=[spec, spec])(1.0)),
        failure(lambda: tf.function(lambda x, y: x, input_signature=[spec])(1.0, 2.0)),
    ]


@agrees
def test_results(tf):
    variable = tf.Variable(1.0)

    @tf.function
    def function(x):
        ordered = collections.OrderedDict(z=x, a="text")
        return (
            Pair(None, [1, 2.0]),
            ordered,
            variable,
            np.ones(2),
            (),
            tf.IndexedSlices(x, tf.constant([0])),
        )

    result = function(tf.ones([1]))
    return (
        result[:5],
        [type(part).__name__ for part in (*result[:2], result[5])],
        list(result[1]),
        tf.function(lambda: None)(),
        failure(tf.function(lambda: object())),
    )


@agrees
def test_concrete_function(tf):
    weight = tf.Variable(2.0, name="weight")

    @tf.function
    def function(x, scale, table=None):
        return {"y": x * scale * weight}

    concrete = function.get_concrete_function(tf.TensorSpec([None]), 3)
    x = tf.ones([2])
    wrong = [(), (x, 4), (tf.ones([2], tf.int32),), (x, 3, None, 1)]
    return [
        *(concrete(x), concrete(x=x), concrete(x, 3, None), concrete([1.0], scale=3, table=None)),
        [failure(concrete, *args) for args in wrong],
        failure(concrete, x, other=1),
        repr(concrete.structured_input_signature),
        repr(concrete.structured_outputs["y"].shape),
        repr((concrete.output_shapes, concrete.output_dtypes)),
        [tensor.dtype.name for tensor in (*concrete.inputs, *concrete.outputs)],
        concrete.inputs[0].name,
        [variable.name for variable in concrete.trainable_variables],
        [variable.name for variable in concrete.graph.trainable_variables],
        len(concrete.captured_inputs),
        concrete is function.get_concrete_function(tf.TensorSpec([None]), 3),
        concrete.pretty_printed_signature(verbose=False),
        str(concrete).split("Captures")[0],
        function.pretty_printed_concrete_signatures(verbose=False),
        str(concrete.function_type),
        isinstance(concrete, tf.types.experimental.ConcreteFunction),
        isinstance(concrete.graph, tf.Graph),
        function.name,
    ]


@agrees
def test_concrete_function_takes_flat_arguments_by_name(tf):
    function = tf.function(lambda inputs: inputs["a"] - inputs["b"])
    specs = {"a": tf.TensorSpec([], name="first"), "b": tf.TensorSpec([], name="second")}
    concrete = function.get_concrete_function(specs)
    one, five = tf.constant(1.0), tf.constant(5.0)
    return concrete(second=one, first=five), concrete(five, one), concrete({"a": one, "b": five})


@agrees
def test_methods(tf):
    class Model(tf.Module):
        def __init__(self):
            self.weight = None

        @tf.function(input_signature=[tf.TensorSpec([])])
        def __call__(self, x):
            """Scales."""
            if self.weight is None:
                self.weight = tf.Variable(x + 1)
            return self.weight * x

        @tf.function
        def twice(self, x):
            return self(self(x))

        @staticmethod
        @tf.function
        def static(x):
            return -x

    first, second = Model(), Model()
    x = tf.constant(3.0)
    return [
        *(first(1.0), first(2.0), second.twice(x), Model.twice(first, x), first.static(x)),
        first.__call__.experimental_get_tracing_count(),
        first.__call__.get_concrete_function()(x),
        first.twice.python_function(x),
        (first.twice.__name__, first.__call__.__doc__, str(inspect.signature(first.twice))),
        first.twice == first.twice,
        isinstance(first.twice, tf.types.experimental.PolymorphicFunction),
        copy.deepcopy(first)(2.0),
    ]


@agrees
def test_variable_creation(tf):
    made = []

    @tf.function
    def once(x):
        if not made:
            made.append(tf.Variable(tf.ones([2]) * 3))
            made.append(tf.Variable(made[0] * 2))
        return made[0].assign_add([x, x]) + made[1]

    @tf.function
    def late(size):
        if size > 1:
            made.append(tf.Variable(1.0))

    @tf.function
    def lifted(size):
        with tf.init_scope():
            eager = tf.executing_eagerly(), tf.inside_function()
            value = tf.constant(size).numpy()
        return eager, value, tf.executing_eagerly(), tf.inside_function()

    late(1)
    return [
        *(once(1.0), once(1.0), once(2.0), once.experimental_get_tracing_count()),
        *(failure(tf.function(lambda: tf.Variable(1.0))), failure(late, 2), lifted(3)),
    ]


@agrees
def test_effects_keep_their_order(tf):
    a, b = tf.Variable(1.0), tf.Variable(2.0)

    @tf.function
    def bump(variable):
        variable.assign(variable * 2)

    @tf.function
    def function(p, q):
        before = p + 0
        with tf.control_dependencies([p.assign_add(1.0), tf.group(q.assign_add(1.0)), tf.no_op()]):
            bump(q)
        tf.cond(p > 0, lambda: tf.group(p.assign(p * 2), before), tf.no_op)
        return tf.tuple([before, p + 0, q + 0])

    return function(a, b), function(a, a), function(b, a), a, b


@agrees
def test_symbolic_tensors(tf):
    leaked = []

    def attempt(action):
        return failure(tf.function(lambda x: action(x), autograph=False), tf.ones([2]))

    tf.function(lambda x: leaked.append(x + 1))(tf.ones([]))
    actions = [bool, int, float, np.asarray, lambda x: x.numpy(), lambda x: x + leaked[0], hash]
    return [attempt(action) for action in actions], failure(lambda: leaked[0] + 1)


@agrees
def test_graph(tf):
    graph = tf.Graph()
    with graph.as_default():
        state = tf.executing_eagerly(), tf.inside_function()
        with graph.name_scope("outer"):
            total = tf.add(tf.constant(1.0, name="a"), tf.constant(2.0), name="total")
    graph.add_to_collection("things", total)
    graph.finalize()
    return [
        state,
        [(op.name, op.type) for op in graph.get_operations()],
        graph.get_tensor_by_name("outer/total:0") is graph.get_collection("things")[0],
        isinstance(total.op, tf.Operation),
        [op.name for op in total.op.inputs[0].consumers()],
        failure(graph.get_operation_by_name, "missing"),
    ]


@agrees
def test_recursion_and_nesting(tf):
    @tf.function
    def power(x, n):
        return x * power(x, n - 1) if n else 1.0

    @tf.function
    def outer(x):
        return tf.function(lambda y: x * y)(x + 1)

    return power(tf.constant(2.0), 3), power.experimental_get_tracing_count(), outer(tf.ones([]))


@agrees
def test_tracing_protocol(tf):
    class Kind(tf.types.experimental.TraceType):
        def __init__(self, fruit):
            self.fruit = fruit

        def is_subtype_of(self, other):
            return self == other

        def most_specific_common_supertype(self, others):
            return self if all(self == other for other in others) else None

        def placeholder_value(self, placeholder_context):
            return self.fruit

        def __eq__(self, other):
            return type(other) is Kind and self.fruit.name == other.fruit.name

        def __hash__(self):
            return hash(self.fruit.name)

    class Fruit:
        def __init__(self, name):
            self.name = name

        def __tf_tracing_type__(self, context):
            return Kind(self)

    return trace_counts(tf, [Fruit("fig"), Fruit("fig"), Fruit("plum")])


def test_concrete_function_refuses_another_shape():
    concrete = tb.function(lambda x: x).get_concrete_function(tb.ones([2]))
    with pytest.raises(TypeError, match="does not fit"):
        concrete(tb.ones([3]))


def test_function_can_be_pickled():
    function = pickle.loads(pickle.dumps(tb.function(functools.partial(operator.add, 1))))
    assert int(function(2)) == 3


def test_trace_is_not_reused_when_arguments_alias_differently(jit):
    a, b = tb.Variable(2.0), tb.Variable(5.0)

    @tb.function
    def slope(variable):
        with tb.GradientTape() as tape:
            product = a * a * b
        return tape.gradient(product, variable)

    assert [float(slope(variable)) for variable in (a, b, a)] == [20, 4, 20]


def test_graphs_and_code_go_with_their_function(jit):
    def create_and_call():
        table = tb.Variable(np.arange(64, dtype=np.float32))

        @tb.function(jit_compile=True)
        def function(x):
            for _ in tb.range(2):
                x = tb.tanh(x * table)
            return x

        with tb.GradientTape() as tape:
            y = function(tb.ones([64]))
        tape.gradient(y, table)
        concrete = function.get_concrete_function(tb.ones([64]))
        return [weakref.ref(each) for each in (concrete.graph, concrete._function, table)]

    references = create_and_call()
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_method_traces_go_with_their_instance():
    class Model:
        @tb.function
        def double(self, x):
            return x * 2

    model = Model()
    graph = weakref.ref(model.double.get_concrete_function(tb.ones([])).graph)
    del model
    gc.collect()
    assert graph() is None


def test_traces_are_bounded_with_one_warning_that_names_the_argument(jit):
    function = tb.function(lambda scale, tokens: tb.reduce_sum(tokens))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        first = weakref.ref(function.get_concrete_function(1, tb.ones([1])))
        for length in range(2, TRACES_KEPT + 10):
            assert float(function(1, tb.ones([length]))) == length
    gc.collect()
    assert first() is None
    assert len(caught) == 1
    assert "'tokens'" in str(caught[0].message) and "'scale'" not in str(caught[0].message)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_fork_after_use(jit):
    function = tb.function(lambda x: tb.reduce_sum(x * x))
    x = tb.constant([1.0, 2.0])
    assert float(function(x)) == 5
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(float(function(x))), daemon=True)
    child.start()
    try:
        assert receiver.poll(60) and receiver.recv() == 5
    finally:
        child.kill()
        child.join()


def test_threads_share_one_trace_and_lose_no_update(jit):
    counter, barrier = tb.Variable(0), threading.Barrier(4)

    @tb.function
    def squares(n):
        array = tb.TensorArray(tb.int32, n)
        for i in tb.range(n):
            counter.assign_add(1)
            array = array.write(i, i * i + n)
        return array.stack()

    def work(n):
        barrier.wait()
        return {tuple(squares(tb.constant(n)).numpy()) for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(1, 5)))
    assert results == [{tuple(i * i + n for i in range(n))} for n in range(1, 5)]
    assert (int(counter), squares.experimental_get_tracing_count()) == (200, 1)


@agrees
def test_the_graph_of_a_trace_has_its_structure(tf):
    spec = tf.TensorSpec([None], name="x")
    graph = tf.function(lambda x: {"double": x + x}).get_concrete_function(spec).graph
    return graph.structured_input_signature == ((spec,), {}), list(graph.structured_outputs)


@agrees
def test_an_eager_loop_reads_a_variable_that_it_starts_from(tf):
    variable = tf.Variable(1)

    def body(i, first):
        variable.assign_add(1)
        return i + 1, first

    return tf.while_loop(lambda i, _: i < 3, body, (0, variable))[1]
