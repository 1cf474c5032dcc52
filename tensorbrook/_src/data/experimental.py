"""tf.data.experimental. Most of it is an older spelling of a method of Dataset."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data.dataset import Dataset, VariantDataset, WrappedDataset, make_dataset
from tensorbrook._src.data.plans import AUTOTUNE, integer
from tensorbrook._src.data.recipes import functional, sources
from tensorbrook._src.data.stages.sequences import AssertCardinality
from tensorbrook._src.library.creation import zeros

Function = Callable[..., Any]
# What `Dataset.apply` takes.
Transformation = Callable[[Dataset], Dataset]
_method = operator.methodcaller


def Counter(start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64) -> Dataset:
    """`Dataset.counter`."""
    return Dataset.counter(start, step, dtype)


class RandomDataset(WrappedDataset):
    """`Dataset.random`."""

    def __init__(
        self, seed: Any = None, rerandomize_each_iteration: Any = None, name: str | None = None
    ) -> None:
        super().__init__(Dataset.random(seed, rerandomize_each_iteration))


def from_list(elements: Any, name: str | None = None) -> Dataset:
    """A dataset of these elements, whose shapes may differ."""
    return make_dataset(*sources.from_list(elements))


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """The inverse of `to_variant`. `structure` is the element spec."""
    return VariantDataset(variant, structure)


def to_variant(dataset: Dataset) -> Tensor:
    """The scalar that holds a dataset."""
    return dataset._variant_tensor


def get_structure(dataset_or_iterator: Any) -> Any:
    """The `element_spec`."""
    if not hasattr(dataset_or_iterator, "element_spec"):
        raise TypeError(f"Expected a dataset or an iterator, but got {dataset_or_iterator!r}.")
    return dataset_or_iterator.element_spec


def cardinality(dataset: Dataset) -> Tensor:
    """`Dataset.cardinality`."""
    return dataset.cardinality()


def get_single_element(dataset: Dataset) -> Any:
    """`Dataset.get_single_element`."""
    return dataset.get_single_element()


def get_next_as_optional(iterator: Any) -> Any:
    """`Iterator.get_next_as_optional`."""
    return iterator.get_next_as_optional()


def at(dataset: Dataset, index: Any) -> Any:
    """The element at `index`, found by skipping those before it."""
    return iter(dataset.skip(index)).get_next()


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """Declares how many elements there are. A pass that finds otherwise fails."""
    expected = integer(expected_cardinality, "expected_cardinality")
    return lambda dataset: dataset._then(AssertCardinality, expected)


def pad_to_cardinality(cardinality: Any, mask_key: str = "valid") -> Transformation:
    """Appends elements of zeros. Elements are dicts, and `mask_key` tells which are real."""

    def pad(dataset: Dataset) -> Dataset:
        spec, count = dataset.element_spec, dataset.cardinality()
        if not isinstance(spec, Mapping):
            raise ValueError(f"`pad_to_cardinality` needs elements that are dicts, not {spec!r}.")
        if not all(leaf.shape.is_fully_defined() for leaf in nest.flatten(spec)):
            raise ValueError(f"`pad_to_cardinality` needs fully known shapes, not {spec!r}.")
        if not 0 <= count <= cardinality:
            raise ValueError(f"A dataset of cardinality {count} cannot be padded to {cardinality}.")
        blank = nest.map_structure(lambda leaf: zeros(leaf.shape, leaf.dtype), spec)
        padding = Dataset.from_tensors({**blank, mask_key: False}).repeat(cardinality - count)
        return dataset.map(lambda real: {**real, mask_key: True}).concatenate(padding)

    return pad


class Reducer:
    """How `group_by_reducer` starts the state of a key, updates it, and gives its result."""

    def __init__(self, init_func: Function, reduce_func: Function, finalize_func: Function) -> None:
        self.init_func, self.reduce_func, self.finalize_func = init_func, reduce_func, finalize_func


def group_by_reducer(key_func: Function, reducer: Reducer) -> Transformation:
    """One element for each key, in the order of the keys."""
    functions = key_func, reducer.init_func, reducer.reduce_func
    return lambda dataset: make_dataset(*functional.keyed_states(dataset, *functions)).map(
        reducer.finalize_func
    )


def group_by_window(
    key_func: Function, reduce_func: Function, window_size: Any = None, window_size_func: Any = None
) -> Transformation:
    """`Dataset.group_by_window`."""
    return _method("group_by_window", key_func, reduce_func, window_size, window_size_func)


def bucket_by_sequence_length(
    element_length_func: Function,
    bucket_boundaries: Any,
    bucket_batch_sizes: Any,
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: Any = False,
) -> Transformation:
    """`Dataset.bucket_by_sequence_length`."""
    return _method("bucket_by_sequence_length", **locals())


def dense_to_ragged_batch(
    batch_size: Any, drop_remainder: Any = False, row_splits_dtype: Any = dtypes.int64
) -> Transformation:
    """`Dataset.ragged_batch`."""
    return _method("ragged_batch", batch_size, drop_remainder, row_splits_dtype)


def dense_to_sparse_batch(batch_size: Any, row_shape: Any) -> Transformation:
    """`Dataset.sparse_batch`."""
    return _method("sparse_batch", batch_size, row_shape)


def enumerate_dataset(start: Any = 0) -> Transformation:
    """`Dataset.enumerate`."""
    return _method("enumerate", start)


def ignore_errors(log_warning: bool = False) -> Transformation:
    """`Dataset.ignore_errors`."""
    return _method("ignore_errors", log_warning)


def rejection_resample(
    class_func: Function, target_dist: Any, initial_dist: Any = None, seed: Any = None
) -> Transformation:
    """`Dataset.rejection_resample`."""
    return _method("rejection_resample", class_func, target_dist, initial_dist, seed)


def scan(initial_state: Any, scan_func: Function) -> Transformation:
    """`Dataset.scan`."""
    return _method("scan", initial_state, scan_func)


def snapshot(
    path: Any, compression: Any = "AUTO", reader_func: Any = None, shard_func: Any = None
) -> Transformation:
    """`Dataset.snapshot`."""
    return _method("snapshot", path, compression, reader_func, shard_func)


def take_while(predicate: Function) -> Transformation:
    """`Dataset.take_while`."""
    return _method("take_while", predicate)


def unbatch() -> Transformation:
    """`Dataset.unbatch`."""
    return _method("unbatch")


def unique() -> Transformation:
    """`Dataset.unique`."""
    return _method("unique")


def map_and_batch(
    map_func: Function,
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    """`map`, and then `batch`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("Give `num_parallel_batches` or `num_parallel_calls`, but not both.")
    calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    """`shuffle`, and then `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def parallel_interleave(
    map_func: Function,
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: bool = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """`Dataset.interleave`, with a thread for each open dataset."""
    return _method("interleave", map_func, cycle_length, block_length, cycle_length)


def copy_to_device(target_device: Any, source_device: Any = "/cpu:0") -> Transformation:
    """The same elements: pipelines run on the host, and ops move what they are given."""
    return lambda dataset: dataset


def prefetch_to_device(device: Any, buffer_size: Any = None) -> Transformation:
    """`Dataset.prefetch`, on the host."""
    return _method("prefetch", buffer_size)


def choose_from_datasets(
    datasets: Any, choice_dataset: Any, stop_on_empty_dataset: Any = False
) -> Dataset:
    """`Dataset.choose_from_datasets`, with another default."""
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def sample_from_datasets(
    datasets: Any, weights: Any = None, seed: Any = None, stop_on_empty_dataset: Any = False
) -> Dataset:
    """`Dataset.sample_from_datasets`."""
    return Dataset.sample_from_datasets(datasets, weights, seed, stop_on_empty_dataset)


def save(
    dataset: Dataset,
    path: Any,
    compression: Any = None,
    shard_func: Any = None,
    checkpoint_args: Any = None,
) -> None:
    """`Dataset.save`."""
    dataset.save(path, compression, shard_func, checkpoint_args)


def load(
    path: Any, element_spec: Any = None, compression: Any = None, reader_func: Any = None
) -> Dataset:
    """`Dataset.load`."""
    return Dataset.load(path, element_spec, compression, reader_func)
