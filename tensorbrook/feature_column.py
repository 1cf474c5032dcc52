"""Feature columns, which say how raw features become the inputs of a model."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.feature_columns.base import (
        make_parse_example_spec as make_parse_example_spec,
    )
    from tensorbrook._src.compat.v1.feature_columns.categorical import (
        categorical_column_with_hash_bucket as categorical_column_with_hash_bucket,
        categorical_column_with_identity as categorical_column_with_identity,
        categorical_column_with_vocabulary_file as categorical_column_with_vocabulary_file,
        categorical_column_with_vocabulary_list as categorical_column_with_vocabulary_list,
        crossed_column as crossed_column,
        weighted_categorical_column as weighted_categorical_column,
    )
    from tensorbrook._src.compat.v1.feature_columns.dense import (
        bucketized_column as bucketized_column,
        embedding_column as embedding_column,
        indicator_column as indicator_column,
        numeric_column as numeric_column,
    )

__getattr__, __dir__ = lazy_exports(__name__)
