"""tf.io as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.io import *

    # isort: split
    from tensorbrook._src.compat.v1.parsing import (
        decode_csv as decode_csv,
        decode_raw as decode_raw,
        parse_example as parse_example,
        parse_single_example as parse_single_example,
        serialize_many_sparse as serialize_many_sparse,
        serialize_sparse as serialize_sparse,
    )
    from tensorbrook._src.formats.records.tfrecord import (
        TFRecordCompressionType as TFRecordCompressionType,
        tf_record_iterator as tf_record_iterator,
    )
    from tensorbrook._src.library.queues import (
        PaddingFIFOQueue as PaddingFIFOQueue,
        PriorityQueue as PriorityQueue,
        QueueBase as QueueBase,
        RandomShuffleQueue as RandomShuffleQueue,
    )


__getattr__, __dir__ = lazy_exports(__name__)
