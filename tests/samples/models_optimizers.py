"""The ops that apply one step of an optimizer."""

import numpy as np

from tests.conformance import normal, rejects, sample, uniform, variable

NUMBERS = {
    "lr": 0.1, "alpha": 0.2, "l1": 0.3, "l2": 0.05, "l2_shrinkage": 0.1, "lr_power": -0.4,
    "rho": 0.9, "momentum": 0.8, "epsilon": 1e-3, "beta": 0.7, "beta1": 0.9, "beta2": 0.99,
    "beta1_power": 0.81, "beta2_power": 0.98, "sign_decay": 0.5, "logbase": 1.2,
}  # fmt: skip
# By optimizer: its slots, its numbers and its flag.
WITH_SPARSE_FORM = {
    "ProximalGradientDescent": ("", "alpha l1 l2", None),
    "Momentum": ("accum", "lr momentum", "use_nesterov"),
    "KerasMomentum": ("accum", "lr momentum", "use_nesterov"),
    "Adadelta": ("accum accum_update", "lr rho epsilon", None),
    "Adagrad": ("accum", "lr", "update_slots"),
    "AdagradV2": ("accum", "lr epsilon", "update_slots"),
    "ProximalAdagrad": ("accum", "lr l1 l2", None),
    "AdagradDA": ("gradient_accumulator gradient_squared_accumulator", "lr l1 l2", None),
    "Ftrl": ("accum linear", "lr l1 l2 lr_power", "multiply_linear_by_lr"),
    "FtrlV2": ("accum linear", "lr l1 l2 l2_shrinkage lr_power", "multiply_linear_by_lr"),
    "RMSProp": ("ms mom", "lr rho momentum epsilon", None),
    "CenteredRMSProp": ("mg ms mom", "lr rho momentum epsilon", None),
}
OPTIMIZERS = WITH_SPARSE_FORM | {
    "GradientDescent": ("", "alpha", None),
    "Adam": ("m v", "beta1_power beta2_power lr beta1 beta2 epsilon", "use_nesterov"),
    "AdamWithAmsgrad": ("m v vhat", "beta1_power beta2_power lr beta1 beta2 epsilon", None),
    "AdaMax": ("m v", "beta1_power lr beta1 beta2 epsilon", None),
    "AddSign": ("m", "lr alpha sign_decay beta", None),
    "PowerSign": ("m", "lr logbase sign_decay beta", None),
}


def step(name, rows=None, *, check=sample, shape=(4, 2), dtype="float32", **changes):
    slots, numbers, _ = OPTIMIZERS[name]
    arguments = {"var": variable(normal(*shape, dtype=dtype))}
    for slot in slots.split():
        arguments[slot] = variable(
            uniform(*shape, low=0.9, dtype=dtype) ** (9 if slot == "mg" else 1)
        )
    arguments |= {number: np.array(NUMBERS[number], dtype) for number in numbers.split()}
    if name == "AdagradDA":
        arguments["global_step"] = np.int64(3)
    if rows is None:
        arguments["delta" if name.endswith("Descent") else "grad"] = normal(*shape, dtype=dtype)
    else:
        arguments |= {"indices": np.int32(rows), "grad": normal(len(rows), *shape[1:], dtype=dtype)}
    path = f"raw_ops.Resource{'Apply' if rows is None else 'SparseApply'}{name}"
    return check(path, **arguments | changes).options(gradient=False)


SAMPLES = [
    *(step(name) for name in OPTIMIZERS),
    *(
        step(name, **{flag: flag != "update_slots"})
        for name, (_, _, flag) in OPTIMIZERS.items()
        if flag
    ),
    *(step(name, [3, 0, 3, 1, 3]) for name in WITH_SPARSE_FORM),
    step("Momentum", [2, 0], shape=(3,), use_nesterov=True),
    step("Adagrad", []),
    step("Adam", shape=(), dtype="float64"),
    step("KerasMomentum", dtype="float16"),
    step("Adam", check=rejects, grad=normal(2)),
    step("Adam", check=rejects, m=variable(normal(3, 2))),
    step("GradientDescent", check=rejects, alpha=normal(2)),
    step("Adagrad", [0, 4], check=rejects),
    step("Momentum", [-1], check=rejects),
    step("Adagrad", [0], check=rejects, grad=normal(2, 2)),
]
