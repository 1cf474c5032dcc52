"""Checks of each op that a sample executes, against the op's own other rules."""

import contextlib
from unittest import mock

import numpy as np

from tensorbrook._src.core import context, dispatch, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Effect, bind_attrs
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.ops.variable_cell import VariableCell
from tests.conformance.results import GRADIENT_SLACK, assert_arrays_match


class _Observer:
    """A recorder that differentiates nothing."""

    def tracks(self, tensor):
        return False

    def variable_accessed(self, variable):
        pass

    def watching(self):
        return context.scoped(recorders=(self,))


class Witness(_Observer):
    """Notes which ops run eagerly or are added to any graph."""

    def __init__(self):
        self.op_names = set()

    def record(self, op, inputs, outputs, attrs):
        self.op_names.add(op.name)

    @contextlib.contextmanager
    def watching(self):
        add_node = Graph.add_node

        def noting(graph, op, *args, **kwargs):
            self.op_names.add(op.name)
            return add_node(graph, op, *args, **kwargs)

        with super().watching(), mock.patch.object(Graph, "add_node", noting):
            yield


class Auditor(_Observer):
    """A recorder that checks each op as soon as it has run."""

    def __init__(self, sample):
        self._sample = sample

    def record(self, op, inputs, outputs, attrs):
        if not all(type(tensor) is EagerTensor for tensor in (*inputs, *outputs)):
            return
        with context.scoped(recorders=()):
            _check_declarations(op, inputs, outputs, attrs)
            if _can_repeat(op, inputs):
                self._check_rules_agree(op, inputs, outputs, attrs)

    def _check_rules_agree(self, op, inputs, outputs, attrs):
        reference = _repeat(_by_kernel, op, inputs, attrs)
        if op.effect is Effect.NONE:
            arrays = [tensor._value for tensor in outputs]
            self._compare(reference[: len(arrays)], arrays, f"{op.name} on strided inputs")
        for rule, run in [("expand", _by_expansion), ("update", _by_update)]:
            if op.kernel and getattr(op, rule):
                results = _repeat(run, op, inputs, attrs)
                if results is not NotImplemented:
                    self._compare(results, reference, f"{op.name}'s {rule} against its kernel")

    def _compare(self, actual, expected, label):
        for got, want in zip(actual, expected, strict=True):
            if isinstance(want, np.ndarray):
                assert got.dtype == want.dtype, f"{label}: dtype {got.dtype}, not {want.dtype}"
                assert_arrays_match(got, want, label, self._sample, GRADIENT_SLACK)


def _check_declarations(op, inputs, outputs, attrs):
    facts = [
        tensor._fact
        if is_constant
        else Fact(tensor._dims, tensor.dtype, handle=tensor._fact.handle)
        for tensor, is_constant in zip(inputs, op.constant_mask(attrs), strict=True)
    ]
    for fact, tensor in zip(op.infer(facts, attrs), outputs, strict=True):
        array = tensor._value
        assert tensor.dtype is fact.dtype, f"{op.name} gave {tensor.dtype}, not {fact.dtype}"
        if fact.dtype.is_opaque:
            continue
        assert array.dtype == fact.dtype.numpy, (
            f"{op.name}'s kernel gave {array.dtype}, but its signature says {fact.dtype.name}"
        )
        assert shapes.compatible(fact.shape, array.shape), (
            f"{op.name}'s kernel gave shape {array.shape}, but its shape rule says {fact.shape}"
        )
        if fact.partial is not None:
            assert shapes.compatible(fact.partial, tuple(array.ravel().tolist())), (
                f"{op.name}'s kernel gave {array}, but its shape rule says {fact.partial}"
            )
        if array.dtype.hasobject:
            assert all(type(item) is bytes for item in array.flat), f"{op.name} gave {array!r}"


def _can_repeat(op, inputs):
    """Whether the op touches nothing but its inputs, all of which can be copied."""
    return (
        op.is_memoized
        and op.effect in (Effect.NONE, Effect.READS, Effect.WRITES)
        and all(isinstance(tensor._value, np.ndarray | VariableCell) for tensor in inputs)
    )


def _awkward_copy(value):
    if isinstance(value, VariableCell):
        return VariableCell(None if value.array is None else value.array.copy(), *value.handle_data)
    copy = np.empty((*value.shape, 2), value.dtype)[..., 0]
    copy[...] = value
    copy.flags.writeable = False
    return copy


def _repeat(run, op, inputs, attrs):
    """Runs an op on copies. Gives its outputs, and then the values of its variables."""
    copies = [EagerTensor(_awkward_copy(tensor._value), tensor.dtype) for tensor in inputs]
    results = run(op, copies, attrs)
    if results is NotImplemented:
        return results
    return results + [t._value.array for t in copies if isinstance(t._value, VariableCell)]


def _by_kernel(op, inputs, attrs):
    results = context.quiet().run(op.bind_kernel(attrs), *(tensor._value for tensor in inputs))
    results = [results] if op.signature.has_one_output else results
    dtypes = op.signature.output_dtypes(attrs)
    return list(map(dispatch.as_value, results, dtypes)) if dtypes else []


def _by_expansion(op, inputs, attrs):
    results = op.call_rule(op.expand, inputs, attrs)
    return results if results is NotImplemented else [tensor._value for tensor in results]


def _by_update(op, inputs, attrs):
    cell = inputs[0]._value
    old = EagerTensor(cell.read(), cell.handle_data.dtype)
    new = bind_attrs(op.update, attrs)(*op.signature.group([old, *inputs[1:]], attrs))
    if new is NotImplemented:
        return new
    cell.write(new._value)
    return []
