"""The few private modules of TensorFlow that Keras and ordinary programs import."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType

_V1 = "tensorbrook.compat.v1"
_KERAS = "tensorbrook._src.compat.keras"
_SAVED_MODEL_PARTS = (
    "builder constants loader signature_constants signature_def_utils tag_constants utils"
)
# By name under `tensorflow.python`: the module that has the same functions.
_STAND_INS = {
    "data.experimental.ops.distribute": f"{_KERAS}.batch_size",
    "data.ops.dataset_ops": "tensorbrook._src.data.dataset",
    "distribute.input_lib": "tensorbrook._src.distribute.values",
    "distribute.values": "tensorbrook._src.distribute.values",
    "distribute.parallel_device.parallel_device": "tensorbrook._src.devices.parallel",
    "eager.context": f"{_KERAS}.eager_context",
    "eager.executor": "tensorbrook._src.devices.executor",
    "framework.config": f"{_KERAS}.determinism",
    "framework.convert_to_constants": "tensorbrook._src.compat.v1.convert_to_constants",
    "framework.dtypes": "tensorbrook.dtypes",
    "framework.graph_util": f"{_V1}.graph_util",
    "framework.sparse_tensor": "tensorbrook._src.core.sparse_tensor",
    "framework.tensor": "tensorbrook._src.core.tensor",
    "framework.tensor_util": f"{_KERAS}.tensor_util",
    "framework.type_spec_registry": f"{_KERAS}.spec_names",
    "lib.io.tf_record": f"{_V1}.python_io",
    "ops.linalg.sparse.sparse_csr_matrix_ops": "tensorbrook._src.compat.csr_matrices",
    "ops.math_ops": "tensorbrook.math",
    "ops.numpy_ops.np_config": "tensorbrook._src.compat.numpy_config",
    "ops.ragged.ragged_tensor": "tensorbrook._src.library.ragged.tensor",
    "platform.gfile": f"{_V1}.gfile",
    "platform.tf_logging": f"{_V1}.logging",
    "trackable.data_structures": "tensorbrook._src.state.trackable",
    "training.moving_averages": "tensorbrook._src.compat.v1.moving_averages",
    "util.nest": "tensorbrook.nest",
    **{f"saved_model.{part}": f"{_V1}.saved_model.{part}" for part in _SAVED_MODEL_PARTS.split()},
}


@functools.cache
def private_module(name: str) -> ModuleType:
    """The module, or the package of such modules, that has this full name."""
    known = {f"tensorflow.python.{path}": ours for path, ours in _STAND_INS.items()}
    known["tensorflow.compiler.tf2xla.python.xla"] = f"{_KERAS}.xla"
    if name in known:
        return importlib.import_module(known[name])
    if not any(path.startswith(f"{name}.") for path in known):
        message = f"{name} is private to TensorFlow, and tensorbrook does not implement it."
        raise ModuleNotFoundError(message, name=name)
    package = ModuleType(name)
    package.__file__, package.__path__ = __file__, []
    return package
