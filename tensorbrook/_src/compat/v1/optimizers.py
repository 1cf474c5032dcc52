"""TensorFlow 1's optimizers."""

from __future__ import annotations

from typing import Any, ClassVar

from tensorbrook._src.compat.v1.optimizer import Optimizer, filled_like
from tensorbrook._src.compat.v1.variables import apply_to_variables
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.flow import scopes
from tensorbrook._src.ops.building import cast


def _require_at_least(lowest: float, **values: float) -> None:
    for name, value in values.items():
        if not is_tensor_like(value) and value < lowest:
            raise ValueError(f"`{name}` must be at least {lowest}, but is {value}.")


class _Fused(Optimizer):
    """An optimizer whose step is one op.

    rule: what follows "Apply" in the name of that op.
    slots: the first value of each slot, in the op's order.
    settings: its scalar inputs by name, each a number, a tensor or a function that gives one.
    """

    # The slots in the order of their creation, which decides their names, if that is another.
    _creation_order: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, use_locking: bool, name: str, rule: str, slots: dict[str, float], **settings: Any
    ) -> None:
        super().__init__(use_locking, name)
        self._rule, self._first_values, self._settings = rule, slots, settings
        # Programs read the rate back under these names, to log it.
        self._learning_rate = self._lr = settings.get("lr", settings.get("alpha"))
        self._flags: dict[str, bool] = {}
        self._slot_labels: dict[str, str | None] = {}

    def _create_slots(self, var_list: list[Any]) -> None:
        for variable in var_list:
            for slot in sorted(self._first_values, key=self._creation_rank):
                first = filled_like(variable, self._first_values[slot])
                label = self._slot_labels.get(slot) or self._name
                self._get_or_make_slot(variable, first, slot, label)

    def _creation_rank(self, slot: str) -> int:
        return self._creation_order.index(slot) if self._creation_order else 0

    def _prepare(self) -> None:
        self._values = {key: self._call_if_callable(each) for key, each in self._settings.items()}
        self._tensors: dict[tuple[str, dtypes.DType], Tensor] = {}

    def _setting(self, name: str, dtype: dtypes.DType) -> Tensor:
        """One tensor for all the variables of a dtype."""
        if (name, dtype) not in self._tensors:
            value = convert(self._values[name], hint=dtype)
            self._tensors[name, dtype] = cast(value, dtype)
        return self._tensors[name, dtype]

    def _apply(self, kind: str, variable: Any, **given: Any) -> Any:
        slots = [self.get_slot(variable, slot) for slot in self._first_values]
        arguments = getattr(ops, f"Resource{kind}{self._rule}").signature.inputs[1 + len(slots) :]
        inputs = [
            given[arg.name]
            if arg.name in given
            else self._setting(
                arg.name, dtypes.int64 if arg.name == "global_step" else variable.dtype
            )
            for arg in arguments
        ]
        flags = {"use_locking": self._use_locking, **self._flags}
        return apply_to_variables(kind + self._rule, [variable, *slots], *inputs, **flags)

    def _resource_apply_dense(self, grad: Any, handle: Any) -> Any:
        return self._apply("Apply", handle, grad=grad, delta=grad)

    def _resource_apply_sparse(self, grad: Any, handle: Any, indices: Any) -> Any:
        return self._apply("SparseApply", handle, grad=grad, indices=indices)


class GradientDescentOptimizer(_Fused):
    """Steps against the gradient."""

    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(use_locking, name, "GradientDescent", {}, alpha=learning_rate)

    def _update_rows(self, grad: IndexedSlices, variable: Any) -> Any:
        step = grad.values * self._setting("alpha", variable.dtype)
        return variable._update(ops.ResourceScatterSub, grad.indices, step, read_value=False)


class ProximalGradientDescentOptimizer(_Fused):
    """Gradient descent with L1 and L2 shrinkage."""

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        strengths = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        rule = "ProximalGradientDescent"
        super().__init__(use_locking, name, rule, {}, alpha=learning_rate, **strengths)


class MomentumOptimizer(_Fused):
    """Steps against a decaying sum of gradients."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        settings = {"lr": learning_rate, "momentum": momentum}
        super().__init__(use_locking, name, "Momentum", {"momentum": 0}, **settings)
        self._flags["use_nesterov"] = use_nesterov


class AdagradOptimizer(_Fused):
    """Divides each step by the root of the sum of squared gradients."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        slots = _accumulator(initial_accumulator_value)
        super().__init__(use_locking, name, "Adagrad", slots, lr=learning_rate)


