"""Expressions in NumPy's API, and a script that evaluates them in real TensorFlow.

TensorFlow cannot turn its NumPy behaviour off again, so it gets a process of its own.
"""

import ast
import itertools
import pickle
import sys

import numpy as np

from tests.conformance import integers, normal, uniform
from tests.conformance.results import evaluate, flatten

ARRAYS = {
    "f": uniform(2, 3, low=0.1, high=0.9, seed=1),
    "d": normal(2, 3, dtype="float64", seed=2),
    "h": uniform(2, 3, low=1, high=2, dtype="float16", seed=3),
    "c": normal(2, 3, dtype="complex64", seed=4),
    "i": np.array([[4, -6, 9], [1, 3, -2]], "int32"),
    "n": integers(2, 3, low=1, high=4, dtype="int64", seed=5),
    "u": integers(2, 3, low=1, high=9, dtype="uint8", seed=6),
    "b": np.array([[True, False, True], [False, False, True]]),
    "v": normal(3, seed=7),
    "t": normal(2, 3, 4, seed=8),
    "s": np.float32(2.5),
    "k": np.array([2, 0, -1], "int32"),
    "odd": np.array([[np.nan, np.inf, -1.5], [-np.inf, 0.0, 2.5]], "float32"),
}


def each(template, *choices):
    """The template, filled with every combination of the words in `choices`."""
    return [template.format(*words) for words in itertools.product(*map(str.split, choices))]


def lines(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";") if part.strip()]


FLOAT_FUNCTIONS = """
    floor ceil fix sqrt cbrt exp exp2 expm1 log log1p sin cos tan sinc arcsin arccos
    arctan sinh cosh tanh arcsinh arccosh arctanh deg2rad rad2deg angle
"""
PLAIN_FUNCTIONS = """
    abs absolute fabs positive negative square conj conjugate sign real imag iscomplex isreal
    iscomplexobj isrealobj logical_not around round copy ravel flatten shape ndim size isscalar
    zeros_like ones_like empty_like transpose atleast_3d flip fliplr flipud rot90 tril triu
"""
BINARY_FUNCTIONS = """
    add subtract multiply divide true_divide floor_divide mod remainder divmod maximum minimum
    hypot heaviside logaddexp logaddexp2 logical_and logical_or logical_xor equal not_equal
    less less_equal greater greater_equal isclose allclose array_equal append outer inner vdot kron
"""
REDUCTIONS = """
    sum prod mean var std max min amax amin ptp all any count_nonzero cumsum cumprod argmax argmin
    nansum nanprod nanmean average sort argsort
"""

