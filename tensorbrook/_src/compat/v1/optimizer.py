"""The base of TensorFlow 1's optimizers: gradients, slots, and the order of updates."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from tensorbrook._src.compat.v1.collections import (
    GraphKeys,
    collecting_graph,
    get_collection,
    get_collection_ref,
)
from tensorbrook._src.compat.v1.variable_scope import name_scope, variable_scope
from tensorbrook._src.compat.v1.variables import RefVariable, VariableV1
from tensorbrook._src.core import nest
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.default import dataflow_graph
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library import creation
from tensorbrook._src.library.differentiation.gradient_tape import GradientTape
from tensorbrook._src.library.differentiation.symbolic import gradients
from tensorbrook._src.library.flow import scopes
from tensorbrook._src.state.trackable import Trackable


def create_slot(primary: Any, initial_value: Any, name: str) -> Any:
    """A variable that accompanies `primary`, is of its kind, and is named after it."""
    is_tensor = isinstance(primary, Tensor)
    prefix = primary.op.name if is_tensor else primary._shared_name
    with variable_scope(None, f"{prefix}/{name}") as scope:
        full_name = scope.name
    with name_scope(None):
        slot = VariableV1(
            initial_value,
            trainable=False,
            name=full_name + "/" * hasattr(primary, "op"),
            use_resource=None if is_tensor else not isinstance(primary, RefVariable),
        )
    if (part := getattr(primary, "_save_slice_info", None)) and slot.shape == primary.shape:
        suffix = full_name.rpartition("/")[2]
        slot._save_slice_info = part._replace(full_name=f"{part.full_name}/{suffix}")
    return slot


def filled_like(variable: Any, value: float) -> Any:
    """An initial value of a variable's shape and dtype."""

    def make() -> Any:
        known = variable.shape.is_fully_defined()
        shape = variable.shape if known else ops.Shape(variable.initialized_value())
        return creation.fill(shape, creation.constant(value, variable.dtype))

    return make


def _summed(slices: IndexedSlices) -> IndexedSlices:
    """The same gradient, with each row once."""
    indices, places = ops.Unique.many(slices.indices)
    values = ops.UnsortedSegmentSum(slices.values, places, ops.Size(indices))
    return IndexedSlices(values, indices, slices.dense_shape)


def _gate(pairs: list[tuple[Any, Any]]) -> list[Any]:
    """TensorFlow updates a reference in place, under any gradient that is still reading it."""
    has_references = any(isinstance(variable, RefVariable) for _, variable in pairs)
    return [scopes.group([grad for grad, _ in pairs], name="gate")] if has_references else []


