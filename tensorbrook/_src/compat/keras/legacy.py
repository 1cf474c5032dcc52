"""The hooks in `tf.__internal__` by which Keras 2 tells TensorFlow of itself."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from tensorbrook._src.compat.absent import absent_class
from tensorbrook._src.compat.private import saved_models
from tensorbrook._src.compat.private.arrays import broadcast_weights
from tensorbrook._src.compat.private.variables import is_resource_variable
from tensorbrook._src.compat.v1.feature_columns import base as columns, keras_support
from tensorbrook._src.compat.v1.moving_averages import assign_moving_average
from tensorbrook._src.saving.checkpoints.state_file import record_checkpoints
from tensorbrook._src.state.name_scope import get_current_name_scope

get_name_scope = get_current_name_scope


def notify(*args: Any, **kwargs: Any) -> None:
    """Only Estimators and graph rewrites listen, and there are none."""


def _update_checkpoint_state(save_dir: str, model_checkpoint_path: str, **layout: Any) -> None:
    record_checkpoints(save_dir, model_checkpoint_path)


register_call_context_function = register_clear_session_function = notify
register_get_session_function = register_load_model_function = notify
mixed_precision = SimpleNamespace(register_loss_scale_wrapper=notify)
ops = SimpleNamespace(
    broadcast_weights=broadcast_weights, is_resource_variable=is_resource_variable
)
saved_model = SimpleNamespace(
    decode_proto=saved_models.decode_proto,
    load_partial=saved_models.load_partial,
    parse_saved_model=saved_models.parse_saved_model,
    # Optimizers register to be revived. Here they are loaded as objects that hold their variables.
    load=SimpleNamespace(
        VersionedTypeRegistration=SimpleNamespace,
        register_revived_type=notify,
        registered_identifiers=tuple,
    ),
)
train = SimpleNamespace(
    assign_moving_average=assign_moving_average,
    is_mixed_precision_graph_rewrite_enabled=lambda: False,
    set_using_mixed_precision_policy=notify,
    update_checkpoint_state=_update_checkpoint_state,
)
feature_column = SimpleNamespace(
    DenseColumn=columns.DenseColumn,
    FeatureColumn=columns.FeatureColumn,
    FeatureTransformationCache=columns.Features,
    SequenceDenseColumn=absent_class("A sequence column", "Use Keras's preprocessing layers."),
    StateManager=keras_support.StateManager,
    deserialize_feature_column=keras_support.deserialize_feature_column,
    serialize_feature_column=keras_support.serialize_feature_column,
)
