"""Summaries for TensorBoard."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.summary.graphs import (
        graph as graph,
        trace_export as trace_export,
        trace_off as trace_off,
        trace_on as trace_on,
    )
    from tensorbrook._src.summary.kinds import (
        audio as audio,
        histogram as histogram,
        image as image,
        scalar as scalar,
        text as text,
    )
    from tensorbrook._src.summary.recording import (
        should_record_summaries as should_record_summaries,
        write as write,
    )
    from tensorbrook._src.summary.writers import (
        SummaryWriter as SummaryWriter,
        create_file_writer as create_file_writer,
        create_noop_writer as create_noop_writer,
        flush as flush,
        record_if as record_if,
    )
    from tensorbrook.summary import experimental as experimental

__getattr__, __dir__ = lazy_exports(__name__)
