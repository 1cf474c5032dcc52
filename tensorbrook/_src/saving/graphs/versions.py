"""What has changed in GraphDefs over the years."""

from __future__ import annotations

from typing import Any

# The version of GraphDef that TensorFlow 2.22 writes, and the oldest that reads our functions.
PRODUCER = 2474
MIN_CONSUMER_OF_FUNCTIONS = 12
# Up to this version, a placeholder could not tell an unknown shape from a scalar's.
_LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21
_MOST_FUSED_ARGS = 8

_LOST_BATCH_PREFIX = """
    Cholesky FFT FFT2D FFT3D IFFT IFFT2D IFFT3D MatrixBandPart MatrixDeterminant MatrixDiag
    MatrixDiagPart MatrixInverse MatrixSetDiag MatrixSolve MatrixSolveLs MatrixTriangularSolve
    SelfAdjointEigV2 Svd
"""
# Their handles were references to strings, and are now resources.
_GAINED_V2_SUFFIX = """
    HashTable InitializeTable InitializeTableFromTextFile LookupTableExport LookupTableFind
    LookupTableImport LookupTableInsert LookupTableSize MutableHashTable MutableHashTableOfTensors
"""
_RENAMED = (
    {f"Batch{name}": name for name in _LOST_BATCH_PREFIX.split()}
    | {name: f"{name}V2" for name in _GAINED_V2_SUFFIX.split()}
    | {"PlaceholderV2": "Placeholder"}
)


def current_name(op_name: str) -> str:
    """The op that does today what a retired one did."""
    return _RENAMED.get(op_name, op_name)


def upgrade(op_name: str, attrs: dict[str, Any], producer: int) -> None:
    """Gives an old node's attributes the values that say today what they said then."""
    is_ambiguous = op_name == "Variable" or (
        op_name == "Placeholder" and producer <= _LAST_WITHOUT_SCALAR_PLACEHOLDERS
    )
    if is_ambiguous and attrs.get("shape") == ():
        attrs["shape"] = None
    if op_name == "_FusedConv2D" and "TArgs" not in attrs:
        attrs["TArgs"] = [attrs.get("T")] * min(attrs.get("num_args", 0), _MOST_FUSED_ARGS)


def require_readable(version_def: Any) -> None:
    if version_def.min_consumer > PRODUCER or PRODUCER in version_def.bad_consumers:
        raise ValueError(
            f"The GraphDef needs a reader of version {version_def.min_consumer} or later, other "
            f"than {list(version_def.bad_consumers)}, and this one is version {PRODUCER}."
        )
