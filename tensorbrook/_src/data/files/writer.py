"""tf.data.experimental.TFRecordWriter."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.formats.records import tfrecord


class TFRecordWriter:
    """Writes a dataset of scalar strings to a TFRecord file."""

    def __init__(self, filename: Any, compression_type: Any = None) -> None:
        self._filename, self._compression = filename, compression_type

    def write(self, dataset: Any) -> None:
        if getattr(dataset, "element_spec", None) != TensorSpec((), dtypes.string):
            raise TypeError(f"`dataset` must be a dataset of scalar strings, not {dataset!r}.")
        given = self._filename, "" if self._compression is None else self._compression
        path, compression = (convert(value, dtypes.string).numpy() for value in given)
        with tfrecord.TFRecordWriter(path, compression.decode()) as writer:
            for record in dataset.as_numpy_iterator():
                writer.write(record)
