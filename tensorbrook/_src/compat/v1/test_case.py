"""tf.test.TestCase: unittest, with assertions that take tensors."""

from __future__ import annotations

import contextlib
import functools
import operator
import random
import tempfile
import types
import unittest
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compat.session import Session, get_default_session
from tensorbrook._src.core import dtypes, errors, nest
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert, is_tensor_like, string_array
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import SymbolicTensor, current_graph
from tensorbrook._src.library.random.seeds import set_seed

_SEED = 87654321


def _evaluate(value: Any) -> Any:
    if callable(value):
        return nest.map_structure(_evaluate, value())
    if not is_tensor_like(value):
        return value
    tensor: Any = convert(value)
    return tensor.eval() if isinstance(tensor, SymbolicTensor) else tensor.numpy()


def _as_array(value: Any) -> Array:
    """Strings become bytes, and bfloat16 becomes a type that NumPy can compare."""
    array = np.asarray(nest.map_structure(_evaluate, value))
    if array.dtype.kind == "U":
        return string_array(array)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _paired_arrays(a: Any, b: Any, path: str = "") -> Iterator[tuple[str, Array, Array]]:
    """Walks two values side by side, down to the parts that are rectangular arrays."""
    a, b = (x.to_list() if hasattr(x, "row_splits") else x for x in (a, b))
    a, b = (nest.flatten(x, True) if isinstance(x, CompositeTensor) else x for x in (a, b))
    a, b = (x._asdict() if hasattr(x, "_asdict") else x for x in (a, b))
    keys: Any
    if isinstance(a, Mapping) or isinstance(b, Mapping):
        if not (isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() == b.keys()):
            raise AssertionError(f"The keys differ{path and ' at ' + path}: {a!r} and {b!r}")
        keys = a.keys()
    else:
        with contextlib.suppress(ValueError):
            arrays = _as_array(a), _as_array(b)
            if not any(x.dtype == object and any(map(_is_structure, x.flat)) for x in arrays):
                yield path, *arrays
                return
        if not (hasattr(a, "__len__") and hasattr(b, "__len__") and len(a) == len(b)):
            raise AssertionError(f"The lengths differ{path and ' at ' + path}: {a!r} and {b!r}")
        keys = range(len(a))
    for key in keys:
        yield from _paired_arrays(a[key], b[key], f"{path}[{key!r}]")


def _is_structure(value: Any) -> bool:
    return nest.is_nested(value) or isinstance(value, CompositeTensor)


def _compare(check: Callable[..., None], a: Any, b: Any, msg: str | None) -> None:
    for path, x, y in _paired_arrays(a, b):
        note = " ".join(filter(None, [path and f"At {path}.", msg]))
        if x.shape != y.shape:
            raise AssertionError(f"The shapes differ: {x.shape} and {y.shape}. {note}")
        check(x, y, err_msg=note)


