"""Tensors whose rows differ in length."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.ragged.creation import (
        constant as constant,
        map_flat_values as map_flat_values,
        range as range,
        row_splits_to_segment_ids as row_splits_to_segment_ids,
        segment_ids_to_row_splits as segment_ids_to_row_splits,
    )
    from tensorbrook._src.library.ragged.crosses import cross as cross, cross_hashed as cross_hashed
    from tensorbrook._src.library.ragged.gathering import (
        boolean_mask as boolean_mask,
    )
    from tensorbrook._src.library.ragged.joining import (
        stack as stack,
        stack_dynamic_partitions as stack_dynamic_partitions,
    )

__getattr__, __dir__ = lazy_exports(__name__)
