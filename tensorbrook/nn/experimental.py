"""Dropout that takes its randomness from the caller."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.nn.dropout import (
        general_dropout as general_dropout,
        stateless_dropout as stateless_dropout,
    )

__getattr__, __dir__ = lazy_exports(__name__)