class TestCase(unittest.TestCase):
    """Each test starts from fixed random seeds."""

    def setUp(self) -> None:
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        set_seed(_SEED)

    @functools.cached_property
    def _temp_dir(self) -> str:
        return self.enterContext(tempfile.TemporaryDirectory())

    def get_temp_dir(self) -> str:
        """A folder of this test's own, which is removed after it."""
        return self._temp_dir

    def evaluate(self, tensors: Any) -> Any:
        """The same structure with NumPy values in place of tensors."""
        if current_graph() is None:
            return nest.map_structure(_evaluate, tensors)
        return (get_default_session() or self._cached_session).run(tensors)

    @functools.cached_property
    def _cached_session(self) -> Session:
        return self.enterContext(contextlib.closing(Session()))

    @contextlib.contextmanager
    def _using(self, make: Callable[[], contextlib.AbstractContextManager[Any]]) -> Iterator[Any]:
        if current_graph() is None:
            yield types.SimpleNamespace(run=self.evaluate)
            return
        with make() as session, session.graph.as_default():
            yield session

    def session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> contextlib.AbstractContextManager[Any]:
        """A new default session for a block. Executing eagerly, its `run` only evaluates."""
        if force_gpu:
            raise NotImplementedError("A session runs on the CPU.")
        return self._using(lambda: Session(graph=graph, config=config))

    def cached_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> contextlib.AbstractContextManager[Any]:
        """`session`, but without other arguments it is one session throughout a test."""
        if graph is not None or config is not None or force_gpu:
            return self.session(graph, config, use_gpu, force_gpu)
        return self._using(lambda: self._cached_session.as_default())

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        _compare(np.testing.assert_array_equal, a, b, msg)

    def assertNotAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        with self.assertRaises(AssertionError, msg=msg or "The values are all equal."):
            self.assertAllEqual(a, b)

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None
    ) -> None:
        _compare(functools.partial(np.testing.assert_allclose, rtol=rtol, atol=atol), a, b, msg)

    def assertNotAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None
    ) -> None:
        with self.assertRaises(AssertionError, msg=msg or "The values are all close."):
            self.assertAllClose(a, b, rtol, atol)

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: str | None = None,
    ) -> None:
        """`assertAllClose` with the loosest tolerances among those of the two dtypes."""
        by_dtype = {
            "float32": (float_rtol, float_atol),
            "complex64": (float_rtol, float_atol),
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        found = [by_dtype.get(np.asarray(self.evaluate(x)).dtype.name, (0, 0)) for x in (a, b)]
        rtol, atol = np.max([(rtol, atol), *found], axis=0)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNear(self, f1: Any, f2: Any, err: float, msg: str | None = None) -> None:
        self.assertAllClose(f1, f2, rtol=0, atol=err, msg=msg)

    def assertArrayNear(
        self, farray1: Any, farray2: Any, err: float, msg: str | None = None
    ) -> None:
        self.assertAllClose(farray1, farray2, rtol=0, atol=err, msg=msg)

    def assertNDArrayNear(
        self, ndarray1: Any, ndarray2: Any, err: float, msg: str | None = None
    ) -> None:
        """The Euclidean distance between the two must be below `err`."""
        self.assertLess(float(np.linalg.norm(_as_array(ndarray1) - _as_array(ndarray2))), err, msg)

    def _assert_all(self, compare: Callable[[Any, Any], Any], a: Any, bound: Any) -> None:
        array = _as_array(a)
        holds = compare(array, _as_array(bound))
        if not np.all(holds):
            offenders = np.broadcast_to(array, np.shape(holds))[~holds]
            self.fail(f"{compare.__name__}(x, {bound}) is false for x in {offenders}")

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        self._assert_all(operator.gt, a, comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        self._assert_all(operator.ge, a, comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        self._assert_all(operator.lt, a, comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        self._assert_all(operator.le, a, comparison_target)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        self._assert_all(operator.gt if open_lower_bound else operator.ge, target, lower_bound)
        self._assert_all(operator.lt if open_upper_bound else operator.le, target, upper_bound)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        self._assert_all(np.isin, target, list(expected_set))

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        found = dtypes.as_dtype(np.asarray(self.evaluate(target)).dtype)
        self.assertEqual(found, dtypes.as_dtype(expected_dtype))

    def assertShapeEqual(self, input_a: Any, input_b: Any, msg: str | None = None) -> None:
        self.assertEqual(tuple(input_a.shape), tuple(input_b.shape), msg)

    def assertLen(self, container: Any, expected_len: int, msg: str | None = None) -> None:
        self.assertEqual(len(container), expected_len, msg)

    def assertEmpty(self, container: Any, msg: str | None = None) -> None:
        self.assertLen(container, 0, msg)

    def assertNotEmpty(self, container: Any, msg: str | None = None) -> None:
        self.assertGreater(len(container), 0, msg)

    def assertStartsWith(self, actual: Any, expected_start: Any, msg: str | None = None) -> None:
        self.assertEqual(actual[: len(expected_start)], expected_start, msg)

    def assertSameElements(
        self, expected_seq: Any, actual_seq: Any, msg: str | None = None
    ) -> None:
        self.assertEqual(set(expected_seq), set(actual_seq), msg)

    assertItemsEqual = unittest.TestCase.assertCountEqual

    def assertBetween(self, value: Any, minv: Any, maxv: Any, msg: str | None = None) -> None:
        self.assertTrue(minv <= value <= maxv, msg or f"{value} is not in [{minv}, {maxv}]")

    @contextlib.contextmanager
    def assertRaisesWithPredicateMatch(
        self, exception_type: Any, expected_err_re_or_predicate: Any
    ) -> Iterator[None]:
        """The block must raise an error that a pattern or a function accepts."""
        with self.assertRaises(exception_type) as caught:
            yield
        if callable(expected_err_re_or_predicate):
            self.assertTrue(expected_err_re_or_predicate(caught.exception), caught.exception)
        else:
            self.assertRegex(str(caught.exception), expected_err_re_or_predicate)

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> Any:
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the tests of the main module, and exits."""
    unittest.main(argv=None if argv is None else list(argv))
