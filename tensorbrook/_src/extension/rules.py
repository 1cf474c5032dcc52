"""The rules of a plug-in's op, adapted to the runtime and held to what the op declares.

Compiled code trusts shapes and dtypes, so a kernel's results are checked before they are used.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import errors, nest, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Attrs, Op, Rule
from tensorbrook._src.core.plugins import PluginError
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.signature import Signature
from tensorbrook._src.graph.graph import Graph

_SHAPES_KEPT = 64


class TensorInfo(NamedTuple):
    """What a shape rule is told of an input."""

    shape: TensorShape
    dtype: DType
    # Only for an input that the op lists in `constants`, and only if it is known.
    value: Array | None


def taking(names: Collection[str], rule: Rule) -> Rule:
    """The rule, marked so that it is passed these attributes."""
    marked: Any = functools.partial(rule)
    marked.attribute_names = tuple(names)
    return marked  # type: ignore[no-any-return]


def adopt(rule: Any, signature: Signature, described: str, extras: Collection[str] = ()) -> Rule:
    """Checks that any callable fits an op, and marks it with the attributes that it asks for."""
    if not callable(rule):
        raise PluginError(f"{described} must be a function, not {rule!r}")
    if isinstance(rule, np.ufunc):
        return rule
    try:
        parameters = inspect.signature(rule)
    except ValueError:
        return rule  # type: ignore[no-any-return]
    kinds = {name: each.kind for name, each in parameters.parameters.items()}
    positional = [name for name in kinds if kinds[name] is inspect.Parameter.POSITIONAL_OR_KEYWORD]
    asked = [name for name in kinds if kinds[name] is inspect.Parameter.KEYWORD_ONLY]
    asked += positional[len(signature.inputs) :]
    takes_all = inspect.Parameter.VAR_KEYWORD in kinds.values()
    names = [name for name in signature.attrs if takes_all or name in asked]
    names += [name for name in extras if name in asked]
    try:
        parameters.bind(*signature.inputs, **dict.fromkeys(names))
    except TypeError as error:
        raise PluginError(
            f"{described} must take the inputs {[arg.name for arg in signature.inputs]}, and "
            f"may take the attributes {list(signature.attrs)} by name: {error}"
        ) from None
    return taking(names, rule)


def _call(rule: Rule, signature: Signature, inputs: Sequence[Any], attrs: Attrs) -> list[Any] | Any:
    """A rule's results for grouped inputs, as a list with one item for each output."""
    asked = {name: attrs[name] for name in getattr(rule, "attribute_names", ())}
    result = rule(*inputs, **asked)
    if result is NotImplemented:
        return result
    if signature.has_one_output:
        return [result]
    count = len(signature.output_dtypes(attrs))
    if count and not (isinstance(result, list | tuple) and len(result) == count):
        raise _broken(f"A rule of this op must return a list of {count} results, not {result!r}")
    return list(result) if count else []


def _broken(message: str) -> errors.OpError:
    return errors.InternalError(None, None, message)


def _as_returned(signature: Signature, results: list[Any]) -> Any:
    return results[0] if signature.has_one_output else results


def shape_rule(rule: Rule, signature: Signature, constants: Collection[str]) -> Rule:
    def info(is_constant: bool, fact: Fact) -> TensorInfo:
        value = _read_only(fact.value) if is_constant else None
        return TensorInfo(shapes.wrap_shape(fact.shape), fact.dtype, value)

    def shape(*inputs: Any, **attrs: Any) -> Any:
        infos = [
            nest.map_structure(functools.partial(info, arg.name in constants), facts)
            for arg, facts in zip(signature.inputs, inputs, strict=True)
        ]
        results = _call(rule, signature, infos, attrs)
        return _as_returned(signature, [shapes.as_dims(each) for each in results])

    return taking(signature.attrs, shape)


