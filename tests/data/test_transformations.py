"""Every pipeline against TensorFlow's: its spec, its cardinality and each read."""

import numpy as np
import pytest

import tensorbrook
from tests.data.pipelines import PIPELINES, lengths
from tests.data.support import contents, numbers, outcomes
from tests.flow.parity import assert_same

D = tensorbrook.data.Dataset


def observed(tf, pipeline):
    dataset = pipeline(tf, tf.data.Dataset)
    specs = [repr(leaf) for leaf in tf.nest.flatten(dataset.element_spec)]
    passes = [outcomes(tf, iter(dataset)) for _ in range(2)]
    return {"spec": specs, "cardinality": int(dataset.cardinality()), "passes": passes}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipeline(name, real_tf):
    assert_same(observed(tensorbrook, PIPELINES[name]), observed(real_tf, PIPELINES[name]))


def generated(D, items, **description):
    return list(D.from_generator(lambda: iter(items), **description))


MISTAKES = {
    "batch size": lambda tf, D: D.range(3).batch(0),
    "buffer": lambda tf, D: D.range(3).shuffle(0),
    "step": lambda tf, D: D.range(1, 2, 0),
    "shard": lambda tf, D: D.range(3).shard(2, 2),
    "prefetch": lambda tf, D: D.range(3).prefetch(-3),
    "calls": lambda tf, D: D.range(3).map(tf.abs, 0),
    "window": lambda tf, D: D.range(3).window(2, 0),
    "cycle": lambda tf, D: D.range(3).interleave(D.range, 0),
    "vector count": lambda tf, D: D.range(3).take([1, 2]),
    "predicate": lambda tf, D: D.range(3).filter(tf.abs),
    "returned object": lambda tf, D: D.range(3).map(lambda x: object()),
    "scan": lambda tf, D: D.range(3).scan(0, lambda s, x: (x, x)),
    "reduce": lambda tf, D: D.range(3).reduce(0, lambda s, x: x),
    "scalar slices": lambda tf, D: D.from_tensor_slices(1),
    "uneven slices": lambda tf, D: D.from_tensor_slices(([1], [1, 2])),
    "concatenate": lambda tf, D: D.range(1).concatenate(D.from_tensors(1.0)),
    "zip": lambda tf, D: D.zip((D.range(1), 3)),
    "zip of a list": lambda tf, D: D.zip([D.range(1), D.range(1)]),
    "unbatch": lambda tf, D: D.range(2).unbatch(),
    "unique": lambda tf, D: D.from_tensors(1.0).unique(),
    "padding dtype": lambda tf, D: lengths(tf, D).padded_batch(2, padding_values=1.5),
    "padded rank": lambda tf, D: lengths(tf, D).padded_batch(2, [2, 2]),
    "length": lambda tf, D: len(D.range(2).repeat()),
    "no files": lambda tf, D: D.list_files("/no/such/folder/*"),
    "two elements": lambda tf, D: D.range(2).get_single_element(),
    "no element": lambda tf, D: D.range(0).get_single_element(),
    "end": lambda tf, D: iter(D.range(0)).get_next(),
    "empty optional": lambda tf, D: iter(D.range(0)).get_next_as_optional().get_value(),
    "yielded dtype": lambda tf, D: generated(D, ["a"], output_types=tf.int32),
    "yielded shape": lambda tf, D: generated(D, [[1]], output_signature=tf.TensorSpec(())),
    "yielded structure": lambda tf, D: generated(D, [1], output_types=(tf.int32, tf.int32)),
    "generator": lambda tf, D: generated(D, ({}[key] for key in "a"), output_types=tf.int32),
    "no signature": lambda tf, D: generated(D, []),
    "option": lambda tf, D: setattr(tf.data.Options(), "determinism", True),
    "option type": lambda tf, D: setattr(tf.data.Options(), "deterministic", 1),
    "frozen option": lambda tf, D: setattr(D.range(1).options(), "deterministic", True),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(name, real_tf):
    def failure(tf):
        with pytest.raises(Exception) as caught:
            MISTAKES[name](tf, tf.data.Dataset)
        return caught.type.__name__

    assert failure(tensorbrook) == failure(real_tf)


def test_generator(real_tf):
    def run(tf):
        def items(count, prefix):
            array = np.zeros(2)
            for index in range(count):
                array += 1
                yield (
                    {"row": [index] * index, "text": prefix + b"!"},
                    array.copy(),
                    tf.ragged.constant([[index], []]),
                )

        features = {"row": tf.TensorSpec([None], tf.int16), "text": tf.TensorSpec((), tf.string)}
        spec = features, tf.TensorSpec([2]), tf.RaggedTensorSpec([2, None], tf.int32)
        return contents(tf.data.Dataset.from_generator(items, args=(3, "a"), output_signature=spec))

    assert_same(run(tensorbrook), run(real_tf))


def test_a_generator_may_reuse_its_array():
    def items():
        array = np.zeros((), np.int32)
        for _ in range(3):
            array += 1
            yield array

    assert numbers(D.from_generator(items, tensorbrook.int32).batch(3)) == [[1, 2, 3]]


def test_the_global_seed_gives_tensorflows_order_and_numbers(real_tf, tmp_path):
    for name in "abcdef":
        (tmp_path / name).touch()

    def run(tf):
        tf.random.set_seed(7)
        shuffled = tf.data.Dataset.range(9).shuffle(9)
        noisy = shuffled.map(lambda x: x + tf.random.uniform([], maxval=99, dtype=tf.int64))
        files = tf.data.Dataset.list_files(str(tmp_path / "*"))
        found = [numbers(each) for each in (shuffled, noisy, noisy.repeat(2))]
        found += [[path.numpy() for path in files] for _ in range(2)]
        tf.random.set_seed(None)
        return found

    assert run(tensorbrook) == run(real_tf)


def test_unseeded_shuffles_differ_between_passes_unless_told_not_to():
    varying, fixed = (D.range(99).shuffle(99, reshuffle_each_iteration=f) for f in (True, False))
    assert numbers(varying) != numbers(varying)
    assert numbers(fixed) == numbers(fixed) != list(range(99))


@pytest.mark.parametrize("initial", [None, [0.9, 0.1]])
def test_rejection_resample_reaches_its_target(initial):
    labels = D.from_tensor_slices(np.random.default_rng(0).random(1500) < 0.1)
    pairs = labels.rejection_resample(
        lambda x: tensorbrook.cast(x, "int32"), [0.5, 0.5], initial, 1
    )
    classes, values = np.array(list(pairs.as_numpy_iterator())).T
    assert (classes == values).all()
    assert 0.35 < classes.mean() < 0.6


def test_options_pass_down_a_pipeline_and_later_ones_prevail():
    first, second = tensorbrook.data.Options(), tensorbrook.data.Options()
    first.experimental_deterministic, first.threading.private_threadpool_size = False, 3
    second.threading.private_threadpool_size = 5
    dataset = D.zip(D.range(2), D.range(3).with_options(first)).batch(2).with_options(second)
    first.deterministic = True
    options = dataset.map(lambda a, b: a).options()
    assert (options.deterministic, options.threading.private_threadpool_size) == (False, 5)
    assert D.range(1).options() == tensorbrook.data.Options()


def test_a_long_chain_of_concatenations():
    dataset = D.range(1)
    for _ in range(1200):
        dataset = dataset.concatenate(D.range(1))
    assert len(numbers(dataset)) == len(dataset) == 1201


def test_a_subclass_may_wrap_a_variant():
    class Evens(D):
        element_spec = tensorbrook.TensorSpec((), "int64")

        def __init__(self):
            super().__init__(tensorbrook.data.experimental.to_variant(D.range(0, 6, 2)))

    assert numbers(Evens().batch(3)) == [[0, 2, 4]]


def test_numpy_iterators_cannot_change_the_dataset():
    dataset = D.from_tensor_slices({"a": [[1, 2]], "b": ["text"]})
    element = dataset.as_numpy_iterator().next()
    assert element["b"] == b"text"
    with pytest.raises(ValueError, match="read-only"):
        element["a"][0] = 5
