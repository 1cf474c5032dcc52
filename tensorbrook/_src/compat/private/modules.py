"""The modules outside TensorFlow's public API that published packages import.

Most of their functions are also public, with the signatures of `tf.compat.v1`. So each module is a
view of a few sources, which are searched in turn.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tensorbrook._src.missing import private_message, refuse

_TF = "tensorbrook"
_V1 = "tensorbrook.compat.v1"
_SRC = "tensorbrook._src"
_HERE = "tensorbrook._src.compat.private"
_SAVED_MODEL_PARTS = (
    "builder constants loader signature_constants signature_def_utils tag_constants utils"
)
# Names of modules under `tensorflow.python`, and their sources.
_UNDER_PYTHON = {
    "client.device_lib pywrap_tfe": [f"{_HERE}.device_list"],
    "client.session": [_V1],
    "checkpoint.checkpoint checkpoint.checkpoint_management": [f"{_TF}.train", f"{_V1}.train"],
    "data.experimental.ops.distribute": [f"{_HERE}.batch_size"],
    "data.ops.dataset_ops data.ops.readers": [f"{_SRC}.data.dataset", f"{_TF}.data"],
    "data.ops.iterator_ops": [f"{_SRC}.data.iterators", f"{_TF}.data"],
    "data.util.structure": [_TF],
    "distribute.distribute_lib distribute.distribution_strategy_context": [f"{_TF}.distribute"],
    "distribute.distribute_utils distribute.input_ops": [f"{_HERE}.distribution"],
    "distribute.input_lib distribute.values": [f"{_SRC}.distribute.values"],
    "distribute.parallel_device.parallel_device": [f"{_SRC}.devices.parallel"],
    "eager.backprop eager.def_function": [f"{_HERE}.functions", _TF],
    "eager.context": [f"{_HERE}.eager_context"],
    "eager.monitoring": [f"{_HERE}.monitoring"],
    "eager.executor": [f"{_SRC}.devices.executor"],
    "framework.composite_tensor framework.type_spec": [f"{_HERE}.framework", _TF],
    "framework.config": [f"{_HERE}.determinism", f"{_TF}.config", f"{_TF}.config.experimental"],
    "framework.constant_op": [_TF],
    "framework.convert_to_constants": [f"{_SRC}.compat.v1.convert_to_constants"],
    "framework.dtypes": [f"{_TF}.dtypes"],
    "framework.errors framework.errors_impl": [f"{_TF}.errors"],
    "framework.graph_io": [f"{_TF}.io"],
    "framework.graph_util framework.graph_util_impl": [f"{_V1}.graph_util"],
    "framework.importer framework.indexed_slices framework.random_seed": [_V1],
    "framework.ops framework.smart_cond framework.tensor_shape": [f"{_HERE}.framework", _V1],
    "framework.sparse_tensor": [f"{_SRC}.core.sparse_tensor", _V1],
    "framework.tensor framework.tensor_spec": [f"{_HERE}.framework", _TF],
    "framework.tensor_util": [f"{_HERE}.tensor_util"],
    "framework.test_util": [f"{_HERE}.testing"],
    "framework.type_spec_registry": [f"{_HERE}.spec_names"],
    "keras": [],  # See `_old_keras`.
    "lib.io.tf_record": [f"{_V1}.python_io"],
    "module.module": [_TF],
    "ops.array_ops ops.array_ops_stack ops.sort_ops": [f"{_HERE}.arrays", _V1],
    "ops.check_ops ops.clip_ops ops.custom_gradient ops.gradients ops.gradients_impl": [_V1],
    "ops.cond ops.control_flow_assert ops.control_flow_case ops.while_loop ops.map_fn": [_V1],
    "ops.control_flow_ops ops.control_flow_util": [f"{_HERE}.control_flow", _V1],
    "ops.embedding_ops ops.nn ops.nn_impl ops.nn_ops": [f"{_V1}.nn"],
    "ops.functional_ops ops.logging_ops ops.script_ops ops.state_ops ops.tensor_array_ops": [_V1],
    "ops.image_ops ops.image_ops_impl": [f"{_V1}.image"],
    "ops.init_ops": [f"{_SRC}.compat.v1.initializers", _V1],
    "ops.sparse_ops ops.string_ops": [_V1],
    "ops.random_ops": [f"{_HERE}.arrays", _V1],
    "ops.linalg_ops ops.linalg.linalg ops.linalg.linalg_impl": [_V1, f"{_V1}.linalg"],
    "ops.linalg.linear_operator": [f"{_HERE}.linear_operators", f"{_TF}.linalg"],
    "ops.linalg.sparse.sparse_csr_matrix_ops": [f"{_HERE}.csr_matrices"],
    "ops.lookup_ops": [f"{_SRC}.library.lookup.tables", f"{_TF}.lookup"],
    "ops.math_ops ops.special_math_ops": [f"{_TF}.math", _V1],
    "ops.numpy_ops.np_config": [f"{_HERE}.numpy_config"],
    "ops.parallel_for.control_flow_ops": [f"{_HERE}.control_flow", _TF],
    "ops.ragged.ragged_map_ops ops.ragged.ragged_util": [f"{_HERE}.arrays", _TF],
    "ops.ragged.ragged_tensor": [f"{_SRC}.library.ragged.tensor"],
    "ops.resource_variable_ops ops.variable_scope ops.variables": [f"{_HERE}.variables", _V1],
    "platform.gfile": [f"{_V1}.gfile"],
    "platform.tf_logging": [f"{_V1}.logging"],
    "saved_model.load saved_model.load_context saved_model.nested_structure_coder "
    "saved_model.save": [f"{_HERE}.saved_models", f"{_TF}.saved_model"],
    "saved_model.model_utils.mode_keys": [f"{_HERE}.mode_keys"],
    "tf2": [f"{_HERE}.version_two"],
    "training.moving_averages": [f"{_SRC}.compat.v1.moving_averages"],
    "training.optimizer training.saver training.training training.training_util": [f"{_V1}.train"],
    "util.all_util": [f"{_HERE}.hiding"],
    "util.compat": [f"{_TF}.compat"],
    "util.deprecation": [f"{_HERE}.deprecation"],
    "util.dispatch": [f"{_HERE}.dispatch"],
    "util.nest": [f"{_HERE}.nests", f"{_TF}.nest"],
    "util.object_identity": [f"{_SRC}.core.tensor"],
    "util.tf_contextlib": ["contextlib"],
    "util.tf_decorator util.tf_inspect": [f"{_HERE}.decorators", "inspect"],
    "util.tf_export": [f"{_HERE}.symbols"],
    "util.variable_utils": [f"{_HERE}.variables"],
    **{f"saved_model.{part}": [f"{_V1}.saved_model.{part}"] for part in _SAVED_MODEL_PARTS.split()},
    # Those under `training` are their names up to TensorFlow 2.9.
    "trackable.autotrackable trackable.base trackable.data_structures trackable.resource "
    "training.tracking.base training.tracking.data_structures training.tracking.tracking": [
        f"{_HERE}.tracking",
        f"{_SRC}.state.trackable",
    ],
}
_SOURCES = {
    "tensorflow.compiler.tf2xla.python.xla": [f"{_HERE}.xla"],
    "tensorflow.estimator": [f"{_HERE}.estimator"],
    "tensorflow.tools.docs.doc_controls": [f"{_HERE}.doc_controls"],
    **{
        f"tensorflow.python.{name}": sources
        for names, sources in _UNDER_PYTHON.items()
        for name in names.split()
    },
}
_GENERATED = "tensorflow.python.ops.gen_"
_OLD_KERAS = "tensorflow.python.keras"


def _sources(name: str) -> list[str] | None:
    """None if there is no such module, and no sources for a package."""
    if name.startswith(_GENERATED) and name.endswith("_ops"):
        return [f"{_HERE}.generated_ops"]
    is_package = any(known.startswith(f"{name}.") for known in _SOURCES)
    return _SOURCES.get(name, [] if is_package else None)


def _finder(module_name: str, sources: list[str]) -> Callable[[str], Any]:
    def find(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        for source in map(importlib.import_module, sources):
            if hasattr(source, name):
                return getattr(source, name)
        path = f"{module_name}.{name}"
        if _sources(path) is not None:
            return importlib.import_module(path)
        return refuse(path, private_message(path), sys._getframe(1))

    return find


def _old_keras(name: str) -> ModuleType:
    """TensorFlow keeps an early copy of Keras 2, whose modules are laid out as tf-keras's are."""
    if importlib.util.find_spec("tf_keras") is None:
        advice = "It is a copy of Keras 2, for which `pip install --no-deps tf-keras` can serve."
        raise ModuleNotFoundError(f"{private_message(name)} {advice}", name=name)
    try:
        return importlib.import_module("tf_keras.src" + name.removeprefix(_OLD_KERAS))
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("tf_keras."):
            raise
        raise ModuleNotFoundError(private_message(name), name=name) from None


@functools.cache
def private_module(name: str) -> ModuleType:
    """The module, or the package of such modules, that has this full name."""
    if f"{name}.".startswith(f"{_OLD_KERAS}."):
        return _old_keras(name)
    sources = _sources(name)
    if sources is None:
        raise ModuleNotFoundError(private_message(name), name=name)
    module = ModuleType(name)
    vars(module).update(__file__=__file__, __path__=[], __getattr__=_finder(name, sources))
    return module
