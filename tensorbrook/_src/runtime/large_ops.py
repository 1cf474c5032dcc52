"""Large eager ops on generated kernels and the pool, each as a function of one node.

Like a function, an op runs on NumPy until that has taken as long as compiling it would, for each
set of shapes. So an op that runs only once is never compiled.
"""

from __future__ import annotations

import functools
import math
import sys
import warnings
from collections.abc import Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensorbrook._src.core import allocation, context, dispatch, errors, settings
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Attrs, Op, Rule
from tensorbrook._src.core.shapes import Shape

if TYPE_CHECKING:
    from tensorbrook._src.graph.graph import Graph
    from tensorbrook._src.runtime.graph_function import GraphFunction

# Besides elementwise ops. What only moves data gains too little, or is a view in NumPy.
# Of random numbers only uniform ones have the same bits in both tiers, as a seed promises.
_COMPILED_OPS = """
    MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum Conv2D Conv2DBackpropInput
    Conv2DBackpropFilter Conv3D Conv3DBackpropInputV2 Conv3DBackpropFilterV2
    DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput DepthwiseConv2dNativeBackpropFilter
    AvgPool AvgPool3D MaxPool MaxPool3D AvgPoolGrad AvgPool3DGrad MaxPoolGrad MaxPool3DGrad
    Sum Prod Max Min Mean ArgMax ArgMin L2Loss EuclideanNorm Softmax LogSoftmax
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
    BiasAdd BiasAddGrad AddN Select SelectV2 ClipByValue
    FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3
    FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3
    ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad TanhGrad
    SigmoidGrad SqrtGrad RsqrtGrad ReciprocalGrad StatelessRandomUniform StatelessRandomUniformV2
""".split()  # noqa: SIM905
_COMPILED_FLOATS = ("float32", "float64")
_FORMS_KEPT = 1024
# In seconds: loading the compiler, compiling an op's kernels, and planning it for one more shape.
_LOAD_SECONDS, _CODE_SECONDS, _PLAN_SECONDS = 0.2, 0.03, 0.004
_CALL_SECONDS = 3e-5  # What a native call costs, and so cannot save.
# Native code is given up if the best of so many calls takes so many times NumPy's best.
_TRIAL_CALLS, _TOLERATED_RATIO = 6, 1.2

_compiled_before: set[Op] = set()
# All ops that recur pay for loading the compiler together.
_load_seconds_left = _LOAD_SECONDS


class _Input(NamedTuple):
    shape: Shape
    dtype: DType
    value: bytes | None  # Of an axis, a shape or the like.

    def add_to(self, graph: Graph) -> Any:
        if self.value is None:
            return graph.add_argument(Fact(self.shape, self.dtype))
        shape: Any = self.shape
        return graph.constant(
            np.frombuffer(self.value, self.dtype.numpy).reshape(shape), self.dtype
        )


class _LargeOp:
    """The kernel of an op with given attributes, on inputs of given shapes."""

    def __init__(self, op: Op, attrs: tuple[tuple[str, Any], ...], *inputs: _Input) -> None:
        self._op, self._attrs, self._inputs = op, dict(attrs), inputs
        self._positions = [p for p, each in enumerate(inputs) if each.value is None]
        self._function: GraphFunction | None = None
        self._is_refused = False
        self._spent, self._best = 0.0, math.inf
        self._trials: list[float] = []

    def run(self, reference: Rule, *values: Any) -> Any:
        mode = settings.jit_mode()
        if mode == "off" or (self._is_refused and mode == "auto"):
            return reference(*values)
        if self._function is None and mode == "auto" and not self._is_paid_for():
            return self._run_reference(reference, values)
        try:
            return self._run_natively(values, is_on_trial=mode == "auto")
        except (errors.OpError, MemoryError):
            pass  # NumPy's kernel raises it again, for the caller's line.
        except Exception as error:
            if mode == "always":
                raise
            self._is_refused = True
            message = f"{self._op.name} could not be compiled, and stays on NumPy: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return reference(*values)

    def _is_paid_for(self) -> bool:
        if _load_seconds_left > 0 and "tensorbrook._src.runtime.compiled" not in sys.modules:
            return False
        return self._spent >= (_PLAN_SECONDS if self._op in _compiled_before else _CODE_SECONDS)

    def _run_reference(self, reference: Rule, values: Sequence[Any]) -> Any:
        global _load_seconds_left
        start = perf_counter()
        result = reference(*values)
        seconds = perf_counter() - start
        wasted = max(seconds - _CALL_SECONDS, 0)
        if self._best < math.inf:
            _load_seconds_left -= wasted
        self._spent, self._best = self._spent + wasted, min(self._best, seconds)
        return result

    def _run_natively(self, values: Sequence[Any], is_on_trial: bool) -> Any:
        function = self._function = self._function or self._trace()
        start = perf_counter()
        results = function.run([values[position] for position in self._positions])
        if is_on_trial and len(self._trials) < _TRIAL_CALLS:
            self._trials.append(perf_counter() - start)
            if len(self._trials) == _TRIAL_CALLS:
                self._is_refused = min(self._trials) > _TOLERATED_RATIO * self._best
        return results[0] if self._op.signature.has_one_output else results

    def _trace(self) -> GraphFunction:
        from tensorbrook._src.graph.graph import Graph
        from tensorbrook._src.runtime.graph_function import GraphFunction

        graph = Graph(self._op.name)
        with context.scoped(handler=graph, recorders=(), substitutes=()):
            inputs = [each.add_to(graph) for each in self._inputs]
            graph.outputs = list(map(graph.capture, dispatch.apply(self._op, inputs, self._attrs)))
        _compiled_before.add(self._op)
        allocation.keep_freed_memory()
        # As a part of a function, it is not shown to the passes of plug-ins.
        return GraphFunction(graph, compile_at_once=True, depth=1)


_large_op = functools.lru_cache(_FORMS_KEPT)(_LargeOp)


def kernel_for(op: Op, attrs: Attrs, inputs: Sequence[Fact], reference: Rule) -> Rule:
    """What to run in place of `reference`. Only the op's constant inputs have values."""
    if op.name == "RandomUniform" and attrs["dtype"].name == "float32":
        return functools.partial(op.run_expansion, attrs)  # Which leads to the stateless op.
    is_ours = type(op) is Op and (op.elementwise or op.name in _COMPILED_OPS)
    if not is_ours or not all(map(_is_compiled, (fact.dtype for fact in inputs))):
        return reference
    declared = tuple((name, attrs[name]) for name in op.signature.attrs)
    forms = (
        _Input(fact.shape, fact.dtype, None if fact.value is None else fact.value.tobytes())
        for fact in inputs
    )
    return functools.partial(_large_op(op, declared, *forms).run, reference)


def _is_compiled(dtype: DType) -> bool:
    return dtype.is_integer or dtype.is_bool or dtype.name in _COMPILED_FLOATS