AS_IN_TENSORFLOW = [
    *each("np.{}({})", FLOAT_FUNCTIONS, "f n"),
    *each("np.{}({})", PLAIN_FUNCTIONS, "d i"),
    *each("np.{}(c)", "abs conj real imag iscomplex angle exp var mean"),
    *each("np.{}({})", "isnan isinf isfinite isposinf isneginf signbit", "odd i"),
    *each("np.{}({})", BINARY_FUNCTIONS, "f,d i,n"),
    *each("np.{}(b, b[::-1])", "add multiply maximum minimum divide less bitwise_xor"),
    *each("np.{}(i, n)", "power gcd lcm bitwise_and bitwise_or bitwise_xor"),
    *each("np.{}({})", REDUCTIONS, "d i,1 u,0"),
    *each("np.{}(b)", "sum prod mean max min argmax bitwise_not nonzero where diff"),
    *each("np.{}(odd, 0)", "nansum nanprod nanmean"),
    *each("np.{}(t, axis=(0, -1), keepdims=True)", "sum mean var std max any nanmean"),
    *each("np.result_type({}, {})", "b u i h f c 1 1.5 np.int8", "b u n h 1 1.5 1j [1.0] int"),
    *each("{} {} {}", "i f 2", "+ - * / // % ** < >= == !=", "n h"),
    *each("{} + {}", "u i h f", "1 1.5 [1,2,3] [1.,2,3] onp.float64(2) onp.ones(3)"),
    *each("np.array({})", "1 1.5 True 1j [] [1,2.5] [s,1] [f,d] range(3) onp.ones(2,'int8')"),
    *each("np.{}([i, f])", "concatenate stack hstack vstack dstack"),
    *each("np.{}([v, v])", "hstack vstack dstack"),
    *each("np.{}({})", "zeros ones empty", "2 (2,3),int (),bool 3,np.float16"),
    *each("np.{}(t[0], {})", "diag diagonal trace tril triu diagflat", "1 -1"),
    *each("np.{}({})", "dot matmul", "v,v f,v v,t f,t i,n.T"),
    *each("np.take(t, [-1, 1, 5], 1, mode={})", "'clip' 'wrap'"),
    *each("np.pad(f, ((1, 0), (2, 1)), {})", "'constant' 'reflect' 'symmetric'"),
    *each("np.rot90(t, {}, (2, 0))", "0 1 2 -1"),
    *lines("""
        np.array([1.7, 2], int); np.array(f, ndmin=4); np.asarray(i, 'float32'); np.asanyarray(2)
        np.ascontiguousarray(v); np.full(2, 1.5); np.full((2, 3), v, int); np.full_like(i, 2.5)
        np.log2(n); np.log10(d); np.arctan2(f, d); np.float_power(f, 2)
        np.zeros_like(f, int); np.ones_like([1, 2])
        np.arange(4); np.arange(1, 2, 0.25); np.arange(5, 1); np.arange(5, 1, -2); np.arange(s)
        np.arange(3, dtype=np.float32); np.linspace(0, 1, 5); np.linspace(0, 1, 4, False, True)
        np.linspace(v, 2, 3, axis=-1); np.linspace(0, 1, 1); np.linspace(0, 10, 4, dtype=int)
        np.logspace(0, 2, 3); np.logspace(0, 2, 3, base=2, dtype=np.float32)
        np.geomspace(1, 100, 3); np.geomspace(-1., -8, 3, False)
        np.eye(2); np.eye(2, 3, 1, int); np.eye(3, k=-1); np.identity(2, bool); np.tri(2, 3, -1)
        np.diag(v); np.diag(v, -2); np.diagonal(t, 1, 2, 0); np.trace(i); np.diag_indices(2, 3)
        np.vander(v); np.vander(k, 2, True); np.meshgrid(v, v[:2]); np.ix_(k, b[0])
        np.meshgrid(k, k[:2], indexing='ij'); np.reciprocal(f); np.nextafter(f, 2)
        np.around(d, 2); np.clip(i, 0, 2.5); np.clip(f, None, 0.5)
        np.angle(c, True); np.polyval(v, i); np.polyval([1, 2], f); np.power(f, 2)
        np.array_equal(f, f); np.array_equal(f, v)
        np.sum(i, dtype=np.int16); np.mean(i, dtype=np.float32); np.mean(h)
        np.average(f, 1, v, True); np.average(i, weights=n); np.average(f, 0, returned=True)
        np.sort(t, None); np.argsort(t, 0); np.diff(t, 2, 1); np.diff(i, 0)
        np.reshape(t, -1); np.reshape(t, (4, -1), 'F'); np.flatten(t, 'F'); np.expand_dims(f, -1)
        np.squeeze(f[:1], 0); np.atleast_1d(s); np.atleast_2d(s, v); np.atleast_3d(v)
        np.broadcast_to(v, (2, 3)); np.broadcast_arrays(v, t[..., :1, 0]); np.swapaxes(t, 0, -1)
        np.transpose(t, (1, 2, 0)); np.moveaxis(t, 0, -1); np.moveaxis(t, (0, 1), (2, 0))
        np.flip(t, 1); np.roll(f, 2); np.roll(t, (1, -1), (0, 2)); np.roll(f, 1, 1)
        np.concatenate([f, f], -1); np.stack([v, k], 1); np.append(f, f, 0)
        np.split(t, 2, -1); np.split(t, [1, 3], 2); np.hsplit(f, 3); np.vsplit(f, 2)
        np.dsplit(t, [1]); np.tile(v, 2); np.tile(v, (2, 1)); np.tile(f, 2); np.repeat(f, 2)
        np.repeat(f, [1, 0, 2], 1); np.pad(v, [[1, 2]], 'constant', constant_values=7)
        np.dot(f, 2); np.dot(t[..., :3], t); np.tensordot(t, f, ([0, 1], [0, 1]))
        np.tensordot(f, i); np.einsum('ij,kj', f, d)
        np.cross(f, v); np.cross(f[:, :2], v); np.cross(v[:2], v[1:]); np.cross(f.T, d.T, axis=0)
        np.kron(v, f); np.where(b, i, 0.5); np.where(i, f, d); np.select([b, i > 0], [f, i], 7)
        np.compress([1, 0, 1], f, 1); np.compress([0, 1], f); np.take(f, 4)
        np.take_along_axis(f, n - 1, 1); np.take_along_axis(f, n[:1] % 2, 0)
        np.finfo(np.float32).eps; np.finfo(float).max; np.iinfo(np.int8).min
        np.promote_types(np.int32, np.float32); np.issubdtype(np.float32, np.inexact)
        f.T; t.size; f.ndim; i.astype(float); f.reshape(3, 2); f.reshape((6,)); t.transpose()
        t.transpose((1, 0, 2)); f.ravel(); f.flatten(); f.clip(0.3, 0.6); f.max(); f.min(0)
        i.mean(1); f @ v; i @ d.T; b & (i > 0); i & n; f == None; onp.ones(3) * f
        t[1, ::2]; t[[1, 0]]; t[:, k]; t[..., k]; t[[0, 1], [2, 0]]; t[[0, 1], :, [2, 0]]
        t[:, [[0], [1]], k]; t[None, 1:, k, None]; t[b]; f[f > 0.5]; t[k[1], 1]
        t[onp.array([1, 1])]; t[n[0, 0] - 2, 1:]
    """),
    *each(
        "(np.random.seed(3), np.random.{})[1]",
        "rand(2,3) randn(2) random() standard_normal(3) uniform(1,[2,3]) uniform(size=[2])"
        " randint(5,size=4) randint(-3,3,(2,),np.int32) poisson(3.0,4)",
    ),
]

