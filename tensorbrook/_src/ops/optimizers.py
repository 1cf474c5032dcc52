"""Ops that apply one step of an optimizer to a variable and its slots, or to some of their rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, Rule, define, no_gradient, with_attributes_of
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import optimizer_rules as formulas, rules
from tensorbrook._src.ops.arrays import places_in_runs
from tensorbrook._src.ops.formulas import ON_TENSORS
from tensorbrook._src.ops.gather import check_indices
from tensorbrook._src.ops.precision import widen
from tensorbrook._src.ops.variable_cell import locked
from tensorbrook._src.ops.variables import contents


def _rounds(indices: Array) -> list[Array]:
    """Positions in `indices`: of each row's first mention, then of each second one, and so on."""
    order = np.argsort(indices, kind="stable")
    mention = places_in_runs(indices[order])
    ends = np.cumsum(np.bincount(mention))
    return np.split(order[np.argsort(mention, kind="stable")], ends[:-1])


class _Optimizer:
    """The rules of the ops for one update formula."""

    def __init__(self, formula: Rule, variable_count: int) -> None:
        code = formula.__code__
        self.formula = formula
        self.count = variable_count
        self.names = code.co_varnames[1 : code.co_argcount]
        self.grad = self.names.index("grad" if "grad" in self.names else "delta")

    def arguments(self, sparse: bool) -> str:
        parts = [
            f"{name}: {'resource' if i < self.count else 'int64' if name == 'global_step' else 'T'}"
            for i, name in enumerate(self.names)
        ]
        if sparse:
            parts[self.grad] = "grad: T, indices: Tindices"
        return ", ".join(parts) + " ->"

    def attributes(self, sparse: bool) -> str:
        flags = {"use_locking": False, **(self.formula.__kwdefaults__ or {})}
        types = "T: numbers" + "; Tindices: int32 | int64" * sparse
        return "; ".join([types, *(f"{name}: bool = {value}" for name, value in flags.items())])

    def _check(self, held: Sequence[Shape], grad: Shape, indices: Fact | None = None) -> None:
        shape = None
        for name, other in zip(self.names, held, strict=False):
            if not shapes.compatible(shape, other):
                raise ValueError(
                    f"`{name}` has shape {format_shape(other)}, but `var` has {format_shape(shape)}"
                )
            shape = shapes.merge(shape, other)
        if indices is not None:
            rules.require_min_rank(Fact(shape), 1, "var")
            rows = rules.with_rank(indices, 1, "indices")
            shape = shape and rows + shape[1:]
        if not shapes.compatible(shape, grad):
            raise ValueError(
                f"The gradient has shape {format_shape(grad)}, but must have {format_shape(shape)}"
            )

    def shape(self, *inputs: Fact, indices: Fact | None = None) -> list[Shape]:
        for position in range(self.count, len(inputs)):
            if position != self.grad:
                rules.with_rank(inputs[position], 0, self.names[position])
        grad = inputs[self.grad]
        held = [contents(resource, grad.dtype) for resource in inputs[: self.count]]
        self._check(held, grad.shape, indices)
        return []

    def _without_indices(self, inputs: Sequence[Any]) -> tuple[list[Any], Any]:
        rest = list(inputs)
        return rest, rest.pop(self.grad + 1)

    def sparse_shape(self, *inputs: Fact) -> list[Shape]:
        rest, indices = self._without_indices(inputs)
        return self.shape(*rest, indices=indices)

    def _step(self, arrays: Sequence[Array], flags: dict[str, bool]) -> list[Array]:
        new = self.formula(np, *map(widen, arrays), **flags)
        return [np.asarray(value, arrays[0].dtype) for value in new]

    def kernel(self, *inputs: Any, **flags: bool) -> None:
        cells = inputs[: self.count]
        with locked(cells):
            old = [cell.read() for cell in cells]
            self._check([array.shape for array in old], inputs[self.grad].shape)
            new = self._step([*old, *inputs[self.count :]], flags)
            for cell, array in zip(cells, new, strict=True):
                cell.write(array)

    def _new_rows(
        self, held: list[Array], inputs: list[Any], indices: Array, flags: dict[str, bool]
    ) -> tuple[Array, list[Array]]:
        """The rows that change, and their values. A repeated row is updated once per mention."""
        grad = inputs[self.grad]
        self._check([array.shape for array in held], grad.shape, Fact(indices.shape))
        check_indices(indices, len(held[0]))
        touched, places = np.unique(indices, return_inverse=True)
        values = [array[touched] for array in held]
        for chosen in _rounds(indices):
            inputs[: self.count] = [rows[places[chosen]] for rows in values]
            inputs[self.grad] = grad[chosen]
            for rows, new in zip(values, self._step(inputs, flags), strict=True):
                rows[places[chosen]] = new
        return touched, values

    def sparse_kernel(self, *inputs: Any, **flags: bool) -> None:
        rest, indices = self._without_indices(inputs)
        cells = inputs[: self.count]
        with locked(cells):
            touched, values = self._new_rows([cell.read() for cell in cells], rest, indices, flags)
            for cell, rows in zip(cells, values, strict=True):
                cell.edit(lambda array, rows=rows: array.__setitem__(touched, rows))

    def update(self, *inputs: Tensor) -> Any:
        return self.formula(ON_TENSORS, *inputs)[0]

    def expand(self, *inputs: Tensor, **flags: bool) -> list[Tensor]:
        handles = inputs[: self.count]
        old = [ops.ReadVariableOp(handle, dtype=inputs[self.grad].dtype) for handle in handles]
        new = self.formula(ON_TENSORS, *old, *inputs[self.count :], **flags)
        for handle, value in zip(handles, new, strict=True):
            ops.AssignVariableOp.many(handle, value)
        return []


