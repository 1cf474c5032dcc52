"""Strategies within one process, against TensorFlow's."""

import concurrent.futures
import copy
import functools
import importlib
import multiprocessing
import pickle
import threading

import numpy as np
import pytest

import tensorbrook
from tensorbrook import extend
from tests.devices import fakes

X = np.arange(12, dtype=np.float32).reshape(6, 2)
CALLS, REFUSED = {}, {}


def call(function):
    CALLS[function.__name__] = function


def refused(function):
    REFUSED[function.__name__] = function


@pytest.fixture(autouse=True)
def cpus():
    with fakes.logical_cpus(3):
        yield


@functools.cache
def shared_strategy(tf):
    """The collectives of two strategies in one process get mixed up in TensorFlow."""
    return mirrored(tf)


def mirrored(tf, count=2):
    return tf.distribute.MirroredStrategy([f"CPU:{index}" for index in range(count)])


def replica(tf):
    return tf.distribute.get_replica_context()


def number(tf):
    """1.0 in the first replica, 2.0 in the second."""
    return tf.cast(replica(tf).replica_id_in_sync_group, tf.float32) + 1


def variable(tf, strategy, value, aggregation="NONE", synchronization="AUTO"):
    with strategy.scope():
        return tf.Variable(
            value,
            aggregation=tf.VariableAggregation[aggregation],
            synchronization=tf.VariableSynchronization[synchronization],
        )


