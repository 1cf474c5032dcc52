"""The threads that keep a graph's queues filled."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.queue_runners import (
        QueueRunner as QueueRunner,
        add_queue_runner as add_queue_runner,
        start_queue_runners as start_queue_runners,
    )

__getattr__, __dir__ = lazy_exports(__name__)
