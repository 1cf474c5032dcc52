"""The update rule of each optimizer op.

Each is a formula (see `formulas`) whose parameters are the op's inputs and attributes, under their
names and in their order. It returns the new values of the variables, which come first.
"""

from __future__ import annotations

from typing import Any

# An array or a tensor.
X = Any


def _toward(average: X, value: X, decay: X) -> X:
    return average + (value - average) * (1 - decay)


def _soft_threshold(xp: Any, x: X, threshold: X) -> X:
    return xp.sign(x) * xp.maximum(abs(x) - xp.maximum(threshold, 0), 0)


def gradient_descent(xp: Any, var: X, alpha: X, delta: X) -> list[X]:
    return [var - alpha * delta]


def proximal_gradient_descent(xp: Any, var: X, alpha: X, l1: X, l2: X, delta: X) -> list[X]:
    return [_soft_threshold(xp, var - alpha * delta, alpha * l1) / (1 + alpha * l2)]


def momentum(
    xp: Any, var: X, accum: X, lr: X, grad: X, momentum: X, *, use_nesterov: bool = False
) -> list[X]:
    accum = accum * momentum + grad
    return [var - lr * (grad + accum * momentum if use_nesterov else accum), accum]


def keras_momentum(
    xp: Any, var: X, accum: X, lr: X, grad: X, momentum: X, *, use_nesterov: bool = False
) -> list[X]:
    step = lr * grad
    accum = accum * momentum - step
    return [var + (accum * momentum - step if use_nesterov else accum), accum]


def adadelta(
    xp: Any, var: X, accum: X, accum_update: X, lr: X, rho: X, epsilon: X, grad: X
) -> list[X]:
    accum = _toward(accum, grad * grad, rho)
    step = grad * xp.sqrt(accum_update + epsilon) / xp.sqrt(accum + epsilon)
    return [var - lr * step, accum, _toward(accum_update, step * step, rho)]


def adagrad(xp: Any, var: X, accum: X, lr: X, grad: X, *, update_slots: bool = True) -> list[X]:
    return adagrad_v2(xp, var, accum, lr, 0, grad, update_slots=update_slots)


def adagrad_v2(
    xp: Any, var: X, accum: X, lr: X, epsilon: X, grad: X, *, update_slots: bool = True
) -> list[X]:
    accum = accum + grad * grad if update_slots else accum
    return [var - lr * grad / (xp.sqrt(accum) + epsilon), accum]


def proximal_adagrad(xp: Any, var: X, accum: X, lr: X, l1: X, l2: X, grad: X) -> list[X]:
    accum = accum + grad * grad
    return [*proximal_gradient_descent(xp, var, lr / xp.sqrt(accum), l1, l2, grad), accum]


def adagrad_dual_averaging(
    xp: Any,
    var: X,
    gradient_accumulator: X,
    gradient_squared_accumulator: X,
    grad: X,
    lr: X,
    l1: X,
    l2: X,
    global_step: X,
) -> list[X]:
    total = gradient_accumulator + grad
    squares = gradient_squared_accumulator + grad * grad
    steps = xp.astype(global_step, var.dtype)
    var = -lr * _soft_threshold(xp, total, l1 * steps) / (l2 * steps * lr + xp.sqrt(squares))
    return [var, total, squares]


def ftrl(
    xp: Any,
    var: X,
    accum: X,
    linear: X,
    grad: X,
    lr: X,
    l1: X,
    l2: X,
    lr_power: X,
    *,
    multiply_linear_by_lr: bool = False,
) -> list[X]:
    inputs = var, accum, linear, grad, lr, l1, l2, 0, lr_power
    return ftrl_v2(xp, *inputs, multiply_linear_by_lr=multiply_linear_by_lr)


def ftrl_v2(
    xp: Any,
    var: X,
    accum: X,
    linear: X,
    grad: X,
    lr: X,
    l1: X,
    l2: X,
    l2_shrinkage: X,
    lr_power: X,
    *,
    multiply_linear_by_lr: bool = False,
) -> list[X]:
    scale, divisor = (lr, 1) if multiply_linear_by_lr else (1, lr)
    new_accum = accum + grad * grad
    old_power, new_power = accum**-lr_power, new_accum**-lr_power
    shrunk = grad + 2 * l2_shrinkage * var
    linear = linear + shrunk * scale - (new_power - old_power) / divisor * var
    quadratic = new_power / divisor + 2 * l2 * scale
    excess = _soft_threshold(xp, linear, l1 * scale)
    return [xp.where(excess == 0, 0, -excess / quadratic), new_accum, linear]


def adam(
    xp: Any,
    var: X,
    m: X,
    v: X,
    beta1_power: X,
    beta2_power: X,
    lr: X,
    beta1: X,
    beta2: X,
    epsilon: X,
    grad: X,
    *,
    use_nesterov: bool = False,
) -> list[X]:
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _toward(m, grad, beta1), _toward(v, grad * grad, beta2)
    direction = _toward(m, grad, beta1) if use_nesterov else m
    return [var - direction * rate / (xp.sqrt(v) + epsilon), m, v]


def amsgrad(
    xp: Any,
    var: X,
    m: X,
    v: X,
    vhat: X,
    beta1_power: X,
    beta2_power: X,
    lr: X,
    beta1: X,
    beta2: X,
    epsilon: X,
    grad: X,
) -> list[X]:
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _toward(m, grad, beta1), _toward(v, grad * grad, beta2)
    vhat = xp.maximum(vhat, v)
    return [var - m * rate / (xp.sqrt(vhat) + epsilon), m, v, vhat]


def adamax(
    xp: Any, var: X, m: X, v: X, beta1_power: X, lr: X, beta1: X, beta2: X, epsilon: X, grad: X
) -> list[X]:
    m, v = _toward(m, grad, beta1), xp.maximum(beta2 * v, abs(grad))
    return [var - lr / (1 - beta1_power) * m / (v + epsilon), m, v]


def rmsprop(
    xp: Any, var: X, ms: X, mom: X, lr: X, rho: X, momentum: X, epsilon: X, grad: X
) -> list[X]:
    ms = _toward(ms, grad * grad, rho)
    mom = mom * momentum + lr * grad / xp.sqrt(ms + epsilon)
    return [var - mom, ms, mom]


def centered_rmsprop(
    xp: Any, var: X, mg: X, ms: X, mom: X, lr: X, rho: X, momentum: X, epsilon: X, grad: X
) -> list[X]:
    mg, ms = _toward(mg, grad, rho), _toward(ms, grad * grad, rho)
    mom = mom * momentum + lr * grad / xp.sqrt(ms - mg * mg + epsilon)
    return [var - mom, mg, ms, mom]


def add_sign(xp: Any, var: X, m: X, lr: X, alpha: X, sign_decay: X, beta: X, grad: X) -> list[X]:
    m = _toward(m, grad, beta)
    return [var - lr * (alpha + sign_decay * xp.sign(grad) * xp.sign(m)) * grad, m]


def power_sign(
    xp: Any, var: X, m: X, lr: X, logbase: X, sign_decay: X, beta: X, grad: X
) -> list[X]:
    m = _toward(m, grad, beta)
    return [var - lr * xp.exp(logbase * sign_decay * xp.sign(grad) * xp.sign(m)) * grad, m]
