"""Summaries for TensorBoard."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.formats.protos.messages as _messages
    from tensorbrook._src.compat.v1.summary import (
        FileWriter as FileWriter,
        FileWriterCache as FileWriterCache,
        all_v2_summary_ops as all_v2_summary_ops,
        audio as audio,
        histogram as histogram,
        image as image,
        initialize as initialize,
        merge as merge,
        merge_all as merge_all,
        scalar as scalar,
        tensor_summary as tensor_summary,
        text as text,
    )

    Event = _messages.pb.Event
    SessionLog = _messages.pb.SessionLog
    Summary = _messages.pb.Summary
    SummaryDescription = _messages.pb.SummaryDescription
    TaggedRunMetadata = _messages.pb.TaggedRunMetadata

__getattr__, __dir__ = lazy_exports(__name__)