def _define(name: str, formula: Rule, variable_count: int, *, sparse: bool = True) -> None:
    optimizer = _Optimizer(formula, variable_count)
    shared = {"effect": Effect.WRITES, "gradient": no_gradient}
    define(
        f"ResourceApply{name}",
        optimizer.arguments(sparse=False),
        optimizer.attributes(sparse=False),
        shape=optimizer.shape,
        kernel=with_attributes_of(formula, optimizer.kernel),
        update=optimizer.update if variable_count == 1 else None,
        expand=with_attributes_of(formula, optimizer.expand) if variable_count > 1 else None,
        **shared,
    )
    if sparse:
        define(
            f"ResourceSparseApply{name}",
            optimizer.arguments(sparse=True),
            optimizer.attributes(sparse=True),
            shape=optimizer.sparse_shape,
            kernel=with_attributes_of(formula, optimizer.sparse_kernel),
            **shared,
        )


_define("GradientDescent", formulas.gradient_descent, 1, sparse=False)
_define("ProximalGradientDescent", formulas.proximal_gradient_descent, 1)
_define("Momentum", formulas.momentum, 2)
_define("KerasMomentum", formulas.keras_momentum, 2)
_define("Adadelta", formulas.adadelta, 3)
_define("Adagrad", formulas.adagrad, 2)
_define("AdagradV2", formulas.adagrad_v2, 2)
_define("ProximalAdagrad", formulas.proximal_adagrad, 2)
_define("AdagradDA", formulas.adagrad_dual_averaging, 3)
_define("Ftrl", formulas.ftrl, 3)
_define("FtrlV2", formulas.ftrl_v2, 3)
_define("Adam", formulas.adam, 3, sparse=False)
_define("AdamWithAmsgrad", formulas.amsgrad, 4, sparse=False)
_define("AdaMax", formulas.adamax, 3, sparse=False)
_define("RMSProp", formulas.rmsprop, 3)
_define("CenteredRMSProp", formulas.centered_rmsprop, 4)
_define("AddSign", formulas.add_sign, 2, sparse=False)
_define("PowerSign", formulas.power_sign, 2, sparse=False)
