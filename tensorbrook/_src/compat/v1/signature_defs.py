"""The SignatureDefs and TensorInfos of TensorFlow 1's SavedModels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorbrook._src.compat.v1.graph_building import scoped_name
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.tensors import make_tensor_proto
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.saving.graphs.wrapped import tensor_from_info
from tensorbrook._src.saving.models import constants, meta_graphs

_STRING, _FLOAT = dtypes.string.code, dtypes.float32.code


def build_tensor_info(tensor: Any) -> Any:
    """The TensorInfo that names a tensor, a sparse tensor or a variable of a graph."""
    if isinstance(tensor, EagerTensor):
        raise RuntimeError("An eager tensor has no name for a TensorInfo to give.")
    if hasattr(tensor, "_as_graph_element"):
        tensor = tensor._as_graph_element()
    return meta_graphs.tensor_info(tensor)


def _move_into(info: Any, scope: str | None) -> None:
    if info.HasField("name"):
        info.name = scoped_name(info.name, scope)
    for field, name in info.coo_sparse.ListFields():
        setattr(info.coo_sparse, field.name, scoped_name(name, scope))
    for component in info.composite_tensor.components:
        _move_into(component, scope)


def get_tensor_from_tensor_info(
    tensor_info: Any, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    """The tensor that a TensorInfo names."""
    info = pb.TensorInfo.FromString(tensor_info.SerializeToString())
    _move_into(info, import_scope)
    return tensor_from_info(info, graph or default_graph())


def build_signature_def(
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | None = None,
    method_name: str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Any:
    """A SignatureDef, from TensorInfos by name."""

    def adopted(infos: Mapping[str, Any] | None) -> dict[str, Any]:
        return {key: parsing.adopt(pb.TensorInfo, info) for key, info in (infos or {}).items()}

    values = {key: make_tensor_proto(convert(value)) for key, value in (defaults or {}).items()}
    return pb.SignatureDef(
        inputs=adopted(inputs), outputs=adopted(outputs), method_name=method_name, defaults=values
    )


def _signature(method: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    infos = (
        {key: build_tensor_info(value) for key, value in side.items() if value is not None}
        for side in (inputs, outputs)
    )
    signature = build_signature_def(next(infos), next(infos), method)
    if not is_valid_signature(signature):
        raise ValueError(f"These are not the inputs and outputs of {method}: {inputs}, {outputs}.")
    return signature


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    """A signature from any tensors to any others."""
    return _signature(constants.PREDICT_METHOD_NAME, inputs or {}, outputs or {})


def regression_signature_def(examples: Tensor, predictions: Tensor) -> Any:
    """A signature from serialized Examples to float32 values."""
    inputs, outputs = {constants.REGRESS_INPUTS: examples}, {constants.REGRESS_OUTPUTS: predictions}
    return _signature(constants.REGRESS_METHOD_NAME, inputs, outputs)


def classification_signature_def(examples: Tensor, classes: Any, scores: Any) -> Any:
    """A signature from serialized Examples to the names of classes, their scores, or both."""
    outputs = {constants.CLASSIFY_OUTPUT_CLASSES: classes, constants.CLASSIFY_OUTPUT_SCORES: scores}
    return _signature(
        constants.CLASSIFY_METHOD_NAME, {constants.CLASSIFY_INPUTS: examples}, outputs
    )


def is_valid_signature(signature_def: Any) -> bool:
    """Whether TensorFlow Serving can serve it."""
    if signature_def is None:
        return False
    inputs, outputs = (
        {key: info.dtype for key, info in side.items()}
        for side in (signature_def.inputs, signature_def.outputs)
    )
    takes_examples = inputs == {constants.CLASSIFY_INPUTS: _STRING}
    results = {constants.CLASSIFY_OUTPUT_CLASSES: _STRING, constants.CLASSIFY_OUTPUT_SCORES: _FLOAT}
    match signature_def.method_name:
        case constants.PREDICT_METHOD_NAME:
            return bool(inputs and outputs)
        case constants.REGRESS_METHOD_NAME:
            return takes_examples and outputs == {constants.REGRESS_OUTPUTS: _FLOAT}
        case constants.CLASSIFY_METHOD_NAME:
            return takes_examples and bool(outputs) and outputs.items() <= results.items()
    return False
