"""Ready-made pipelines from files to batches of features."""

from __future__ import annotations

import collections
import os
from collections.abc import Callable
from typing import Any

from tensorbrook._src.data.dataset import DatasetV2
from tensorbrook._src.data.files.csv_columns import CsvFiles, column_indices
from tensorbrook._src.data.files.csv_rows import CsvDataset
from tensorbrook._src.data.files.records import TFRecordDataset, across_files
from tensorbrook._src.data.plans import AUTOTUNE
from tensorbrook._src.formats import gfile
from tensorbrook._src.library.io.examples import parse_example


def _batches(
    rows: Any, size: int, epochs: int | None, shuffling: tuple[Any, ...] | None, drops_last: bool
) -> Any:
    rows = rows.shuffle(*shuffling) if shuffling else rows
    rows = rows if epochs == 1 else rows.repeat(epochs)
    # Without an end all batches are full, which their static shape should say.
    return rows.batch(size, drop_remainder=drops_last or epochs is None)


def _labelled(
    batches: Any, features_of: Callable[..., Any], label: str | None, buffer_size: Any
) -> Any:
    def split(*batch: Any) -> Any:
        features = features_of(*batch)
        return features if label is None else (features, features.pop(label))

    return batches.map(split).prefetch(AUTOTUNE if buffer_size is None else buffer_size)


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Any = None,
    column_defaults: Any = None,
    label_name: str | None = None,
    select_columns: Any = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Any:
    """Batches of CSV rows as dicts of columns, each paired with its labels if those are named."""
    if not (paths := gfile.glob(file_pattern)):
        raise ValueError(f"No files match `file_pattern` {file_pattern}.")
    files = CsvFiles(paths, compression_type or "", field_delim.encode(), use_quote_delim, header)
    all_names = files.column_names(column_names, encoding)
    selected = None if select_columns is None else column_indices(select_columns, all_names)
    columns = range(len(all_names)) if selected is None else selected
    names = [all_names[column] for column in columns]
    if label_name is not None and label_name not in names:
        raise ValueError(f"`label_name` is {label_name!r}, but the columns are {names}.")
    if column_defaults is None:
        absent = na_value.encode()
        column_defaults = files.defaults(all_names, columns, absent, num_rows_for_inference)
    elif len(column_defaults) != len(names):
        raise ValueError(f"There are {len(column_defaults)} defaults for the columns {names}.")

    def read(path: Any) -> Any:
        options = header, field_delim, use_quote_delim, na_value, selected
        rows = CsvDataset(path, column_defaults, compression_type, None, *options)
        return rows.ignore_errors() if ignore_errors else rows

    sources = DatasetV2.from_tensor_slices([os.fsencode(path) for path in paths])
    sources = sources.shuffle(len(paths), shuffle_seed) if shuffle else sources
    shuffling = (shuffle_buffer_size, shuffle_seed) if shuffle else None
    rows = across_files(sources, read, num_parallel_reads)
    return _labelled(
        _batches(rows, batch_size, num_epochs, shuffling, drops_last=False),
        lambda *batch: collections.OrderedDict(zip(names, batch, strict=True)),
        label_name,
        prefetch_buffer_size,
    )


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: int,
    features: Any,
    reader: Any = None,
    label_key: str | None = None,
    reader_args: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Any:
    """Batches of parsed Example records, each paired with its labels if those are named."""
    if label_key is not None and label_key not in features:
        raise ValueError(f"`label_key` is {label_key!r}, but the features are {list(features)}.")
    sources = DatasetV2.list_files(file_pattern, shuffle, shuffle_seed)
    kind, arguments = reader or TFRecordDataset, reader_args or ()
    records = across_files(sources, lambda path: kind(path, *arguments), reader_num_threads)
    if isinstance(records.element_spec, tuple):
        records = records.map(lambda key, record: record)
    shuffling = (shuffle_buffer_size, shuffle_seed) if shuffle else None
    batches = _batches(records, batch_size, num_epochs, shuffling, drop_final_batch)
    parsed = batches.apply(parse_example_dataset(features, parser_num_threads or 1))
    return _labelled(parsed, dict, label_key, prefetch_buffer_size)


def parse_example_dataset(
    features: Any, num_parallel_calls: int = 1, deterministic: bool | None = None
) -> Callable[[Any], Any]:
    """A transformation from batches of serialized Example records to their features."""
    if features is None:
        raise ValueError("`features` is required.")
    return lambda batches: batches.map(
        lambda records: parse_example(records, features), num_parallel_calls, deterministic
    )
