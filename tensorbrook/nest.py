"""Nested structures of lists, tuples and mappings."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.nest import (
        assert_same_structure as assert_same_structure,
        flatten as flatten,
        is_nested as is_nested,
        map_structure as map_structure,
        pack_sequence_as as pack_sequence_as,
    )

__getattr__, __dir__ = lazy_exports(__name__)