class Optimizer(Trackable):
    """Subclasses define `_create_slots`, `_prepare`, the `_apply` methods and `_finish`."""

    GATE_NONE, GATE_OP, GATE_GRAPH = 0, 1, 2

    def __init__(
        self, use_locking: bool, name: str, use_own_namescope_for_non_slot_vars: bool = False
    ) -> None:
        if not name:
            raise ValueError("An optimizer needs a name.")
        self._use_locking, self._name = use_locking, name
        self._has_own_scope = use_own_namescope_for_non_slot_vars
        # By the slot's name, and then by the unique id of its variable.
        self._slots: dict[str, dict[str, Any]] = {}
        self._non_slots: dict[tuple[str, Any], Any] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Any:
        """`compute_gradients`, and then `apply_gradients`."""
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        """Pairs of a gradient and its variable. `loss` is a tensor or, if eager, a function.

        Every gate holds: all gradients are computed from the values before any update.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(f"{gate_gradients!r} is not one of the optimizer's GATE constants.")
        variables = None if var_list is None else nest.flatten(var_list)
        if callable(loss):
            with GradientTape() as tape:
                tape.watch(variables or [])
                value = loss()
            variables = list(tape.watched_variables()) if variables is None else variables
            return list(zip(tape.gradient(value, variables, grad_loss), variables, strict=True))
        if current_graph() is None:
            raise RuntimeError("When executing eagerly, `loss` must be a function.")
        if not loss.dtype.is_floating:
            raise ValueError(f"The loss must be of a floating-point type, not {loss.dtype.name}.")
        if variables is None:
            variables = get_collection(GraphKeys.TRAINABLE_VARIABLES)
        if not variables:
            raise ValueError("No variables to optimize.")
        grads = gradients(loss, variables, grad_loss, aggregation_method=aggregation_method)
        return list(zip(grads, variables, strict=True))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        global_step: Any = None,
        name: str | None = None,
        skip_gradients_aggregation: bool = False,
    ) -> Any:
        """Updates each variable that has a gradient, and then adds one to `global_step`."""
        given = list(grads_and_vars)
        if not given:
            raise ValueError("No variables provided.")
        pairs = [(grad, variable) for grad, variable in given if grad is not None]
        if not pairs:
            names = [variable.name for _, variable in given]
            raise ValueError(f"No gradients provided for any variable: {names}.")
        self._create_slots([variable for _, variable in pairs])
        with name_scope(name, self._name) as scope:
            self._prepare()
            with scopes.control_dependencies(_gate(pairs)):
                updates = [self._update(grad, variable) for grad, variable in pairs]
            step = self._finish(updates, scope if global_step is None else "update")
            if global_step is not None:
                with scopes.control_dependencies([step]):
                    step = global_step.assign_add(1, read_value=False)
                step = scopes.group(step, name=scope)
        if current_graph() is collecting_graph():
            get_collection_ref(GraphKeys.TRAIN_OP).append(step)
        return step

    def _update(self, grad: Any, variable: Any) -> Any:
        is_sparse, is_reference = isinstance(grad, IndexedSlices), isinstance(variable, RefVariable)
        if is_sparse and variable.constraint is not None:
            raise RuntimeError(f"{variable.name} has a constraint, which needs a dense gradient.")
        with name_scope(f"update_{variable._shared_name}"):
            if is_sparse:
                return self._update_rows(grad, variable)
            apply = self._apply_dense if is_reference else self._resource_apply_dense
            update = apply(convert(grad, variable.dtype), variable)
            if variable.constraint is None:
                return update
            with scopes.control_dependencies([update]):
                return variable.assign(variable.constraint(variable.read_value()))

    def _update_rows(self, grad: IndexedSlices, variable: Any) -> Any:
        grad = _summed(grad)
        if isinstance(variable, RefVariable):
            return self._apply_sparse(grad, variable)
        return self._resource_apply_sparse(grad.values, variable, grad.indices)

    def _create_slots(self, var_list: list[Any]) -> None:
        """Makes the slots that these variables need."""

    def _prepare(self) -> None:
        """Runs once in each `apply_gradients`, before the updates."""

    def _resource_apply_dense(self, grad: Any, handle: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} cannot apply a dense gradient.")

    def _resource_apply_sparse(self, grad: Any, handle: Any, indices: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} cannot apply a sparse gradient.")

    def _apply_dense(self, grad: Any, var: Any) -> Any:
        return self._resource_apply_dense(grad, var)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        return self._resource_apply_sparse(grad.values, var, grad.indices)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        return scopes.group(update_ops, name=name_scope)

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param

    def get_slot(self, var: Any, name: str) -> Any:
        """A variable's slot of that name, or None."""
        return self._slots.get(name, {}).get(var._unique_id)

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Any]:
        """Its own variables in the current graph, by name."""
        slots = [slot for by_variable in self._slots.values() for slot in by_variable.values()]
        graph = dataflow_graph()
        own = [
            v for v in (*slots, *self._non_slots.values()) if getattr(v, "graph", graph) is graph
        ]
        return sorted(own, key=lambda variable: variable.name)

    def _get_or_make_slot(self, var: Any, val: Any, slot_name: str, op_name: str) -> Any:
        slots = self._slots.setdefault(slot_name, {})
        if var._unique_id not in slots:
            with _outside_functions():
                slots[var._unique_id] = create_slot(var, val, op_name)
                self._slot_added(var, slot_name, slots[var._unique_id])
        return slots[var._unique_id]

    def _zeros_slot(self, var: Any, slot_name: str, op_name: str) -> Any:
        return self._get_or_make_slot(var, filled_like(var, 0), slot_name, op_name)

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Any) -> Any:
        key = name, dataflow_graph()
        if key not in self._non_slots:
            with _outside_functions():
                self._non_slots[key] = VariableV1(
                    initial_value,
                    trainable=False,
                    name=f"{self._name}/{name}" if self._has_own_scope else name,
                    use_resource=not isinstance(colocate_with, RefVariable),
                )
                self._child_added(name, self._non_slots[key])
        return self._non_slots[key]

    def _get_non_slot_variable(self, name: str, graph: Any = None) -> Any:
        return self._non_slots.get((name, dataflow_graph()))

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        graph = dataflow_graph()
        return {name: each for (name, owner), each in self._non_slots.items() if owner is graph}


def _outside_functions() -> contextlib.AbstractContextManager[Any]:
    """A variable in a TensorFlow 1 graph finds its own way out of branches and loops."""
    return scopes.init_scope() if dataflow_graph() is None else contextlib.nullcontext()