def plain(tf, value):
    """A result as lists and numbers, which tell a value for each replica from a single one."""
    if isinstance(value, tf.distribute.DistributedValues):
        return {"replicas": [plain(tf, part) for part in value.values]}
    if isinstance(value, dict):
        return {key: plain(tf, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(tf, part) for part in value]
    if isinstance(value, tf.RaggedTensor):
        return value.to_list()
    if isinstance(value, tf.SparseTensor):
        return plain(tf, [value.indices, value.values, value.dense_shape])
    if isinstance(value, tf.IndexedSlices):
        return plain(tf, [value.indices, value.values])
    array = np.asarray(value)
    return (array.astype(np.float64).round(5) if array.dtype.kind == "f" else array).tolist()


@call
def structures(tf, s, run):
    values = s.experimental_distribute_values_from_function(
        lambda context: {"x": tf.constant(X[context.replica_id_in_sync_group])}
    )
    result = run(lambda: s.run(lambda d, k: {"a": d["x"] * k, "b": (number(tf),)}, (values, 2.0)))
    return values, result, s.experimental_local_results(result)


@call
def reductions(tf, s, run):
    def reduce():
        rows = s.run(lambda: tf.constant(X)[: 1 + 2 * replica(tf).replica_id_in_sync_group])
        same = s.run(lambda: X * number(tf))
        along = [s.reduce(op, rows, axis) for op in ("SUM", "MEAN") for axis in (0, (0, 1))]
        across = [s.reduce(op, {"x": same}, None) for op in ("SUM", "MEAN")]
        return along, across, s.gather(rows, 0), s.gather(same, 1), s.reduce("MEAN", X[0], None)

    return run(reduce)


@call
def all_reduce_and_gather(tf, s, run):
    def step():
        own = X[:2] * number(tf)
        context = replica(tf)
        sums = context.all_reduce("SUM", {"a": own, "b": [tf.constant(1.0)]})
        return sums, context.all_reduce("MEAN", own), context.all_gather(own, 1)

    return run(lambda: s.run(step))


@call
def gradients_through_collectives(tf, s, run):
    def step():
        x = X[:2] * number(tf)
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            summed = tf.square(replica(tf).all_reduce("SUM", x)) * number(tf)
            gathered = tf.square(replica(tf).all_gather(x, 0)) * number(tf)
        return tape.gradient(summed, x), tape.gradient(gathered, x)

    return run(lambda: s.run(step))


@call
def slices_stay_sparse(tf, s, run):
    table = variable(tf, s, X)

    def step():
        with tf.GradientTape() as tape:
            rows = tf.gather(table, [0, replica(tf).replica_id_in_sync_group + 2]) * number(tf)
        total = replica(tf).all_reduce("SUM", tape.gradient(rows, table))
        table.scatter_sub(total)
        return total.indices, total.values

    return run(lambda: s.run(step)), table


@call
def merge_call(tf, s, run):
    target = variable(tf, s, 1.0)

    def merge(strategy, values, scale):
        total = strategy.extended.reduce_to("SUM", values, target)
        strategy.extended.update(target, lambda v, x: v.assign_add(x * scale), (total,))
        return tf.distribute.in_cross_replica_context(), total + 1, values

    step = lambda: replica(tf).merge_call(merge, (number(tf),), {"scale": 2.0})  # noqa: E731
    return run(lambda: s.run(step)), target


@call
def mirrored_variables(tf, s, run):
    kinds = "NONE", "SUM", "MEAN", "ONLY_FIRST_REPLICA"
    variables = [variable(tf, s, [1.0, 2.0], kind) for kind in kinds]

    def step():
        for each in variables:
            each.assign(each * number(tf))
            each.assign_sub(tf.ones(2) * number(tf))

    run(lambda: s.run(step))
    before = plain(tf, variables)
    run(lambda: [each.assign_add(variables[1] + 0) for each in variables])
    return before, variables


@call
def variables_that_sync_on_read(tf, s, run):
    variables = [variable(tf, s, 1.0, k, "ON_READ") for k in ("SUM", "MEAN", "ONLY_FIRST_REPLICA")]
    inside = run(lambda: s.run(lambda: [each.assign_add(number(tf)) + 0 for each in variables]))
    outside = run(lambda: [each + 0 for each in variables])
    run(lambda: [each.assign(6.0) + 0 for each in variables])
    return inside, outside, variables, [each.trainable for each in variables]


@call
def what_a_variable_says_of_itself(tf, s, run):
    with s.scope():
        v = tf.Variable(X, name="v")
    copies = s.experimental_local_results(v)
    facts = isinstance(v, tf.Variable), v.shape.as_list(), v.dtype.name, v.numpy(), v[1]
    facts += (v.synchronization.name,)
    containers = [s.extended.value_container(each) is v for each in copies]
    return facts, [each.name for each in copies], containers, s.extended.worker_devices


@call
def a_replica_creates_variables(tf, s, run):
    module = tf.Module()

    def step():
        if not hasattr(module, "v"):
            module.v = tf.Variable(3.0)
        return module.v * number(tf)

    return run(lambda: s.run(step)), module.v


@call
def functions_under_run_use_their_replica(tf, s, run):
    total = variable(tf, s, 10.0, "SUM", "ON_READ")
    add = tf.function(lambda: total.assign_add(number(tf)) + 0)
    inner = run(lambda: s.run(lambda: [add(), add()]))
    step = tf.function(lambda x: replica(tf).all_reduce("SUM", x * number(tf)))
    return inner, total, run(lambda: s.run(step, (tf.constant(2.0),)))


@call
def losses_are_shared(tf, s, run):
    def step():
        return tf.nn.compute_average_loss(X[:, 0]), tf.nn.scale_regularization_loss(X)

    return run(lambda: s.run(step))


@call
def generators_differ_by_replica(tf, s, run):
    with s.scope():
        generator = tf.random.Generator.from_seed(3)
    draws = [run(lambda: s.run(lambda: generator.uniform([2]))), generator.uniform([2])]
    return draws, generator.state


@call
def uneven_batches(tf, s, run):
    three = mirrored(tf, 3)
    return [
        list(strategy.experimental_distribute_dataset(tf.data.Dataset.range(total).batch(size)))
        for strategy, total, size in [(s, 6, 4), (s, 5, 4), (s, 7, 3), (three, 9, 4)]
    ]


@call
def datasets_from_a_function(tf, s, run):
    def make(context):
        size = context.get_per_replica_batch_size(4)
        return tf.data.Dataset.from_tensor_slices((X[:5], np.arange(5))).batch(size)

    return list(s.distribute_datasets_from_function(make))


@call
def iterating_in_a_function(tf, s, run):
    data = s.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices(X).batch(4))

    def total(batches):
        result = 0.0
        for batch in batches:
            result += s.reduce("SUM", batch, (0, 1))
        return result

    iterator = iter(data)
    step = tf.function(lambda it: s.run(tf.reduce_sum, (next(it),)))
    steps = step(iterator), iterator.get_next_as_optional().get_value()
    ended = iterator.get_next_as_optional().has_value()
    typed = tf.function(lambda b: s.run(tf.square, (b,)), input_signature=[data.element_spec])
    return (
        tf.function(total)(data),
        tf.function(total)(iter(data)),
        steps,
        ended,
        [*map(typed, data)],
    )


