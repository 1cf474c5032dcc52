"""Transformations that are written in terms of others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import static_value
from tensorbrook._src.data import elements
from tensorbrook._src.data.functions import converted
from tensorbrook._src.data.plans import flag
from tensorbrook._src.data.recipes import Recipe
from tensorbrook._src.data.stages.sequences import Choose
from tensorbrook._src.data.stages.shuffling import Categorical
from tensorbrook._src.ops.building import cast

# Before any element has been seen, each class counts as seen this often.
_PRIOR_COUNT = 10.0


def covering_spec(datasets: Sequence[Any], action: str) -> Any:
    spec = datasets[0].element_spec
    for other in datasets[1:]:
        before, spec = spec, elements.common_spec(spec, other.element_spec)
        if spec is None:
            raise TypeError(
                f"Cannot {action} datasets of incompatible elements: {before!r} and "
                f"{other.element_spec!r}."
            )
    return spec


def choose(datasets: Any, choices: Any, stop_on_empty: Any) -> Recipe:
    if not elements.is_scalar_of(getattr(choices, "element_spec", None), dtypes.int64):
        raise TypeError(f"`choice_dataset` must be a dataset of int64 scalars, not {choices!r}.")
    spec = covering_spec(datasets, "choose from")
    return spec, Choose, choices, list(datasets), flag(stop_on_empty, "stop_on_empty_dataset")


def sampled_choices(datasets: list[Any], weights: Any, numbers: Any) -> tuple[list[Any], Recipe]:
    """The datasets that can be drawn, and the draws. `numbers` is a dataset of random integers."""
    if hasattr(weights, "element_spec"):
        logits = weights.map(ops.Log)
    elif weights is None:
        logits = numbers.from_tensors([1.0] * len(datasets)).repeat()
    else:
        weights = convert(weights)
        if not weights.shape.is_compatible_with([len(datasets)]):
            raise ValueError(f"`weights` has shape {weights.shape}, for {len(datasets)} datasets.")
        if weights.dtype not in (dtypes.float32, dtypes.float64):
            raise TypeError(f"`weights` must be float32 or float64, not {weights.dtype.name}.")
        if (known := static_value(weights)) is not None:
            # A dataset that is never drawn would never end, and so neither would the result.
            kept = (known > 0).nonzero()[0].tolist() or [0]
            datasets, weights = [datasets[index] for index in kept], convert(known[kept])
        logits = numbers.from_tensors(ops.Log(weights)).repeat()
    pairs = numbers.zip(logits, numbers.batch(2, drop_remainder=True))
    return datasets, (TensorSpec((), dtypes.int64), Categorical, pairs)


def rejection_resample(
    dataset: Any, class_func: Callable[..., Any], target_dist: Any, initial_dist: Any, seed: Any
) -> Any:
    target = cast(convert(target_dist), dtypes.float64)
    is_estimated = initial_dist is None
    counts = ops.OnesLike(target) * _PRIOR_COUNT if is_estimated else convert(initial_dist)

    def judge(counts: Any, pair: Any) -> Any:
        element, number = pair
        label = convert(converted(class_func)(*(element if type(element) is tuple else [element])))
        if is_estimated:
            counts += cast(
                ops.Equal(ops.Range(0, ops.Size(target), 1), cast(label, dtypes.int32)),
                dtypes.float64,
            )
        ratios = ops.DivNoNan(target, counts)
        chance = ops.GatherV2(ratios, label, 0) / ops.Max(ratios, 0)
        return counts, (cast(number, dtypes.float64) < chance * 2.0**32, label, element)

    pairs = dataset.zip(dataset, dataset.random(seed, rerandomize_each_iteration=seed is None))
    judged = pairs.scan(cast(counts, dtypes.float64), judge)
    return judged.filter(lambda keeps, *_: keeps).map(lambda _, *labelled: labelled)


def bucket_by_length(
    dataset: Any,
    length_func: Callable[..., Any],
    boundaries: Sequence[int],
    batch_sizes: Sequence[int],
    padded_shapes: Any,
    padding_values: Any,
    pads_to_boundary: bool,
    no_padding: bool,
    drop_remainder: Any,
) -> Any:
    if len(batch_sizes) != len(boundaries) + 1:
        raise ValueError(
            f"`bucket_batch_sizes` must hold one more item than `bucket_boundaries`, but they hold "
            f"{len(batch_sizes)} and {len(boundaries)}."
        )
    bounds, sizes = (convert(list(each), dtypes.int64) for each in (boundaries, batch_sizes))
    spec = dataset.element_spec

    def bucket_of(*parts: Any) -> Any:
        length = cast(convert(converted(length_func)(*parts)), dtypes.int64)
        return ops.Sum(cast(bounds <= length, dtypes.int64), 0)

    def batched(bucket: Any, window: Any) -> Any:
        if no_padding:
            return window.batch(sizes[bucket], drop_remainder)
        padded = padded_shapes
        if pads_to_boundary:
            complaint = "With `pad_to_bucket_boundary`, lengths must be below the last boundary."
            ops.Assert.many(bucket < len(boundaries), [convert(complaint)])
            given = elements.leaves_up_to(
                spec, elements.shapes_of(spec) if padded is None else padded
            )
            filled = (
                [bounds[bucket] - 1 if n in (None, -1) else n for n in each] for each in given
            )
            padded = nest.fill(spec, filled)
        return window.padded_batch(sizes[bucket], padded, padding_values, drop_remainder)

    return dataset.group_by_window(bucket_of, batched, window_size_func=lambda key: sizes[key])


def builtin(dataset: Any, name: str, *arguments: Any) -> Any:
    """A builtin of Python's in a graph. `dataset` is the first iterable among its arguments."""
    match name, arguments:
        case "len", []:
            count = dataset.cardinality()
            ops.Assert.many(count >= 0, [convert("The dataset's length is infinite or unknown.")])
            return count
        case "enumerate", _:
            return dataset.enumerate(*arguments)
        case "zip", _ if all(hasattr(each, "zip") for each in arguments):
            return dataset.zip((dataset, *arguments))
        case "map", [function]:
            return dataset.map(function)
        case "map", [function, *others]:
            return dataset.zip((dataset, *others)).map(function)
        case "filter", [function]:
            return dataset.filter(function)
        case "any", []:
            return dataset.reduce(False, ops.LogicalOr)
        case "all", []:
            return dataset.reduce(True, ops.LogicalAnd)
    return NotImplemented
