"""Running a sample in either library, eagerly or traced."""

import contextlib
import os
import zlib
from unittest import mock

import numpy as np

from tests.conformance.declaring import VariableArgument, normal
from tests.conformance.results import Value, evaluate, flatten, is_inexact

# How much of an argument's shape a trace is told.
STATIC, UNKNOWN_DIMENSIONS, UNKNOWN_RANK = "static shapes", "unknown dimensions", "unknown rank"
_RELAX = {
    STATIC: lambda shape: shape,
    UNKNOWN_DIMENSIONS: lambda shape: [None] * len(shape),
    UNKNOWN_RANK: lambda shape: None,
}


def tier(mode):
    return mock.patch.dict(os.environ, TENSORBROOK_JIT=mode)


def _map_arguments(function, tree):
    if isinstance(tree, np.ndarray | np.generic | VariableArgument):
        return function(tree)
    if type(tree) in (list, tuple):
        return type(tree)(_map_arguments(function, item) for item in tree)
    if type(tree) is dict:
        return {key: _map_arguments(function, item) for key, item in tree.items()}
    return tree


def _arguments(sample):
    found = []
    _map_arguments(found.append, (sample.args, sample.kwargs))
    return found


def arrays_of(sample):
    """The values of a sample's tensor and variable arguments."""
    return [np.asarray(getattr(argument, "value", argument)) for argument in _arguments(sample)]


def random_like(array, label):
    return normal(*array.shape, dtype=array.dtype, seed=zlib.crc32(label.encode()))


def cotangents_for(values):
    """By path, a fixed random array for each floating-point result."""
    return {
        path: random_like(value.array, path)
        for path, value in values.items()
        if path.startswith("result") and isinstance(value, Value) and is_inexact(value.dtype)
    }


def gradient_path(index):
    return f"gradient of argument {index}"


class Run:
    """One run of a sample in the library `tf`, with its own tensors and variables."""

    def __init__(self, tf, sample, arrays=None):
        self.tf, self.sample = tf, sample
        self.function = sample.function(tf)
        arrays = arrays_of(sample) if arrays is None else arrays
        self.inputs = [
            tf.Variable(array) if isinstance(argument, VariableArgument) else tf.constant(array)
            for argument, array in zip(_arguments(sample), arrays, strict=True)
        ]

    def call(self, inputs):
        """The flat results of the sample on these inputs."""
        tf, sample = self.tf, self.sample
        if sample.name.startswith("raw_ops."):
            inputs = [each.handle if isinstance(each, tf.Variable) else each for each in inputs]
        remaining = iter(inputs)
        args, kwargs = _map_arguments(lambda _: next(remaining), (sample.args, sample.kwargs))
        return flatten(tf, self.function(*args, **kwargs))

    def differentiate(self, function, inputs, cotangents):
        """The flat results of `function`, and their gradients for the floating-point inputs."""
        tf = self.tf
        sources = {index: each for index, each in enumerate(inputs) if is_inexact(each.dtype.name)}
        if not (sources and cotangents):
            return function(inputs)
        with tf.GradientTape() as tape:
            tape.watch(list(sources.values()))
            leaves = function(inputs)
        paths = [path for path in cotangents if leaves.get(path) is not None]
        targets = [leaves[path] for path in paths]
        seeds = [tf.convert_to_tensor(cotangents[path]) for path in paths]
        gradients = tape.gradient(targets, list(sources.values()), seeds)
        return leaves | {
            gradient_path(index): None if gradient is None else tf.convert_to_tensor(gradient)
            for index, gradient in zip(sources, gradients, strict=True)
        }

    def values(self, leaves):
        """The values of results, and of the variables as they now are."""
        for index, each in enumerate(self.inputs):
            if isinstance(each, self.tf.Variable):
                leaves = leaves | flatten(self.tf, each, f"variable {index}")
        return evaluate(self.tf, leaves)

    def eager(self, cotangents=None):
        return self.values(self.differentiate(self.call, self.inputs, cotangents))


class Trace:
    """A run as a concrete function, whose arguments are its tensors and its cotangents."""

    def __init__(self, tf, sample, knowledge, cotangents=None):
        self.run = run = Run(tf, sample)
        cotangents = cotangents or {}
        tensors = [each for each in run.inputs if isinstance(each, tf.Tensor)]
        self._arguments = [*tensors, *map(tf.constant, cotangents.values())]
        # By path, the symbolic tensors and the Python values that tracing gave.
        self.leaves = {}

        def body(*arguments):
            given = iter(arguments)
            inputs = [next(given) if isinstance(each, tf.Tensor) else each for each in run.inputs]
            seeds = dict(zip(cotangents, given, strict=True))
            self.leaves = run.differentiate(run.call, inputs, seeds)
            return [leaf for leaf in self.leaves.values() if isinstance(leaf, tf.Tensor)]

        specs = [tf.TensorSpec(_RELAX[knowledge](t.shape), t.dtype) for t in self._arguments]
        self.concrete = tf.function(body, autograph=sample.autograph).get_concrete_function(*specs)

    def shapes(self):
        """By path, the inferred shape of each tensor: a list, or None for an unknown rank."""
        return {
            path: None if leaf.shape.rank is None else leaf.shape.as_list()
            for path, leaf in self.leaves.items()
            if isinstance(leaf, self.run.tf.Tensor)
        }

    def __call__(self):
        outputs = dict(zip(self.shapes(), self.concrete(*self._arguments), strict=True))
        return self.run.values(self.leaves | outputs)


def outcome(action):
    """What `action` returns, or the exception that it raises."""
    try:
        return action()
    except Exception as error:
        return error


@contextlib.contextmanager
def stage(sample, name):
    """Says, in any failure, which sample and which check it was."""
    try:
        yield
    except Exception as error:
        error.add_note(f"{sample!r}, {name}")
        raise
