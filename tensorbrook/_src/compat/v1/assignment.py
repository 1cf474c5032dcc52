"""The functions that update and initialize variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.collections import (
    GraphKeys,
    collecting_graph,
    get_collection,
    global_variables,
    local_variables,
)
from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.compat.v1.variables import RefVariable
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.arrays.indexing import boolean_mask
from tensorbrook._src.library.flow.scopes import group


@api
def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Any:
    """Replaces the value of a variable, or of the tensor that refers to one."""
    if isinstance(ref, RefVariable) and validate_shape is False:
        ref = ref.handle
    if hasattr(ref, "assign"):
        return ref.assign(value)
    return ops.Assign(ref, value, validate_shape=validate_shape, use_locking=use_locking)


@api
def assign_add(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Any:
    """Adds to a variable."""
    return ops.AssignAdd(ref, value) if isinstance(ref, Tensor) else ref.assign_add(value)


@api
def assign_sub(
    ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
) -> Any:
    """Subtracts from a variable."""
    return ops.AssignSub(ref, value) if isinstance(ref, Tensor) else ref.assign_sub(value)


@api
def count_up_to(ref: Any, limit: int, name: str | None = None) -> Any:
    """Adds one and gives the count before that; OutOfRangeError once it is at `limit`."""
    return ops.CountUpTo(ref, limit=limit) if isinstance(ref, Tensor) else ref.count_up_to(limit)


def _scatter(method: str) -> Callable[..., Any]:
    @api
    def scatter(ref: Any, indices: Any, updates: Any, name: str | None = None) -> Any:
        """Combines `updates` with the parts of a variable that `indices` lists."""
        if isinstance(ref, Tensor):
            return getattr(ops, method.title().replace("_", ""))(ref, indices, updates)
        if "_nd_" in method:
            return getattr(ref, method)(indices, updates)
        return getattr(ref, method)(IndexedSlices(convert(updates, ref.dtype), convert(indices)))

    parameters = f"ref, indices, updates, use_locking={method.endswith('update')}, name=None"
    return respelled(scatter, parameters, use_locking=None)


scatter_add = _scatter("scatter_add")
scatter_sub = _scatter("scatter_sub")
scatter_mul = _scatter("scatter_mul")
scatter_div = _scatter("scatter_div")
scatter_min = _scatter("scatter_min")
scatter_max = _scatter("scatter_max")
scatter_update = _scatter("scatter_update")
scatter_nd_add = _scatter("scatter_nd_add")
scatter_nd_sub = _scatter("scatter_nd_sub")
scatter_nd_update = _scatter("scatter_nd_update")
batch_scatter_update = _scatter("batch_scatter_update")


def variables_initializer(var_list: Any, name: str = "init") -> Any:
    """An operation that gives each of these variables its initial value."""
    initializers = (variable.initializer for variable in var_list)
    return group([op for op in initializers if op is not None], name=name)


def global_variables_initializer() -> Any:
    """An operation that initializes all the global variables made so far."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Any:
    """An operation that initializes all the local variables made so far."""
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Any:
    """An operation that fills all the tables made so far."""
    return group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


def is_variable_initialized(variable: Any) -> Any:
    """Whether a variable has a value."""
    if isinstance(variable, Tensor):
        return ops.IsVariableInitialized(variable)
    return variable.is_initialized()


def _all_or(var_list: Any) -> list[Any]:
    return global_variables() + local_variables() if var_list is None else list(var_list)


@api
def report_uninitialized_variables(
    var_list: Any = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of those variables that have no value."""
    variables = _all_or(var_list)
    names = convert([variable._shared_name for variable in variables], dtypes.string)
    if not variables:
        return names
    return boolean_mask(names, ~ops.Pack([variable.is_initialized() for variable in variables]))


def assert_variables_initialized(var_list: Any = None) -> Tensor | None:
    """A tensor that raises FailedPreconditionError when run, if a variable has no value."""
    if not (variables := _all_or(var_list)):
        return None
    missing = report_uninitialized_variables(variables)
    with (current_graph() or collecting_graph()).control_dependencies(map(convert, variables)):
        return ops.Size(missing)