@call
def one_device(tf, s, run):
    one = tf.distribute.OneDeviceStrategy("CPU:0")
    v = variable(tf, one, 1.0, "MEAN")
    data = one.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices(X).batch(4))

    def step(x):
        return v.assign_add(replica(tf).all_reduce("SUM", tf.reduce_sum(x))) * x

    results = [run(lambda b=b: one.reduce("MEAN", one.run(step, (b,)), 0)) for b in data]
    return results, v, one.extended.variable_created_in_scope(v), one.extended.worker_devices


@call
def one_mirror(tf, s, run):
    assert tf.distribute.MirroredStrategy().num_replicas_in_sync == 3
    one = mirrored(tf, 1)
    v = variable(tf, one, 1.0, "SUM")
    return run(lambda: one.run(lambda: v.assign_add(number(tf)) + 0)), v, one.num_replicas_in_sync


def central(tf, count=2):
    devices = [f"CPU:{index}" for index in range(count)]
    return tf.distribute.experimental.CentralStorageStrategy(devices, "CPU:2")


@call
def central_storage_aggregates_writes(tf, s, run):
    results = []
    for each in central(tf), central(tf, 1), tf.distribute.experimental.CentralStorageStrategy():
        for aggregation in "SUM", "MEAN", "ONLY_FIRST_REPLICA":
            v = variable(tf, each, 1.0, aggregation)
            run(lambda v=v, each=each: each.run(lambda: v.assign_add(number(tf))))
            v.assign_add(10.0)
            results += v + 0, int(v.device[-1]), each.extended.variable_created_in_scope(v)
    return results


@call
def central_storage_trains(tf, s, run):
    s = central(tf)
    v = variable(tf, s, [1.0, 2.0])

    def apply(strategy, gradients):
        total = strategy.extended.reduce_to("SUM", gradients, v)
        strategy.extended.update(v, lambda stored, g: stored.assign_sub(g / 1000), (total,))

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(x * v))
        replica(tf).merge_call(apply, (tape.gradient(loss, v),))
        return loss

    data = s.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices(X).batch(4))
    return [run(lambda b=b: s.reduce("SUM", s.run(step, (b,)), None)) // 1 for b in data], v + 0


@refused
def writing_to_central_storage_without_aggregation(tf, s):
    s = central(tf)
    v = variable(tf, s, 1.0)
    s.run(lambda: v.assign_add(1.0))


@refused
def nested_strategies(tf, s):
    with s.scope(), mirrored(tf).scope():
        pass


@refused
def unequal_merge_calls(tf, s):
    s.run(lambda: number(tf) > 1 or replica(tf).all_reduce("SUM", 1.0))


@refused
def merge_call_in_a_branch(tf, s):
    step = lambda: tf.cond(number(tf) > 0, lambda: replica(tf).merge_call(id), lambda: 0)  # noqa: E731
    tf.function(lambda: s.run(step))()


@refused
def sum_of_a_plain_value(tf, s):
    s.reduce("SUM", tf.constant(1.0), None)


@refused
def mean_of_integers(tf, s):
    v = variable(tf, s, 1, "MEAN")
    s.run(lambda: v.assign_add(replica(tf).replica_id_in_sync_group))


@refused
def adding_to_a_sum_from_outside(tf, s):
    variable(tf, s, 1.0, "SUM", "ON_READ").assign_add(1.0)


@refused
def unsynchronized_variable(tf, s):
    variable(tf, s, 1.0, "SUM", "NONE")


@refused
def foreign_variable(tf, s):
    foreign = tf.Variable(1.0)
    with s.scope(), s.extended.colocate_vars_with(foreign):
        pass


@refused
def average_loss_across_replicas(tf, s):
    with s.scope():
        tf.nn.compute_average_loss(X)


def _result(name, tf, wrap):
    return plain(tf, CALLS[name](tf, shared_strategy(tf), lambda function: wrap(function)()))


def _start_tensorflow():
    config = importlib.import_module("tensorflow").config
    (cpu,) = config.list_physical_devices("CPU")
    config.set_logical_device_configuration(cpu, [config.LogicalDeviceConfiguration()] * 3)


def _on_tensorflow(name):
    tf = importlib.import_module("tensorflow")
    if name in CALLS:
        return _result(name, tf, tf.function)
    with pytest.raises((RuntimeError, ValueError)) as raised:
        REFUSED[name](tf, mirrored(tf))
    return RuntimeError if isinstance(raised.value, RuntimeError) else ValueError


@pytest.fixture(scope="module")
def theirs():
    """TensorFlow can divide its CPU only before its first op, so it gets a process of its own."""
    spawn = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, spawn, _start_tensorflow) as pool:
        yield lambda name: pool.submit(_on_tensorflow, name).result()


