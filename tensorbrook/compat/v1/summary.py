"""Summaries for TensorBoard."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.formats.protos.messages as _messages
    from tensorbrook._src.compat.v1.summary import (
        FileWriter as FileWriter,
        histogram as histogram,
        merge as merge,
        merge_all as merge_all,
        scalar as scalar,
    )

    Event = _messages.pb.Event
    Summary = _messages.pb.Summary

__getattr__, __dir__ = lazy_exports(__name__)
