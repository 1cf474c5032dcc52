"""Older and less settled parts of tf.data."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.data.files.csv_rows import CsvDataset as CsvDataset
    from tensorbrook._src.data.files.pipelines import (
        TFRecordWriter as TFRecordWriter,
        make_batched_features_dataset as make_batched_features_dataset,
        make_csv_dataset as make_csv_dataset,
        parse_example_dataset as parse_example_dataset,
    )
    from tensorbrook._src.data.functions import enable_debug_mode as enable_debug_mode
    from tensorbrook._src.data.options import (
        AutoShardPolicy as AutoShardPolicy,
        AutotuneAlgorithm as AutotuneAlgorithm,
        AutotuneOptions as AutotuneOptions,
        DistributeOptions as DistributeOptions,
        ExternalStatePolicy as ExternalStatePolicy,
        OptimizationOptions as OptimizationOptions,
        ServiceOptions as ServiceOptions,
        ThreadingOptions as ThreadingOptions,
    )
    from tensorbrook._src.data.plans import (
        AUTOTUNE as AUTOTUNE,
        INFINITE_CARDINALITY as INFINITE_CARDINALITY,
        UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY,
    )
    from tensorbrook._src.library.flow.optional import Optional as Optional

__getattr__, __dir__ = lazy_exports(__name__)