@pytest.mark.parametrize("name", CALLS)
def test_call_is_as_in_tensorflow(name, theirs, monkeypatch):
    expected = theirs(name)
    assert _result(name, tensorbrook, lambda function: function) == expected
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    assert _result(name, tensorbrook, tensorbrook.function) == expected


@pytest.mark.parametrize("name", REFUSED)
def test_misuse_is_refused_as_in_tensorflow(name, theirs):
    with pytest.raises(theirs(name)):
        REFUSED[name](tensorbrook, mirrored(tensorbrook))
    assert not tensorbrook.distribute.has_strategy()


def test_central_storage_counts_a_metric_once():
    """TensorFlow shares this variable too, and so gets 9."""
    tf, s = tensorbrook, central(tensorbrook)
    total = variable(tf, s, 0.0, "SUM", "ON_READ")
    for _ in range(2):
        s.run(lambda: total.assign(total + number(tf)))
    assert total.numpy() == 6


def test_an_error_in_one_replica_unwinds_the_others():
    tf, unwound = tensorbrook, []

    def step():
        try:
            if number(tf) > 1:
                raise KeyError("second")
            replica(tf).all_reduce("SUM", 1.0)
        finally:
            unwound.append(threading.current_thread())

    with pytest.raises(KeyError, match="second"):
        mirrored(tf).run(step)
    assert len(unwound) == 2


def test_replicas_and_copies_are_on_their_devices():
    tf, s = tensorbrook, mirrored(tensorbrook, 3)
    for values in s.run(lambda: tf.ones(2) + 1).values, variable(tf, s, 1.0).values:
        assert list(map(fakes.where, values)) == ["CPU:0", "CPU:1", "CPU:2"]
    assert fakes.where(variable(tf, tf.distribute.OneDeviceStrategy("CPU:2"), 1.0)) == "CPU:2"


def test_a_step_on_logical_cpus_is_one_native_segment():
    tf, s = tensorbrook, mirrored(tensorbrook)
    v = variable(tf, s, X, "MEAN")
    step = tf.function(lambda x: s.run(lambda: v.assign_sub(v * x * number(tf))), jit_compile=True)
    report = step.explain(tf.constant(X))
    assert report.count("native:") == 1
    assert "interpreted" not in report


def test_a_function_updates_the_distributed_variable_that_it_is_given():
    """TensorFlow reuses the trace, and updates the first variable twice."""
    tf, s = tensorbrook, mirrored(tensorbrook)
    first, second = (variable(tf, s, value, "SUM", "ON_READ") for value in (0.0, 10.0))
    add = tf.function(lambda v: v.assign_add(number(tf)) + first)
    s.run(lambda: [add(first), add(second)])
    assert plain(tf, [first, second]) == [{"replicas": [1, 2]}, {"replicas": [11, 12]}]


def test_replicas_on_plug_in_devices():
    def register():
        extend.register_device_type("TOY", lambda: [fakes.Toy(), fakes.Toy()])
        fakes.add_kernels("TOY")

    with fakes.installed(register):
        tf, s = tensorbrook, tensorbrook.distribute.MirroredStrategy(["TOY:0", "TOY:1"])
        v = variable(tf, s, X[1], "SUM")

        def step():
            v.assign_add(v * number(tf))

        s.run(step)
        tf.function(lambda: s.run(step))()
        assert plain(tf, v) == {"replicas": [[32, 48]] * 2}
        assert list(map(fakes.where, v.values)) == ["TOY:0", "TOY:1"]


def test_a_tensor_that_replicas_share_counts_once_for_each():
    """TensorFlow gives the tensor itself as the sum."""
    s, shared = mirrored(tensorbrook), tensorbrook.constant(1.0)
    total = s.run(lambda: replica(tensorbrook).all_reduce("SUM", shared))
    assert plain(tensorbrook, total) == {"replicas": [2, 2]}


def test_a_summed_integer_keeps_its_value():
    v = variable(tensorbrook, mirrored(tensorbrook, 3), 0, "SUM", "ON_READ")
    assert int(v.assign(8)) == 8


def test_copies_and_pickles_of_a_variable():
    v = variable(tensorbrook, mirrored(tensorbrook), 2.0, "SUM", "ON_READ")
    twin, unpickled = copy.deepcopy(v), pickle.loads(pickle.dumps(v))
    v.assign(0.0)
    assert (float(twin), len(twin.values), float(unpickled)) == (4.0, 2, 4.0)


