"""tf.data.Dataset."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data import elements, options as option_groups, session_iterators
from tensorbrook._src.data.cursors import Cursor
from tensorbrook._src.data.functions import TracedFunction, is_debugging
from tensorbrook._src.data.iterators import IteratorSpec, NumpyIterator, OwnedIterator, StreamCursor
from tensorbrook._src.data.options import Options
from tensorbrook._src.data.plans import AUTOTUNE, INFINITE, flag, integer, plan_tensor
from tensorbrook._src.data.recipes import batches, composed, functional, sources
from tensorbrook._src.data.specs import DatasetSpec, ElementsSpec
from tensorbrook._src.data.stages import caching, mapping, nesting, sequences, shuffling
from tensorbrook._src.data.stages.prefetching import Prefetch
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.state.trackable import Trackable
from tensorbrook._src.tracing.autograph.cursors import cursor_for

Function = Callable[..., Any]
Name = str | None


def _stored() -> Any:
    from tensorbrook._src.data.recipes import stored  # It loads protobuf.

    return stored


def _require_datasets(datasets: Any) -> list[DatasetV2]:
    if not len(datasets):
        raise ValueError("At least one dataset is needed.")
    for each in datasets:
        if not isinstance(each, DatasetV2):
            raise TypeError(f"Expected a tf.data.Dataset, but got {each!r}.")
    return list(datasets)


class DatasetV2(Trackable, CompositeTensor, elements.OlderDescriptions):
    """A sequence of elements, which are nested tensors. Each method makes a new dataset."""

    _options: Options | None = None

    def __init__(self, variant_tensor: Tensor) -> None:
        self._variant_tensor = variant_tensor

    @property
    def element_spec(self) -> Any:
        """The specs of an element's leaves, nested as they are."""
        raise NotImplementedError(f"{type(self).__name__} must define `element_spec`.")

    @functools.cached_property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    @functools.cached_property
    def _iterator_spec(self) -> IteratorSpec:
        return IteratorSpec(self.element_spec)

    def _then(self, kind: type[Cursor], *arguments: Any) -> DatasetV2:
        """Adds a stage that keeps the spec."""
        return make_dataset(self.element_spec, kind, self, *arguments)

    def __iter__(self) -> OwnedIterator:
        if (graph := current_graph()) is not None and not graph.building_function:
            raise RuntimeError("A dataset can be iterated over only eagerly, or in a tf.function.")
        return OwnedIterator.over(self._variant_tensor, self._iterator_spec)

    def _traced_builtin(self, name: str, *arguments: Any) -> Any:
        """What AutoGraph calls in place of a builtin."""
        return composed.builtin(self, name, *arguments)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if local.state.handler is not None:
            raise TypeError("len() of a dataset works only eagerly. Use `cardinality`.")
        count = int(self.cardinality())  # type: ignore[call-overload]
        if count < 0:
            raise TypeError(
                f"The dataset's length is {'infinite' if count == INFINITE else 'unknown'}."
            )
        return count  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        name = vars(self).get("_label", type(self).__name__)
        return f"<{name} element_spec={self.element_spec!r}>"

    def as_numpy_iterator(self) -> NumpyIterator:
        """An iterator that gives arrays in place of tensors."""
        if local.state.handler is not None:
            raise RuntimeError("`as_numpy_iterator` works only eagerly.")
        if any(isinstance(leaf, ElementsSpec) for leaf in nest.flatten(self.element_spec)):
            raise TypeError("`as_numpy_iterator` cannot give elements that hold datasets.")
        return NumpyIterator(self)

    def make_one_shot_iterator(self) -> Any:
        """TensorFlow 1's iterator that needs no initializer."""
        return session_iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: Any = None) -> Any:
        """TensorFlow 1's iterator that starts when its `initializer` is run."""
        return session_iterators.make_initializable_iterator(self, shared_name)

    def cardinality(self) -> Tensor:
        """The number of elements, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return ops.DatasetCardinality(self._variant_tensor)

    def fingerprint(self) -> Tensor:
        """A number that is the same for datasets that are built alike."""
        return ops.DatasetFingerprint(self._variant_tensor)

    def get_single_element(self, name: Name = None) -> Any:
        """The element of a dataset that has exactly one."""
        attrs = elements.type_attrs(self.element_spec)
        tensors = ops.DatasetToSingleElement.many(self._variant_tensor, **attrs)
        return elements.assembled(self.element_spec, tensors)

    def reduce(self, initial_state: Any, reduce_func: Function, name: Name = None) -> Any:
        """The last state, where each element gives `state = reduce_func(state, element)`."""
        return functional.reduce(self, initial_state, reduce_func)

    def apply(self, transformation_func: Function) -> DatasetV2:
        """`transformation_func(self)`."""
        return _require_datasets([transformation_func(self)])[0]

    def options(self) -> Options:
        """The options of this dataset and its inputs. They cannot be changed."""
        return option_groups.frozen(self._options)

    def with_options(self, options: Options, name: Name = None) -> DatasetV2:
        """The same elements, with these options over those that it has."""
        result = VariantDataset(self._variant_tensor, self.element_spec, "_OptionsDataset")
        result._options = (self._options or Options()).merge(options)
        return result

    @staticmethod
    def from_tensors(tensors: Any, name: Name = None) -> DatasetV2:
        """A dataset of one element."""
        return make_dataset(*sources.from_tensors(tensors))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: Name = None) -> DatasetV2:
        """The slices of all the tensors along their first axis."""
        return make_dataset(*sources.from_tensor_slices(tensors))

    @staticmethod
    def from_generator(
        generator: Function,
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: Name = None,
    ) -> DatasetV2:
        """The items of `generator(*args)`, which is called once for each pass."""
        described = output_types, output_shapes, args, output_signature
        return make_dataset(*sources.from_generator(generator, *described))

    @staticmethod
    def range(*args: Any, **kwargs: Any) -> DatasetV2:
        """The numbers of Python's `range`, as `output_type`."""
        return make_dataset(*sources.range_of(*args, **kwargs))

    @staticmethod
    def counter(
        start: Any = 0, step: Any = 1, dtype: Any = dtypes.int64, name: Name = None
    ) -> DatasetV2:
        """Counts without end."""
        return make_dataset(*sources.counter(start, step, dtype))

    @staticmethod
    def random(
        seed: Any = None, rerandomize_each_iteration: Any = None, name: Name = None
    ) -> DatasetV2:
        """Random integers below 2**32, without end."""
        return make_dataset(*sources.random(seed, rerandomize_each_iteration))

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: Any = None, seed: Any = None, name: Name = None
    ) -> DatasetV2:
        """The paths that match one or more patterns; shuffled, unless `shuffle` is False."""
        names = DatasetV2.from_tensor_slices(sources.matching_files(file_pattern))
        return names.shuffle(names.cardinality(), seed) if shuffle is None or shuffle else names

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: Name = None) -> DatasetV2:
        """One element of each dataset at a time, nested as the datasets are."""
        if bool(args) == (datasets is not None):
            raise TypeError("Pass the datasets either by position or as `datasets`.")
        datasets = args[0] if len(args) == 1 else args or datasets
        inputs = _require_datasets(elements.leaves_of(datasets))
        spec = elements.map_leaves(lambda each: each.element_spec, datasets)
        return make_dataset(spec, sequences.Zip, *inputs)

    @staticmethod
    def choose_from_datasets(
        datasets: Any, choice_dataset: Any, stop_on_empty_dataset: Any = True
    ) -> DatasetV2:
        """For each index in `choice_dataset`, the next element of that dataset."""
        inputs = _require_datasets(datasets)
        return make_dataset(*composed.choose(inputs, choice_dataset, stop_on_empty_dataset))

    @staticmethod
    def sample_from_datasets(
        datasets: Any,
        weights: Any = None,
        seed: Any = None,
        stop_on_empty_dataset: Any = False,
        rerandomize_each_iteration: Any = None,
    ) -> DatasetV2:
        """Takes each element from a dataset that is drawn by `weights`."""
        numbers = DatasetV2.random(seed, rerandomize_each_iteration)
        inputs, choices = composed.sampled_choices(_require_datasets(datasets), weights, numbers)
        if len(inputs) == 1:
            return inputs[0]  # type: ignore[no-any-return]
        return DatasetV2.choose_from_datasets(inputs, make_dataset(*choices), stop_on_empty_dataset)

    @staticmethod
    def load(
        path: Any,
        element_spec: Any = None,
        compression: Any = None,
        reader_func: Function | None = None,
        wait: bool = False,
    ) -> DatasetV2:
        """What `save` wrote. `reader_func` makes one dataset of the dataset of its shards."""
        return make_dataset(*_stored().load(path, element_spec, compression, reader_func, wait))

    def save(
        self,
        path: Any,
        compression: Any = None,
        shard_func: Function | None = None,
        checkpoint_args: Any = None,
    ) -> None:
        """Writes all elements to a folder. `shard_func` gives the number of each one's file."""
        saving = make_dataset(*_stored().save(self, path, compression, shard_func, checkpoint_args))
        saving.skip(nesting.WHOLE).reduce(0, lambda state, _: state)

    def snapshot(
        self,
        path: Any,
        compression: Any = "AUTO",
        reader_func: Function | None = None,
        shard_func: Function | None = None,
        name: Name = None,
    ) -> DatasetV2:
        """Saves the first whole pass under `path`, for later passes over any dataset like this."""
        return make_dataset(*_stored().snapshot(self, path, compression, reader_func, shard_func))

    def cache(self, filename: Any = "", name: Name = None) -> DatasetV2:
        """Keeps the first whole pass for later ones: in memory, or else in a file."""
        if isinstance(filename, str | bytes) and not filename:
            return self._then(caching.Cache)
        return make_dataset(*_stored().cache(self, filename))

    def map(
        self,
        map_func: Function,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: Name = None,
    ) -> DatasetV2:
        """`map_func` of each element. The order is kept, whatever `deterministic` says."""
        if synchronous and num_parallel_calls is not None:
            raise ValueError("A `synchronous` map cannot have `num_parallel_calls`.")
        function = TracedFunction(map_func, self.element_spec, "map_func")
        workers = 1 if synchronous else functional.workers(num_parallel_calls)
        return make_dataset(function.output_spec, mapping.Map, self, function, workers)

    def filter(self, predicate: Function, name: Name = None) -> DatasetV2:
        """The elements for which `predicate` is true."""
        return self._then(mapping.Filter, functional.predicate(predicate, self.element_spec))

    def take_while(self, predicate: Function, name: Name = None) -> DatasetV2:
        """The elements before the first for which `predicate` is false."""
        return self._then(mapping.TakeWhile, functional.predicate(predicate, self.element_spec))

    def scan(self, initial_state: Any, scan_func: Function, name: Name = None) -> DatasetV2:
        """The outputs of `state, output = scan_func(state, element)`."""
        return make_dataset(*functional.scan(self, initial_state, scan_func))

    def flat_map(self, map_func: Function, name: Name = None) -> DatasetV2:
        """The elements of the datasets that `map_func` makes, one dataset after another."""
        return make_dataset(*functional.interleave(self, map_func, 1, nesting.WHOLE, None))

    def interleave(
        self,
        map_func: Function,
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> DatasetV2:
        """Takes `block_length` elements in turn from `cycle_length` of the datasets it makes."""
        cycle = integer(AUTOTUNE if cycle_length is None else cycle_length, "cycle_length")
        run = integer(1 if block_length is None else block_length, "block_length")
        workers = functional.workers(num_parallel_calls)
        return make_dataset(*functional.interleave(self, map_func, cycle, run, workers))

    def prefetch(self, buffer_size: Any, name: Name = None) -> DatasetV2:
        """Makes elements ahead of their use, on a thread wherever that pays."""
        size = integer(AUTOTUNE if buffer_size is None else buffer_size, "buffer_size")
        return self if is_debugging() else self._then(Prefetch, size)

    def take(self, count: Any, name: Name = None) -> DatasetV2:
        """The first `count` elements; all, for -1."""
        return self._then(sequences.Take, integer(count, "count"))

    def skip(self, count: Any, name: Name = None) -> DatasetV2:
        """All but the first `count` elements; none, for -1."""
        return self._then(sequences.Skip, integer(count, "count"))

    def repeat(self, count: Any = None, name: Name = None) -> DatasetV2:
        """`count` passes, or passes without end."""
        return self._then(sequences.Repeat, integer(-1 if count is None else count, "count"))

    def shard(self, num_shards: Any, index: Any, name: Name = None) -> DatasetV2:
        """Every `num_shards`-th element, from `index` on."""
        return self._then(
            sequences.Shard, integer(num_shards, "num_shards"), integer(index, "index")
        )

    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: Any = True,
        name: Name = None,
    ) -> DatasetV2:
        """Draws each element from a buffer of the next `buffer_size`."""
        varies = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        size = integer(buffer_size, "buffer_size")
        return self._then(shuffling.Shuffle, size, *sources.seed_pair(seed), varies)

    def concatenate(self, dataset: DatasetV2, name: Name = None) -> DatasetV2:
        """These elements, and then those of `dataset`."""
        spec = composed.covering_spec(_require_datasets([self, dataset]), "concatenate")
        return make_dataset(spec, sequences.Concatenate, self, dataset)

    def enumerate(self, start: Any = 0, name: Name = None) -> DatasetV2:
        """Pairs of a count and an element."""
        return DatasetV2.zip(DatasetV2.counter(start), self)

    def unique(self, name: Name = None) -> DatasetV2:
        """Each distinct element, where it first comes."""
        dtype = getattr(self.element_spec, "dtype", None)
        if dtype not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError(f"`unique` needs int32, int64 or string tensors: {self.element_spec}.")
        return self._then(sequences.Unique)

    def ignore_errors(self, log_warning: bool = False, name: Name = None) -> DatasetV2:
        """Leaves out the elements that fail."""
        return self._then(sequences.IgnoreErrors, bool(log_warning))

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> DatasetV2:
        """Stacks each `batch_size` elements along a new first axis."""
        recipe = batches.batch(self, self.element_spec, batch_size, drop_remainder)
        return _in_batches_of(batch_size, make_dataset(*recipe))

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> DatasetV2:
        """Batches, padding each open extent to the longest in the batch."""
        padding = padded_shapes, padding_values
        recipe = batches.padded_batch(self, batch_size, *padding, drop_remainder)
        return _in_batches_of(batch_size, make_dataset(*recipe))

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        row_splits_dtype: Any = dtypes.int64,
        name: Name = None,
    ) -> DatasetV2:
        """Batches, making ragged tensors of the components whose shapes vary."""
        return make_dataset(
            *batches.ragged_batch(self, batch_size, drop_remainder, row_splits_dtype)
        )

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: Name = None) -> DatasetV2:
        """Batches dense tensors as the rows of sparse ones."""
        return make_dataset(*batches.sparse_batch(self, batch_size, row_shape))

    def unbatch(self, name: Name = None) -> DatasetV2:
        """The slices of each element along its first axis."""
        return make_dataset(*batches.unbatch(self))

    def rebatch(self, batch_size: Any, drop_remainder: Any = False, name: Name = None) -> DatasetV2:
        """Batches of another size, or of each of several sizes in turn."""
        return make_dataset(*batches.rebatch(self, batch_size, drop_remainder))

    def window(
        self,
        size: Any,
        shift: Any = None,
        stride: Any = 1,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> DatasetV2:
        """Runs of `size` elements, with a dataset in place of each leaf."""
        spec = self.element_spec
        widths = [len(elements.component_specs(leaf)) for leaf in nest.flatten(spec)]
        return make_dataset(
            nest.map_structure(DatasetSpec, spec),
            nesting.Window,
            self,
            integer(size, "size"),
            integer(size if shift is None else shift, "shift"),
            integer(stride, "stride"),
            flag(drop_remainder, "drop_remainder"),
            widths,
        )

    def group_by_window(
        self,
        key_func: Function,
        reduce_func: Function,
        window_size: Any = None,
        window_size_func: Function | None = None,
        name: Name = None,
    ) -> DatasetV2:
        """The datasets that `reduce_func` makes of each key and each window of its elements."""
        windows = functional.keyed_windows(self, key_func, window_size, window_size_func)
        return make_dataset(*windows).flat_map(reduce_func)

    def bucket_by_sequence_length(
        self,
        element_length_func: Function,
        bucket_boundaries: Any,
        bucket_batch_sizes: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> DatasetV2:
        """Padded batches of elements whose lengths lie between the same two boundaries."""
        buckets = element_length_func, bucket_boundaries, bucket_batch_sizes
        padding = padded_shapes, padding_values, pad_to_bucket_boundary, no_padding
        return composed.bucket_by_length(self, *buckets, *padding, drop_remainder)  # type: ignore[no-any-return]

    def rejection_resample(
        self,
        class_func: Function,
        target_dist: Any,
        initial_dist: Any = None,
        seed: Any = None,
        name: Name = None,
    ) -> DatasetV2:
        """Pairs of a class and an element, thinned out until the classes follow `target_dist`."""
        return composed.rejection_resample(self, class_func, target_dist, initial_dist, seed)  # type: ignore[no-any-return]


Dataset = DatasetV2
cursor_for.register(DatasetV2, StreamCursor)


class VariantDataset(DatasetV2):
    """What the methods of a dataset make."""

    def __init__(self, variant_tensor: Tensor, spec: Any, label: str = "_VariantDataset") -> None:
        super().__init__(variant_tensor)
        self._element_spec, self._label = spec, label

    @property
    def element_spec(self) -> Any:
        return self._element_spec


class WrappedDataset(VariantDataset):
    """The base of a public class whose constructor builds a dataset."""

    def __init__(self, dataset: DatasetV2) -> None:
        super().__init__(dataset._variant_tensor, dataset.element_spec, type(self).__name__)
        self._options = dataset._options


def _in_batches_of(batch_size: Any, dataset: DatasetV2) -> DatasetV2:
    """Keras's `split_dataset` tells a batched dataset by this attribute."""
    vars(dataset)["_batch_size"] = convert(batch_size, dtypes.int64)
    return dataset


def make_dataset(spec: Any, kind: type[Cursor], *arguments: Any) -> DatasetV2:
    """A dataset of a new stage, with the options of its inputs. See `plans.plan_tensor`."""
    if not elements.component_specs(spec):
        raise ValueError(f"The elements of a dataset must hold a tensor, but are {spec!r}.")
    result = VariantDataset(plan_tensor(kind, *arguments), spec, f"_{kind.__name__}Dataset")
    for argument in arguments:
        for part in argument if type(argument) is list else [argument]:
            if isinstance(part, DatasetV2) and (given := part._options):
                result._options = result._options.merge(given) if result._options else given
    return result
