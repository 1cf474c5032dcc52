"""Iterators in checkpoints, and datasets in files."""

import itertools
import pathlib

import numpy as np
import pytest

import tensorbrook as tf
from tests.data.pipelines import PIPELINES
from tests.data.support import contents, numbers, outcomes
from tests.flow.parity import assert_same

D = tf.data.Dataset


@pytest.mark.parametrize("name", PIPELINES)
def test_a_restored_iterator_goes_on_where_it_was_saved(name):
    first, second = (PIPELINES[name](tf, D) for _ in range(2))
    for taken in (0, 3, 45):
        iterator = iter(first)
        outcomes(tf, iterator, taken)
        state = iterator._serialize_to_tensors()
        expected = outcomes(tf, iterator, 80)
        restored = iter(second)
        restored._restore_from_tensors(state)
        assert_same(outcomes(tf, restored, 80), expected)


@pytest.mark.parametrize("seed", [1, None])
def test_shuffle_state_survives_a_restore(seed, tmp_path):
    iterator, other = (iter(D.range(6).shuffle(6, seed=seed).repeat()) for _ in range(2))
    numbers(iterator, 2)
    path = tf.train.Checkpoint(iterator=iterator).save(str(tmp_path / "state"))
    expected = numbers(iterator, 12)
    for target in (iterator, other):
        tf.train.Checkpoint(iterator=target).restore(path).assert_consumed()
        assert numbers(target, 12) == expected


def test_the_random_ops_of_a_map_are_saved():
    first, second = (
        D.range(9).map(lambda _: tf.random.uniform([])).as_numpy_iterator() for _ in range(2)
    )
    next(first)
    second.restore(first.save())
    assert list(first) == list(second)


def test_the_state_of_another_pipeline_is_refused():
    iterator = D.range(9).as_numpy_iterator()
    next(iterator)
    with pytest.raises(tf.errors.FailedPreconditionError, match="Batch"):
        iterator.restore(D.range(9).batch(2).as_numpy_iterator().save())
    with pytest.raises(tf.errors.DataLossError):
        iterator.restore(tf.constant(["{"]))
    assert next(iterator) == 1


def test_a_generator_cannot_be_saved():
    with pytest.raises(tf.errors.FailedPreconditionError, match="generator"):
        D.from_generator(lambda: [1], tf.int32).as_numpy_iterator().save()


def mixed(tf):
    return tf.data.Dataset.range(9).map(lambda x: (tf.range(x), {"text": tf.as_string(x)}))


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_saved_datasets_pass_between_the_libraries(compression, real_tf, tmp_path):
    for writer, reader in itertools.permutations([tf, real_tf]):
        path = str(tmp_path / writer.__name__)
        mixed(writer).save(path, compression, lambda row, _, tf=writer: tf.size(row, tf.int64) // 5)
        loaded = reader.data.Dataset.load(
            path, None, compression, lambda d: d.flat_map(lambda s: s)
        )
        assert len(loaded) == 9
        assert_same(contents(loaded), contents(mixed(tf)))


@pytest.mark.parametrize("name", ["unbatch of composites", "empty range", "tensors"])
def test_save_and_load(name, tmp_path):
    dataset = PIPELINES[name](tf, D)
    dataset.save(tmp_path)
    loaded = D.load(tmp_path)
    assert_same(contents(loaded), contents(dataset))
    iterator, other = iter(loaded), iter(loaded)
    next(iterator, None)
    other._restore_from_tensors(iterator._serialize_to_tensors())
    assert_same(outcomes(tf, other), outcomes(tf, iterator))


def test_a_failed_save_leaves_the_earlier_one(tmp_path):
    D.range(3).save(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(tf.errors.InvalidArgumentError):
        PIPELINES["errors"](tf, D).save(tmp_path)
    assert numbers(D.load(tmp_path)) == [0, 1, 2]
    assert sorted(tmp_path.rglob("*")) == before


def test_a_cut_shard_is_reported(tmp_path):
    D.range(3).save(tmp_path)
    (shard,) = tmp_path.rglob("*.snapshot")
    shard.write_bytes(shard.read_bytes()[:-3])
    assert outcomes(tf, iter(D.load(tmp_path)))[2:] == ["DataLossError"]


@pytest.mark.parametrize("method", ["cache", "snapshot"])
def test_only_a_whole_pass_is_kept_for_later_ones(method, tmp_path):
    calls = []

    def note(x):
        calls.append(x)
        return x

    def build():
        noted = D.range(4).map(lambda x: tf.numpy_function(note, [x], tf.int64))
        return getattr(noted, method)(str(tmp_path / "kept"))

    assert numbers(build(), 2) == [0, 1]
    assert numbers(build().repeat(2)) == numbers(build()) * 2 == [0, 1, 2, 3] * 2
    assert calls == [0, 1, 0, 1, 2, 3]


def test_a_snapshot_is_not_used_for_another_pipeline(tmp_path):
    for factor in (2, 3):
        dataset = (
            D.range(3).map(lambda x, factor=factor: x * np.full(999, factor)).snapshot(tmp_path)
        )
        assert numbers(dataset)[1][-1] == factor


def _shifted(by):
    return D.range(1).map(lambda x: tf.numpy_function(lambda x: x + by, [x], tf.int64))


def _looked_up(value):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [value]), 0)
    return D.from_tensors("a").map(table.lookup)


