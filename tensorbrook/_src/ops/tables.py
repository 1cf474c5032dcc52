"""Ops that make, fill and query lookup tables."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.table_storage import Table

WHOLE_LINE, LINE_NUMBER = -2, -1

_define = functools.partial(define, gradient=no_gradient)
_TABLE_ATTRIBUTES = (
    "container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = False; "
    "key_dtype: type; value_dtype: type"
)
_VALUE_SHAPE = "value_shape: shape = ()"
# Tables with a shared name last as long as the process.
_shared: dict[tuple[str, str], Table] = {}


def _handle_shape(*reserved: Fact, value_shape: Shape = (), max_load_factor: float = 0.5) -> Shape:
    if not shapes.is_static(value_shape) or len(value_shape) > 1:
        raise ValueError(f"Values must be scalars or vectors, not {format_shape(value_shape)}")
    if reserved and (len(rules.merged_shape(*reserved) or ()) > 1):
        raise ValueError(f"Keys must be scalars or vectors, not {format_shape(reserved[0].shape)}")
    if not 0 < max_load_factor < 1:
        raise ValueError(f"`max_load_factor` must lie between 0 and 1, but is {max_load_factor}")
    return ()


def _making_table(is_static: bool) -> Callable[..., Table]:
    def kernel(
        *reserved: Array,
        container: str,
        shared_name: str,
        key_dtype: DType,
        value_dtype: DType,
        value_shape: tuple[int, ...] = (),
        _state: dict[Any, Table] | None = None,
    ) -> Table:
        if reserved and np.array_equal(reserved[0], reserved[1]):
            raise ValueError("`empty_key` and `deleted_key` must differ")
        table = Table(key_dtype, value_dtype, value_shape, is_static=is_static, reserved=reserved)
        # A node of a graph gives the same table on every run.
        known = _shared if shared_name else _state
        if known is not None:
            table = known.setdefault((container, shared_name), table)
        table.check_dtypes(key_dtype, value_dtype)
        return table

    return kernel


for _name, _inputs, _attributes in [
    ("HashTableV2", "", ""),
    ("MutableHashTableV2", "", ""),
    ("MutableHashTableOfTensorsV2", "", _VALUE_SHAPE),
    (
        "MutableDenseHashTableV2",
        "empty_key: key_dtype, deleted_key: key_dtype",
        f"{_VALUE_SHAPE}; initial_num_buckets: int = 131072; max_load_factor: float = 0.8",
    ),
]:
    _define(
        _name,
        f"{_inputs} -> table_handle: resource",
        f"{_TABLE_ATTRIBUTES}; {_attributes}",
        shape=_handle_shape,
        kernel=_making_table(is_static=_name == "HashTableV2"),
        effect=Effect.EXTERNAL,
        node_state=dict,
    )


def as_table(handle: Any) -> Table:
    if not isinstance(handle, Table):
        raise TypeError(f"Expected the handle of a table, but got a {type(handle).__name__}")
    return handle


def _on_arrays(method: Callable[..., Any]) -> Callable[..., Any]:
    """The kernel for a method that takes keys and perhaps values."""

    def kernel(handle: Any, *arrays: Array) -> Any:
        as_table(handle).check_dtypes(*(dtypes.from_numpy(array.dtype) for array in arrays))
        return method(handle, *arrays)

    return kernel


_define(
    "LookupTableFindV2",
    "table_handle: resource, keys: Tin, default_value: Tout -> values: Tout",
    "Tin: type; Tout: type",
    shape=lambda handle, keys, default: None,  # Only the table knows its keys' and values' ranks.
    kernel=_on_arrays(Table.find),
    effect=Effect.READS,
)

for _name, _inputs, _attributes, _method in [
    ("LookupTableInsertV2", "keys: Tin, values: Tout", "Tin: type; Tout: type", Table.insert),
    ("LookupTableImportV2", "keys: Tin, values: Tout", "Tin: type; Tout: type", Table.load),
    ("InitializeTableV2", "keys: Tkey, values: Tval", "Tkey: type; Tval: type", Table.load),
]:
    _define(
        _name,
        f"table_handle: resource, {_inputs} ->",
        _attributes,
        shape=rules.no_outputs,
        kernel=_on_arrays(_method),
        effect=Effect.WRITES,
    )

_define(
    "LookupTableRemoveV2",
    "table_handle: resource, keys: Tin ->",
    "Tin: type",
    shape=rules.no_outputs,
    kernel=_on_arrays(Table.remove),
    effect=Effect.WRITES,
)

_define(
    "LookupTableSizeV2",
    "table_handle: resource -> size: int64",
    shape=rules.scalar_shape,
    kernel=lambda handle: np.array(len(as_table(handle)), np.int64),
    effect=Effect.READS,
)


def _export(handle: Any, *, Tkeys: DType, Tvalues: DType) -> list[Array]:
    table = as_table(handle)
    table.check_dtypes(Tkeys, Tvalues)
    return table.export()


_define(
    "LookupTableExportV2",
    "table_handle: resource -> keys: Tkeys, values: Tvalues",
    "Tkeys: type; Tvalues: type",
    shape=lambda handle: [None, None],
    kernel=_export,
    effect=Effect.READS,
)