def _accumulator(first: float) -> dict[str, float]:
    if first <= 0:
        raise ValueError(f"The accumulator's first value must be positive, but is {first}.")
    return {"accumulator": first}


class ProximalAdagradOptimizer(_Fused):
    """Adagrad with L1 and L2 shrinkage."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        slots = _accumulator(initial_accumulator_value)
        strengths = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        super().__init__(use_locking, name, "ProximalAdagrad", slots, lr=learning_rate, **strengths)


class AdagradDAOptimizer(_Fused):
    """Adagrad by dual averaging, for sparse linear models."""

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        (first,) = _accumulator(initial_gradient_squared_accumulator_value).values()
        super().__init__(
            use_locking,
            name,
            "AdagradDA",
            {"gradient_accumulator": 0, "gradient_squared_accumulator": first},
            lr=learning_rate,
            l1=l1_regularization_strength,
            l2=l2_regularization_strength,
            global_step=lambda: convert(global_step) + 1,
        )


class AdadeltaOptimizer(_Fused):
    """Scales each step by the ratio of recent steps to recent gradients."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        settings = {"lr": learning_rate, "rho": rho, "epsilon": epsilon}
        super().__init__(use_locking, name, "Adadelta", {"accum": 0, "accum_update": 0}, **settings)


class RMSPropOptimizer(_Fused):
    """Divides each step by the root of a moving average of squared gradients."""

    _creation_order = "rms", "mg", "momentum"

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        slots: dict[str, float] = ({"mg": 0} if centered else {}) | {"rms": 1, "momentum": 0}
        settings = {"lr": learning_rate, "rho": decay, "momentum": momentum, "epsilon": epsilon}
        rule = "CenteredRMSProp" if centered else "RMSProp"
        super().__init__(use_locking, name, rule, slots, **settings)


class FtrlOptimizer(_Fused):
    """Follows the regularized leader."""

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float | None = None,
    ) -> None:
        if learning_rate_power > 0:
            raise ValueError(f"`learning_rate_power` cannot be positive: {learning_rate_power}.")
        _require_at_least(
            0,
            initial_accumulator_value=initial_accumulator_value,
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
            l2_shrinkage_regularization_strength=l2_shrinkage_regularization_strength,
        )

        def l2() -> Any:
            """The op has no beta, which has the same effect as some more L2."""
            extra = beta / (2 * self._call_if_callable(learning_rate)) if beta else 0.0
            return l2_regularization_strength + extra

        super().__init__(
            use_locking,
            name,
            "FtrlV2" if l2_shrinkage_regularization_strength else "Ftrl",
            {"accum": initial_accumulator_value, "linear": 0},
            lr=learning_rate,
            l1=l1_regularization_strength,
            l2=l2,
            l2_shrinkage=l2_shrinkage_regularization_strength,
            lr_power=learning_rate_power,
        )
        self._slot_labels = {"accum": accum_name, "linear": linear_name}


class AdamOptimizer(_Fused):
    """Steps by a moving average of gradients, over the root of one of their squares."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
        use_own_namescope_for_non_slot_vars: bool = False,
    ) -> None:
        settings = {"lr": learning_rate, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(use_locking, name, "Adam", {"m": 0, "v": 0}, **settings)
        self._has_own_scope = use_own_namescope_for_non_slot_vars

    def _get_beta_accumulators(self) -> list[Any]:
        return [self._get_non_slot_variable(f"{beta}_power") for beta in ("beta1", "beta2")]

    def _create_slots(self, var_list: list[Any]) -> None:
        for beta in ("beta1", "beta2"):
            first = self._call_if_callable(self._settings[beta])
            self._create_non_slot_variable(first, f"{beta}_power", var_list[0])
        super()._create_slots(var_list)

    def _prepare(self) -> None:
        super()._prepare()
        self._values["beta1_power"], self._values["beta2_power"] = self._get_beta_accumulators()

    def _resource_apply_sparse(self, grad: Any, handle: Any, indices: Any) -> Any:
        """Every row's averages decay, so a sparse step is the dense one."""
        rows = handle.shape[0] or ops.Shape(handle)[0]
        return self._resource_apply_dense(ops.UnsortedSegmentSum(grad, indices, rows), handle)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        advanced = []
        with scopes.control_dependencies(update_ops):
            for beta, power in zip(("beta1", "beta2"), self._get_beta_accumulators(), strict=True):
                product = power * self._setting(beta, power.dtype)
                advanced.append(power.assign(product, read_value=False))
        return super()._finish([*update_ops, *advanced], name_scope)