def _generated(value):
    return D.from_generator({2: lambda: [2], 3: lambda: [3]}[value], tf.int32)


@pytest.mark.parametrize("build", [_shifted, _looked_up, _generated])
def test_a_snapshot_is_not_used_for_other_python_code_or_another_table(build, tmp_path):
    for value in (2, 3, 2):
        assert numbers(build(value).snapshot(tmp_path)) == [value]
    written = sorted(tmp_path.rglob("*"))
    assert numbers(build(2).snapshot(tmp_path)) == [2]
    assert sorted(tmp_path.rglob("*")) == written


def test_a_snapshot_is_written_again_for_another_compression(tmp_path):
    for compression in ("GZIP", None):
        assert numbers(D.range(2).snapshot(tmp_path, compression)) == [0, 1]


@pytest.mark.parametrize("method", ["cache", "snapshot"])
@pytest.mark.parametrize("is_written", [False, True])
def test_an_iterator_over_a_kept_pass_is_saved(method, is_written, tmp_path):
    dataset = getattr(D.range(5), method)(str(tmp_path / "kept"))
    if is_written:
        numbers(dataset)
    first, second = dataset.as_numpy_iterator(), dataset.as_numpy_iterator()
    next(first)
    second.restore(first.save())
    assert list(second) == [1, 2, 3, 4]


def test_a_state_in_a_later_format_is_refused():
    with pytest.raises(tf.errors.UnimplementedError, match="later release"):
        D.range(9).as_numpy_iterator().restore(tf.constant(['{"outline": [2, "Range"]}']))


def test_saving_a_function_that_makes_a_dataset_warns(tmp_path):
    model = tf.Module()
    model.count = tf.function(lambda: D.range(3).cardinality(), input_signature=[])
    with pytest.warns(UserWarning, match="makes a dataset"):
        tf.saved_model.save(model, tmp_path)


@pytest.mark.parametrize("lose", [pathlib.Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_shard_is_an_error_after_the_other_elements(lose, tmp_path):
    D.range(6).save(tmp_path, shard_func=lambda x: x % 2)
    lose(next(tmp_path.glob("*/00000001.shard/*")))
    first, second = (D.load(tmp_path).as_numpy_iterator() for _ in range(2))
    assert next(first) == 0
    second.restore(first.save())
    assert [next(second), next(second)] == [2, 4]
    with pytest.raises(tf.errors.DataLossError, match="lack 3 of the elements"):
        next(second)
    assert numbers(D.load(tmp_path, reader_func=lambda shards: shards.flat_map(lambda s: s))) == [
        0,
        2,
        4,
    ]


def test_hidden_files_among_the_shards_are_passed_over(tmp_path):
    D.range(2).save(tmp_path)
    (shard,) = tmp_path.glob("*/*.shard")
    for path in shard / "._00000000.snapshot", shard / "Thumbs.db", shard.parent / ".DS_Store":
        path.write_bytes(b"not records")
    assert numbers(D.load(tmp_path)) == [0, 1]


def test_the_cache_of_elements_of_another_shape_is_refused(tmp_path):
    numbers(D.range(2).cache(tmp_path / "kept"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="another pipeline"):
        numbers(D.range(2).batch(2).cache(tmp_path / "kept"))