def shapes_of_expansion(
    expand: Rule | None, signature: Signature, constants: Collection[str]
) -> Rule:
    """The shape rule of an op that has none: what tracing its decomposition gives, if anything."""

    def shape(*inputs: Any, **attrs: Any) -> Any:
        graph = Graph("decomposition")

        def argument(is_constant: bool, fact: Fact) -> Any:
            value = fact.value if is_constant else None
            return graph.add_argument(Fact(fact.shape, fact.dtype, value=value, handle=fact.handle))

        with graph.as_default():
            arguments = [
                nest.map_structure(functools.partial(argument, arg.name in constants), facts)
                for arg, facts in zip(signature.inputs, inputs, strict=True)
            ]
            results = (
                NotImplemented if expand is None else _call(expand, signature, arguments, attrs)
            )
        if results is NotImplemented:
            return _as_returned(signature, [None] * len(signature.output_dtypes(attrs)))
        return _as_returned(signature, [tensor._dims for tensor in results])

    return taking(signature.attrs, shape)


def expansion(rule: Rule, signature: Signature, declared_shape: Rule | None) -> Rule:
    def expand(*inputs: Any, **attrs: Any) -> Any:
        results = _call(rule, signature, inputs, attrs)
        if results is NotImplemented:
            return results
        dtypes = signature.output_dtypes(attrs)
        tensors = [convert(each, hint=dtype) for each, dtype in zip(results, dtypes, strict=True)]
        expected = [None] * len(dtypes)
        if declared_shape is not None:
            facts = nest.map_structure(lambda tensor: tensor._fact, inputs)
            expected = _call(declared_shape, signature, facts, attrs)
        for tensor, shape, dtype in zip(tensors, expected, dtypes, strict=True):
            _require_declared("decomposition", tensor.dtype.name, tensor._dims, Fact(shape, dtype))
        return _as_returned(signature, tensors)

    return taking(signature.attrs, expand)


def _require_declared(rule: str, dtype: str, shape: shapes.Shape, declared: Fact) -> None:
    if dtype != declared.dtype.name or not shapes.compatible(shape, declared.shape):
        raise _broken(
            f"The {rule} gave {dtype}{shapes.format_shape(shape)}, but the op declares "
            f"{declared.dtype.name}{shapes.format_shape(declared.shape)}"
        )


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _as_declared(result: Any, declared: Fact) -> Any:
    dtype = declared.dtype
    if dtype.is_opaque:
        return result
    if dtype.name == "string":
        array = np.asarray(convert(result, hint=dtype))
    else:
        array = np.asarray(result)
    # NumPy widens at the least excuse, so only a change of kind counts as a mistake.
    fits = array.dtype == dtype.numpy or (
        dtype.name != "string" and np.can_cast(array.dtype, dtype.numpy, "same_kind")
    )
    _require_declared("kernel", dtype.name if fits else array.dtype.name, array.shape, declared)
    return array.astype(dtype.numpy, copy=False)


def guarded_kernel(op: Op, kernel: Rule, attrs: Attrs) -> Callable[..., Any]:
    """The kernel as a function of flat arrays, which it cannot change."""
    signature = op.signature
    dtypes = [dtype for arg in signature.inputs for dtype in arg.dtypes(attrs)]

    @functools.lru_cache(_SHAPES_KEPT)
    def declared_for(*input_shapes: shapes.Shape) -> list[Fact]:
        return op.infer(list(map(Fact, input_shapes, dtypes)), attrs)

    def run(*values: Any) -> Any:
        if op.constants:
            pairs = zip(values, dtypes, strict=True)
            declared = op.infer([Fact(v.shape, dtype, value=v) for v, dtype in pairs], attrs)
        else:
            declared = declared_for(*(value.shape for value in values))
        inputs = signature.group([_read_only(value) for value in values], attrs)
        results = _call(kernel, signature, inputs, attrs)
        return _as_returned(signature, list(map(_as_declared, results, declared)))

    return run
