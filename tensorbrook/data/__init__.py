"""Input pipelines."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.data.dataset import Dataset as Dataset
    from tensorbrook._src.data.files.records import (
        FixedLengthRecordDataset as FixedLengthRecordDataset,
        TextLineDataset as TextLineDataset,
        TFRecordDataset as TFRecordDataset,
    )
    from tensorbrook._src.data.iterators import (
        Iterator as Iterator,
        IteratorSpec as IteratorSpec,
        NumpyIterator as NumpyIterator,
    )
    from tensorbrook._src.data.options import (
        Options as Options,
        ThreadingOptions as ThreadingOptions,
    )
    from tensorbrook._src.data.plans import (
        AUTOTUNE as AUTOTUNE,
        INFINITE_CARDINALITY as INFINITE_CARDINALITY,
        UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY,
    )
    from tensorbrook._src.data.specs import DatasetSpec as DatasetSpec
    from tensorbrook.data import experimental as experimental

__getattr__, __dir__ = lazy_exports(__name__)