WITH_FLOAT32_PREFERRED = lines("""
    np.array(1.5); np.array([1.5, 2]); np.array(1j); np.array(1); np.zeros(2); np.eye(2); np.tri(2)
    np.exp(i); np.mean(i); np.linspace(0, 1, 3); np.arange(0.5, 2); np.full(2, 1.5); i * 1.5
    h * 1.5; d * 1.5; f * 1.5; i / n; np.divide(i, n); np.random.rand(2).dtype
""")

# TensorFlow refuses these or gets them wrong, so NumPy is their oracle.
AS_IN_NUMPY = lines("""
    np.var(d, 1, ddof=1); np.expand_dims(f, (0, -1)); np.size(f, 1); np.concatenate([f, v], None)
    np.take(f, [-1, 2], mode='raise'); np.take_along_axis(f, k, None); np.pad(f, 1, 'constant')
    np.take_along_axis(f, k[None], 1); np.signbit(-0.0 * f); np.logaddexp(odd, odd)
    np.hypot(f * 1e30, 1e30); np.isnan(c / 0); np.isclose(odd, odd); np.sort(b); np.dot(b, b.T)
    np.matmul(u, u.T); np.vdot(c, c); np.around(c, 1); np.sign(u); np.diagonal(f, 5)
    np.split(v, [2, 1, 7]); np.linspace(0, 1, 0); np.heaviside(odd, 0.5); np.gcd(u, 6)
    t[:, b[0]]; t[b, 1:]; t[..., b[1], k[:1]]; t[[]]; t[True]; t[:, [0], ..., [1]]; t[1, :, k]
    t.transpose(1, 0, 2); np.log2(f); np.log10(f); np.arctan2(i, n); np.float_power(i, -n)
    np.abs(u); np.cumsum(b); np.full_like(f, 2, shape=(4,)); np.around(i * 7, -1)
    np.isclose(odd, odd, equal_nan=True); np.einsum('ij->j', f, dtype=np.float64)
""")


def names_in(expression):
    """The arrays that an expression uses."""
    used = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
    return sorted(used & ARRAYS.keys())


def compute(expression, module, arrays):
    return eval(expression, {"np": module, "onp": np, **arrays})


def results(tf, expression):
    tensors = {name: tf.constant(ARRAYS[name]) for name in names_in(expression)}
    return evaluate(tf, flatten(tf, compute(expression, tf.experimental.numpy, tensors)))


def _answers(tf, expressions, prefer_float32):
    tf.experimental.numpy.experimental_enable_numpy_behavior(prefer_float32)
    answers = {}
    for expression in expressions:
        try:
            answers[expression, prefer_float32] = results(tf, expression)
        except Exception as error:
            answers[expression, prefer_float32] = f"TensorFlow raises {error!r}"
    return answers


if __name__ == "__main__":
    import tensorflow

    answers = _answers(tensorflow, AS_IN_TENSORFLOW, False)
    answers |= _answers(tensorflow, WITH_FLOAT32_PREFERRED, True)
    sys.stdout.buffer.write(pickle.dumps(answers))
