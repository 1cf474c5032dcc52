"""Samples, the random arrays that go into them, and the files that list them."""

import collections
import dataclasses
import importlib
import operator
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  (gives NumPy the name "bfloat16")
import numpy as np

SAMPLES_FOLDER = Path(__file__).parent.parent / "samples"
ASK_TENSORFLOW: Any = object()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """One call. The package's docstring explains the options."""

    target: str | Callable
    args: tuple
    kwargs: dict
    is_rejected: bool
    location: str
    rtol: float | None = None
    atol: float | None = None
    gradient: bool = True
    finite_differences: int = 2
    expected: Any = ASK_TENSORFLOW
    why: str = ""
    traced: bool = True
    unknown_shapes: bool = True
    precise_shapes: bool = True
    compiled: bool = True
    autograph: bool = False

    def options(self, **changes):
        if "expected" in changes and not changes.get("why"):
            raise TypeError("`expected` needs `why`: say what is wrong with TensorFlow's answer.")
        return dataclasses.replace(self, **changes)

    @property
    def name(self):
        return self.target if isinstance(self.target, str) else self.target.__name__.strip("<>")

    def function(self, tf):
        """What the sample calls, in tensorbrook or in TensorFlow."""
        if isinstance(self.target, str):
            return operator.attrgetter(self.target)(tf)
        return lambda *args, **kwargs: self.target(tf, *args, **kwargs)

    def __repr__(self):
        return f"<{self.name} at {self.location}>"


@dataclasses.dataclass(frozen=True)
class VariableArgument:
    value: np.ndarray


def _caller():
    frame = sys._getframe(2)
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


def sample(target, /, *args, **kwargs):
    """A call that must give what TensorFlow gives."""
    return Sample(target, args, kwargs, False, _caller())


def rejects(target, /, *args, **kwargs):
    """A call that must raise what TensorFlow raises."""
    return Sample(target, args, kwargs, True, _caller())


def variable(value):
    """An argument that is a `tf.Variable` with this initial value."""
    return VariableArgument(np.asarray(value))


# Counted by shape, so that a new sample changes the data of few others in its file.
_draws = collections.Counter()


def _generator(shape, seed):
    if seed is None:
        _draws[shape] += 1
    return np.random.default_rng([_draws[shape], *shape] if seed is None else seed)


def _numbers(draw, dtype):
    dtype = np.dtype(dtype)
    return np.asarray(draw() + 1j * draw() if dtype.kind == "c" else draw()).astype(dtype)


def normal(*shape, dtype="float32", seed=None):
    """Standard normal numbers; both parts of a complex number are drawn."""
    generator = _generator(shape, seed)
    return _numbers(lambda: generator.standard_normal(shape), dtype)


def uniform(*shape, low=0.0, high=1.0, dtype="float32", seed=None):
    generator = _generator(shape, seed)
    return _numbers(lambda: generator.uniform(low, high, shape), dtype)


def integers(*shape, low=0, high=10, dtype="int32", seed=None):
    """Whole numbers from `low` up to, but without, `high`."""
    return np.asarray(_generator(shape, seed).integers(low, high, shape)).astype(dtype)


class SampleFile(NamedTuple):
    stem: str
    samples: list[Sample]
    error: Exception | None = None


def load_sample_files():
    """Every file of samples. One that cannot be imported has an error in place of samples."""
    files = []
    for path in sorted(SAMPLES_FOLDER.glob("[!_]*.py")):
        _draws.clear()
        try:
            module = importlib.import_module(f"tests.samples.{path.stem}")
            files.append(SampleFile(path.stem, list(module.SAMPLES)))
        except Exception as error:
            files.append(SampleFile(path.stem, [], error))
    return files
