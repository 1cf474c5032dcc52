"""Checkpoints, the messages of training examples, and aids to training loops."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.formats.protos.messages as _messages
    from tensorbrook._src.compat.v1.moving_averages import (
        ExponentialMovingAverage as ExponentialMovingAverage,
    )
    from tensorbrook._src.distribute.cluster.spec import ClusterSpec as ClusterSpec
    from tensorbrook._src.library.coordinator import Coordinator as Coordinator
    from tensorbrook._src.saving.checkpoints.checkpoint import Checkpoint as Checkpoint
    from tensorbrook._src.saving.checkpoints.manager import CheckpointManager as CheckpointManager
    from tensorbrook._src.saving.checkpoints.options import CheckpointOptions as CheckpointOptions
    from tensorbrook._src.saving.checkpoints.reading import (
        list_variables as list_variables,
        load_checkpoint as load_checkpoint,
        load_variable as load_variable,
    )
    from tensorbrook._src.saving.checkpoints.state_file import (
        get_checkpoint_state as get_checkpoint_state,
        latest_checkpoint as latest_checkpoint,
    )
    from tensorbrook._src.saving.checkpoints.views import (
        CheckpointView as CheckpointView,
        TrackableView as TrackableView,
    )
    from tensorbrook._src.saving.checkpoints.watching import (
        checkpoints_iterator as checkpoints_iterator,
    )
    from tensorbrook.train import experimental as experimental

    BytesList = _messages.pb.BytesList
    ClusterDef = _messages.pb.ClusterDef
    Example = _messages.pb.Example
    Feature = _messages.pb.Feature
    FeatureList = _messages.pb.FeatureList
    FeatureLists = _messages.pb.FeatureLists
    Features = _messages.pb.Features
    FloatList = _messages.pb.FloatList
    Int64List = _messages.pb.Int64List
    JobDef = _messages.pb.JobDef
    SequenceExample = _messages.pb.SequenceExample
    ServerDef = _messages.pb.ServerDef

__getattr__, __dir__ = lazy_exports(__name__)
