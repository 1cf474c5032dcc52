"""The plain records that strategies take and hand out."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any, NamedTuple


class ReduceOp(enum.Enum):
    """How the values of several replicas become one."""

    SUM = "SUM"
    MEAN = "MEAN"


def as_reduce_op(reduce_op: ReduceOp | str) -> ReduceOp:
    return ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)


class CommunicationImplementation(enum.Enum):
    """The algorithms that TensorFlow chooses among. Here the workers' transport decides."""

    AUTO = "AUTO"
    RING = "RING"
    NCCL = "NCCL"


CollectiveCommunication = CommunicationImplementation


@dataclasses.dataclass(frozen=True)
class CommunicationOptions:
    """How workers reduce: in packs of what size, and how long they wait for one another."""

    bytes_per_pack: int = 0
    timeout_seconds: float | None = None
    implementation: CommunicationImplementation = CommunicationImplementation.AUTO

    def __post_init__(self) -> None:
        if self.bytes_per_pack < 0:
            raise ValueError(f"`bytes_per_pack` must not be negative: {self.bytes_per_pack}.")
        if self.timeout_seconds is not None and self.timeout_seconds < 0:
            raise ValueError(f"`timeout_seconds` must not be negative: {self.timeout_seconds}.")
        if not isinstance(self.implementation, CommunicationImplementation):
            raise ValueError(
                "`implementation` must be a tf.distribute.experimental."
                f"CommunicationImplementation, not {self.implementation!r}."
            )

    def merge(self, options: CommunicationOptions | None) -> CommunicationOptions:
        """A copy of these options, in which those that `options` sets prevail."""
        if options is None:
            return self
        is_chosen = options.implementation is not CommunicationImplementation.AUTO
        return CommunicationOptions(
            options.bytes_per_pack or self.bytes_per_pack,
            self.timeout_seconds if options.timeout_seconds is None else options.timeout_seconds,
            options.implementation if is_chosen else self.implementation,
        )


class CollectiveHints(CommunicationOptions):
    """An older spelling of `CommunicationOptions`."""

    def __init__(self, bytes_per_pack: int = 0, timeout_seconds: float | None = None) -> None:
        super().__init__(bytes_per_pack, timeout_seconds)


class InputReplicationMode(enum.Enum):
    """Whether an input function is called once for each worker or for each replica."""

    PER_WORKER = "PER_WORKER"
    PER_REPLICA = "PER_REPLICA"


class RunOptions(NamedTuple):
    """Hints for `Strategy.run` on accelerators that need fixed shapes."""

    experimental_enable_dynamic_batch_size: bool = True
    experimental_bucketizing_dynamic_shape: bool = False
    experimental_xla_options: Any = None


class InputOptions(NamedTuple):
    """Where and how far ahead a distributed dataset prepares its elements."""

    experimental_fetch_to_device: bool = True
    experimental_replication_mode: InputReplicationMode = InputReplicationMode.PER_WORKER
    experimental_place_dataset_on_device: bool = False
    experimental_per_replica_buffer_size: int = 1


@dataclasses.dataclass(frozen=True)
class ValueContext:
    """Tells a function that makes a replica's value which replica that is."""

    replica_id_in_sync_group: int = 0
    num_replicas_in_sync: int = 1


@dataclasses.dataclass(frozen=True)
class InputContext:
    """Tells a function that makes a dataset which share of the input it is to read."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """Each replica's equal share of a batch."""
        share, remainder = divmod(global_batch_size, self.num_replicas_in_sync)
        if remainder:
            raise ValueError(
                f"A batch of {global_batch_size} cannot be divided evenly among "
                f"{self.num_replicas_in_sync} replicas."
            )
        return share
