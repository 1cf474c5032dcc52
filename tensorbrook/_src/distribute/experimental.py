"""tf.distribute.experimental.MultiWorkerMirroredStrategy."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.distribute import multi_worker
from tensorbrook._src.distribute.options import CommunicationImplementation, CommunicationOptions


class MultiWorkerMirroredStrategy(multi_worker.MultiWorkerMirroredStrategy):
    """The same strategy, with the arguments that it first had."""

    def __init__(
        self, communication: Any = CommunicationImplementation.AUTO, cluster_resolver: Any = None
    ) -> None:
        super().__init__(cluster_resolver, CommunicationOptions(implementation=communication))
