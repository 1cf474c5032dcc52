"""Where a MetaGraphDef keeps its assets, init op and signatures."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import nest, shapes
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.formats.protos import parsing, structures
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.tensors import shape_to_proto
from tensorbrook._src.saving.models import constants
from tensorbrook._src.saving.models.files import Export


def collection(meta_graph: Any, key: str, kind: str) -> list[Any]:
    """The items of a collection, whose `kind` is "node_list", "bytes_list" or the like."""
    collections = meta_graph.collection_def
    return list(getattr(collections[key], kind).value) if key in collections else []


def asset_feeds(export: Export, meta_graph: Any) -> dict[str, str]:
    """The path of each asset, by the name of the tensor that takes it."""
    assets = meta_graph.asset_file_def or [
        parsing.parse_binary(pb.AssetFileDef, packed.value, export.path)
        for packed in collection(meta_graph, constants.ASSETS_KEY, "any_list")
    ]
    return {asset.tensor_info.name: export.asset_path(asset.filename) for asset in assets}


def init_op_name(meta_graph: Any) -> str | None:
    """The operation, or tensor, that is to be run once the variables are restored."""
    key = constants.INIT_OP_SIGNATURE_KEY
    if key in meta_graph.signature_def and key in meta_graph.signature_def[key].outputs:
        return str(meta_graph.signature_def[key].outputs[key].name)
    for key in (constants.MAIN_OP_KEY, constants.LEGACY_INIT_OP_KEY):
        if names := collection(meta_graph, key, "node_list"):
            if len(names) > 1:
                raise RuntimeError(f"A SavedModel has one init op, but {key} lists {names}.")
            return str(names[0])
    return None


def public_signatures(meta_graph: Any) -> dict[str, Any]:
    """The SignatureDefs, but for those that only name an op for the loader."""
    private = constants.INIT_OP_SIGNATURE_KEY, constants.TRAIN_OP_SIGNATURE_KEY
    signatures = meta_graph.signature_def
    return {key: signatures[key] for key in sorted(signatures) if key not in private}


def tensor_info(value: Any) -> Any:
    """The TensorInfo that names a graph's dense, sparse or other composite tensor."""
    if isinstance(value, CompositeTensor) and not isinstance(value, SparseTensor):
        composite = {
            "type_spec": structures.encode_type_spec(value._type_spec),
            "components": map(tensor_info, nest.flatten(value, expand_composites=True)),
        }
        return pb.TensorInfo(composite_tensor=composite)
    shape = shape_to_proto(shapes.as_dims(value.shape))
    info = pb.TensorInfo(dtype=value.dtype.code, tensor_shape=shape)
    if isinstance(value, SparseTensor):
        for part in ("indices", "values", "dense_shape"):
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(value, part).name)
    else:
        info.name = value.name
    return info