def test_only_the_first_replica_writes_summaries(tmp_path):
    tf, s = tensorbrook, mirrored(tensorbrook)
    with tf.summary.create_file_writer(str(tmp_path)).as_default(step=0):
        written = s.run(lambda: tf.summary.scalar("x", 1.0))
    assert plain(tf, written) == {"replicas": [True, False]}


def _model(tf, strategy):
    module = tf.Module()
    module.weight = variable(tf, strategy, X[0])
    module.calls = variable(tf, strategy, 0.0, "SUM", "ON_READ")

    @tf.function
    def apply(x):
        module.calls.assign_add(1.0) if replica(tf) else None
        return x * module.weight

    module.apply = apply
    module.count = tf.function(lambda: module.calls + 0, input_signature=[])
    return module


def test_checkpoints_pass_between_strategies_and_to_tensorflow(tmp_path, real_tf):
    tf, s, three = tensorbrook, mirrored(tensorbrook), mirrored(tensorbrook, 3)
    model = _model(tf, s)
    model.weight.assign([5.0, 6.0])
    for _ in range(3):
        s.run(model.apply, (X,))
    with s.scope():
        path = tf.train.Checkpoint(model=model).save(tmp_path / "c")
    late = tf.train.Checkpoint()
    late.restore(path)
    late.model = _model(tf, three)
    assert plain(tf, late.model.weight) == {"replicas": [[5, 6]] * 3}
    assert plain(tf, late.model.calls) == {"replicas": [2] * 3}
    assert real_tf.train.load_variable(path, "model/calls/.ATTRIBUTES/VARIABLE_VALUE") == 6


def test_an_export_knows_nothing_of_replicas_and_trains_under_a_strategy(tmp_path, real_tf):
    tf, s = tensorbrook, mirrored(tensorbrook)
    model = _model(tf, s)
    tf.function(lambda: s.run(lambda: model.apply(X) + 0))()
    assert float(model.count()) == 2
    tf.saved_model.save(model, str(tmp_path))
    for loader in real_tf, tf:
        loaded = loader.saved_model.load(str(tmp_path))
        np.testing.assert_array_equal(loaded.apply(X), X * X[0])
        assert float(loaded.count()) == 3
    with s.scope():
        loaded = tf.saved_model.load(str(tmp_path))

    def gradient():
        with tf.GradientTape() as tape:
            result = loaded.apply(X * number(tf))
        return tape.gradient(result, loaded.weight)

    for function in (lambda: s.run(gradient)), tf.function(lambda: s.run(gradient)):
        assert plain(tf, function()) == {"replicas": [[30, 36], [60, 72]]}
    assert plain(tf, loaded.calls) == {"replicas": [3, 3]}


def test_an_iterator_resumes_from_a_checkpoint(tmp_path):
    tf, s = tensorbrook, mirrored(tensorbrook)
    data = s.distribute_datasets_from_function(lambda _: tf.data.Dataset.range(9).batch(2))
    first, second = iter(data), iter(data)
    next(first)
    tf.train.Checkpoint(it=second).read(tf.train.Checkpoint(it=first).write(tmp_path / "c"))
    assert plain(tf, list(second)) == [{"replicas": [[4, 5], [6, 7]]}, {"replicas": [[8], []]}]


def test_composite_elements_are_divided_down_to_empty_batches():
    tf, s = tensorbrook, mirrored(tensorbrook)
    ragged = tf.ragged.constant([[1], [], [2, 3], [4], [5, 6]])
    data = {"ragged": ragged, "sparse": ragged.to_sparse(), "text": list("abcde")}
    batches = tf.data.Dataset.from_tensor_slices(data).batch(4)
    first, last = plain(tf, list(s.experimental_distribute_dataset(batches)))
    assert first["ragged"]["replicas"] == [[[1], []], [[2, 3], [4]]]
    assert first["sparse"]["replicas"][1] == [[[0, 0], [0, 1], [1, 0]], [2, 3, 4], [2, 2]]
    assert last["text"]["replicas"] == [[b"e"], []]
    padded = plain(tf, list(s.distribute_datasets_from_function(lambda _: batches.take(1))))[0]
    for each in last, padded:
        assert each["ragged"]["replicas"][1] == each["sparse"]["replicas"][1][1] == []
    with pytest.raises(ValueError, match="Call `batch`"):
        s.experimental_distribute_dataset(batches.unbatch())
