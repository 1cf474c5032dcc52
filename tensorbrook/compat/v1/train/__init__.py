"""tf.train as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.train import *

    # isort: split
    import tensorbrook as v2
    import tensorbrook._src.formats.checkpoints.reader as _reader
    import tensorbrook._src.formats.protos.messages as _messages
    from tensorbrook._src.compat.v1.batching import (
        batch as batch,
        batch_join as batch_join,
        maybe_batch as maybe_batch,
        maybe_batch_join as maybe_batch_join,
        maybe_shuffle_batch as maybe_shuffle_batch,
        maybe_shuffle_batch_join as maybe_shuffle_batch_join,
        shuffle_batch as shuffle_batch,
        shuffle_batch_join as shuffle_batch_join,
    )
    from tensorbrook._src.compat.v1.decay import (
        cosine_decay as cosine_decay,
        cosine_decay_restarts as cosine_decay_restarts,
        exponential_decay as exponential_decay,
        inverse_time_decay as inverse_time_decay,
        linear_cosine_decay as linear_cosine_decay,
        natural_exp_decay as natural_exp_decay,
        noisy_linear_cosine_decay as noisy_linear_cosine_decay,
        piecewise_constant as piecewise_constant,
        polynomial_decay as polynomial_decay,
    )
    from tensorbrook._src.compat.v1.global_step import (
        assert_global_step as assert_global_step,
        create_global_step as create_global_step,
        get_global_step as get_global_step,
        get_or_create_global_step as get_or_create_global_step,
        global_step as global_step,
    )
    from tensorbrook._src.compat.v1.hooks import (
        CheckpointSaverHook as CheckpointSaverHook,
        CheckpointSaverListener as CheckpointSaverListener,
        FeedFnHook as FeedFnHook,
        FinalOpsHook as FinalOpsHook,
        LoggingTensorHook as LoggingTensorHook,
        NanLossDuringTrainingError as NanLossDuringTrainingError,
        NanTensorHook as NanTensorHook,
        SecondOrStepTimer as SecondOrStepTimer,
        SessionRunArgs as SessionRunArgs,
        SessionRunContext as SessionRunContext,
        SessionRunHook as SessionRunHook,
        SessionRunValues as SessionRunValues,
        StepCounterHook as StepCounterHook,
        StopAtStepHook as StopAtStepHook,
        SummarySaverHook as SummarySaverHook,
    )
    from tensorbrook._src.compat.v1.looper import LooperThread as LooperThread
    from tensorbrook._src.compat.v1.meta_graph import (
        import_meta_graph as import_meta_graph,
    )
    from tensorbrook._src.compat.v1.meta_graph_export import export_meta_graph as export_meta_graph
    from tensorbrook._src.compat.v1.monitored_session import (
        ChiefSessionCreator as ChiefSessionCreator,
        MonitoredSession as MonitoredSession,
        MonitoredTrainingSession as MonitoredTrainingSession,
        Scaffold as Scaffold,
        SessionCreator as SessionCreator,
        SingularMonitoredSession as SingularMonitoredSession,
    )
    from tensorbrook._src.compat.v1.moving_averages import (
        ExponentialMovingAverage as ExponentialMovingAverage,
    )
    from tensorbrook._src.compat.v1.object_checkpoint import Checkpoint as Checkpoint
    from tensorbrook._src.compat.v1.optimizer import Optimizer as Optimizer
    from tensorbrook._src.compat.v1.optimizers import (
        AdadeltaOptimizer as AdadeltaOptimizer,
        AdagradDAOptimizer as AdagradDAOptimizer,
        AdagradOptimizer as AdagradOptimizer,
        AdamOptimizer as AdamOptimizer,
        FtrlOptimizer as FtrlOptimizer,
        GradientDescentOptimizer as GradientDescentOptimizer,
        MomentumOptimizer as MomentumOptimizer,
        ProximalAdagradOptimizer as ProximalAdagradOptimizer,
        ProximalGradientDescentOptimizer as ProximalGradientDescentOptimizer,
        RMSPropOptimizer as RMSPropOptimizer,
    )
    from tensorbrook._src.compat.v1.producers import (
        input_producer as input_producer,
        limit_epochs as limit_epochs,
        range_input_producer as range_input_producer,
        slice_input_producer as slice_input_producer,
        string_input_producer as string_input_producer,
    )
    from tensorbrook._src.compat.v1.queue_runners import (
        QueueRunner as QueueRunner,
        add_queue_runner as add_queue_runner,
        start_queue_runners as start_queue_runners,
    )
    from tensorbrook._src.compat.v1.saver import (
        Saver as Saver,
        get_checkpoint_mtimes as get_checkpoint_mtimes,
        remove_checkpoint as remove_checkpoint,
    )
    from tensorbrook._src.compat.v1.session_manager import SessionManager as SessionManager
    from tensorbrook._src.compat.v1.supervisor import Supervisor as Supervisor
    from tensorbrook._src.compat.v1.warm_start import (
        init_from_checkpoint as init_from_checkpoint,
        warm_start as warm_start,
    )
    from tensorbrook._src.formats.checkpoints.reader import checkpoint_exists as checkpoint_exists
    from tensorbrook._src.formats.events import summary_iterator as summary_iterator
    from tensorbrook._src.saving.checkpoints.state_file import (
        generate_checkpoint_state_proto as generate_checkpoint_state_proto,
        update_checkpoint_state as update_checkpoint_state,
    )
    from tensorbrook.compat.v1.train import queue_runner as queue_runner

    NewCheckpointReader = _reader.open_checkpoint
    SaverDef = _messages.pb.SaverDef
    match_filenames_once = v2.io.match_filenames_once
    piecewise_constant_decay = piecewise_constant
    write_graph = v2.io.write_graph
    del CheckpointView, TrackableView

__getattr__, __dir__ = lazy_exports(__name__)
