"""The record that holds all there is to know about one op."""

from __future__ import annotations

import enum
import functools
import itertools
import math
import os
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from tensorbrook._src.core import context, dispatch, errors, profiling, registry, shapes
from tensorbrook._src.core.allocation import LARGE, LARGE_OPERAND
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.signature import Signature
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.services import Service

Attrs = Mapping[str, Any]
Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)

# No tensor may be larger than this machine's memory.
MEMORY_LIMIT = (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 1 << 40
)
_CHECKED_CALLS_KEPT = 512


class Effect(enum.Enum):
    """What an op does besides computing its outputs from its inputs."""

    NONE = enum.auto()
    READS = enum.auto()  # Reads the resources among its inputs; dropped if unused.
    WRITES = enum.auto()  # Changes the resources among its inputs.
    RANDOM = enum.auto()  # Advances a random stream; ordered only among such ops.
    EXTERNAL = enum.auto()  # Anything else: ordered against every op with an effect.


class Call:
    """One use of an op, as its gradient function sees it."""

    __slots__ = ("attrs", "inputs", "needs", "outputs", "type")

    def __init__(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        attrs: Attrs,
        needs: Sequence[bool],
    ) -> None:
        self.type = op.name
        self.inputs = inputs
        self.outputs = outputs
        self.attrs = attrs
        # For each input, whether anyone will use its gradient.
        self.needs = needs

    def get_attr(self, name: str) -> Any:
        if name not in self.attrs:
            raise ValueError(f"Op {self.type} has no attribute {name!r}.")
        return self.attrs[name]


def no_gradient(call: Call, *grads: Any) -> list[None]:
    """The gradient of an op that is not differentiable. Tapes do not record such an op."""
    return [None] * len(call.inputs)


def _attribute_names(rule: Rule) -> Sequence[str]:
    code = getattr(rule, "__code__", None)
    if code is None:
        return getattr(rule, "attribute_names", ())
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]  # type: ignore[no-any-return]


def bind_attrs(function: Rule, attrs: Attrs) -> Rule:
    """Passes a rule the attributes that it names as keyword-only parameters.

    A rule that is not a plain function may list them in `attribute_names`.
    """
    names = _attribute_names(function)
    if not names:
        return function
    given = {name: attrs[name] for name in names if name in attrs}
    if not isinstance(function, types.FunctionType):
        return functools.partial(function, **given)
    # A copy with other defaults is quicker to call than a partial with keywords.
    code, scope = function.__code__, function.__globals__
    copy = types.FunctionType(code, scope, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = {**(function.__kwdefaults__ or {}), **given}
    return copy


def specialized(rule: Rule) -> Callable[[R], R]:
    """Decorates a kernel with a rule from its inputs' `Fact`s to a cheaper kernel, or None.

    The rule may rely on their dtypes and on the values of `constants`, but not on their shapes.
    """

    def decorate(kernel: R) -> R:
        vars(kernel)["specialize"] = rule
        return kernel

    return decorate


def with_attributes_of(model: Rule, rule: Rule, *first: Any) -> Rule:
    """`rule`, given `first` and then the inputs, and the attributes that `model` asks for."""
    wrapper: Any = functools.partial(rule, *first)
    wrapper.attribute_names = _attribute_names(model)
    return wrapper  # type: ignore[no-any-return]


# The bound kernel, complete attributes and output dtypes of a call that has passed its op's
# signature and shape rule. Python unpacks a plain tuple faster than a named one.
Checked = tuple[Rule, Attrs, list[DType]]


@functools.cache
def checked_by_dtype(op_name: str) -> dict[int, tuple[Op, Rule, Attrs, DType]]:
    """For an elementwise op with default attributes: by dtype code, what small inputs may use.

    The short cuts take this table before their op is loaded.
    """
    return {}


class LargeOps(Protocol):
    def kernel_for(self, op: Op, attrs: Attrs, inputs: Sequence[Fact], reference: Rule) -> Rule:
        """What to run eagerly on large inputs, in place of the reference kernel."""


_large_ops: Service[LargeOps] = Service("large_ops")


class Op:
    """An op. Calling it converts its arguments, then runs or traces it.

    Rules take one positional argument per declared input (a list for a list input), and the
    attributes that they want as keyword-only arguments. With several outputs they return a list.

    shape: from `Fact`s to shapes or `Fact`s. It raises ValueError for inputs that do not fit, and
        runs before every kernel, so kernels check only what depends on data.
    kernel: from arrays to arrays. It never writes to an input, and may return a view of one.
        It may be `specialized`.
    expand: the op in terms of other ops, from tensors to tensors. The compiler uses it, with all
        shapes and `constants` known, and it may return NotImplemented there. It also stands in
        for a missing kernel or gradient.
    gradient: from a `Call` and one gradient per output to one gradient, or None, per flat input.
    constants: the inputs whose values the shape rule reads.
    elementwise: the kernel broadcasts as NumPy does, and that is all the shape rule checks.
    sparse_gradients: the gradient function takes IndexedSlices and None as they come. Otherwise
        it gets dense tensors, with zeros for unused floating-point outputs.
    update: for an op that writes to the variable that is its first input, the new value from the
        old value and the other inputs, as tensors.
    node_state: makes the object that each graph node of this op keeps in its `_state` attribute.
    reaches: "files" if it writes or deletes files, "python" if it calls Python, or a function from
        its attributes to either or None. A loaded model needs permission to run such an op.
    """

    def __init__(
        self,
        name: str,
        arguments: str,
        attributes: str = "",
        *,
        shape: Rule,
        kernel: Rule | None = None,
        expand: Rule | None = None,
        gradient: Rule | None = None,
        constants: Sequence[str] = (),
        effect: Effect = Effect.NONE,
        elementwise: bool = False,
        sparse_gradients: bool = False,
        update: Rule | None = None,
        node_state: Callable[[], object] | None = None,
        reaches: str | Callable[[Attrs], str | None] | None = None,
    ) -> None:
        self.name = name
        self._declaration = arguments, attributes
        self.shape = shape
        self.kernel = kernel
        self.expand = expand
        self.gradient = gradient
        self.constants = constants
        self.effect = effect
        self.elementwise = elementwise
        self.sparse_gradients = sparse_gradients
        self.update = update
        self.node_state = node_state
        self.reaches = reaches
        # Runs in place of the op when a tape tracks an input: ops that hold functions use it to
        # keep the values that their gradient needs.
        self.when_recorded: Callable[[Sequence[Tensor], Attrs], list[Tensor]] | None = None
        self.checked_calls: dict[Any, Checked] = {}

    @functools.cached_property
    def signature(self) -> Signature:
        return Signature(*self._declaration)

    @functools.cached_property
    def is_memoized(self) -> bool:
        """Ops that hold tensors or functions are checked afresh, so as not to keep them alive."""
        return all(attr.kind not in ("tensor", "func") for attr in self.signature.attrs.values())

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether it takes and gives single tensors, gives at least one, and holds no function."""
        inputs, outputs = self.signature.inputs, self.signature.outputs
        return self.is_memoized and bool(outputs) and not any(a.is_list for a in inputs + outputs)

    @functools.cached_property
    def _constant_args(self) -> list[bool]:
        return [arg.name in self.constants for arg in self.signature.inputs]

    def constant_mask(self, attrs: Attrs) -> list[bool]:
        """For each flat input, whether the shape rule reads its value."""
        if not self.signature.has_list_input:
            return self._constant_args
        pairs = zip(self.signature.inputs, self._constant_args, strict=True)
        return [flag for arg, flag in pairs for _ in range(arg.length(attrs))]

    __call__ = dispatch.call_first

    def many(self, *args: Any, **attrs: Any) -> list[Tensor]:
        """All of the op's outputs, flat; an empty list if it has none."""
        return dispatch.call(self, args, attrs)

    def define_gradient(self, function: R) -> R:
        self.gradient = function
        return function

    def call_rule(self, rule: Rule, inputs: Sequence[Any], attrs: Attrs) -> Any:
        """Calls one of this op's rules on flat inputs, and returns a list of its results."""
        result = bind_attrs(rule, attrs)(*self.signature.group(inputs, attrs))
        if result is NotImplemented:
            return result
        if self.signature.has_one_output:
            return [result]
        return list(result) if self.signature.outputs else []

    def infer(self, inputs: Sequence[Fact], attrs: Attrs) -> list[Fact]:
        """What the shape rule knows of the outputs."""
        results = self.call_rule(self.shape, inputs, attrs)
        return [
            Fact(r.shape, dtype, value=r.value, partial=r.partial, handle=r.handle)
            if isinstance(r, Fact)
            else Fact(r, dtype)
            for r, dtype in zip(results, self.signature.output_dtypes(attrs), strict=True)
        ]

    def bind_kernel(
        self, attrs: Attrs, kernel: Rule | None = None, inputs: Sequence[Fact] = ()
    ) -> Rule:
        """Its own kernel, or the one that is given, as a function of flat input arrays."""
        chosen = kernel or self.kernel
        if chosen is None:
            return functools.partial(self.run_expansion, attrs)
        signature = self.signature
        if inputs and (rule := getattr(chosen, "specialize", None)):
            chosen = bind_attrs(rule, attrs)(*signature.group(inputs, attrs)) or chosen
        bound = bind_attrs(chosen, attrs)
        if not signature.has_list_input:
            return bound
        first, *others = signature.inputs
        if not any(arg.is_list for arg in others):  # As in Pack, ConcatV2 and AddN.
            if not others:
                return lambda *flat: bound([*flat])
            count = first.length(attrs)
            return lambda *flat: bound([*flat[:count]], *flat[count:])
        return lambda *flat: bound(*signature.group(flat, attrs))

    def run_expansion(self, attrs: Attrs, *values: Any) -> Any:
        if self.expand is None:
            raise errors.unimplemented("This op has no kernel")
        input_dtypes = [dtype for arg in self.signature.inputs for dtype in arg.dtypes(attrs)]
        tensors = list(map(EagerTensor, values, input_dtypes))
        with context.scoped(handler=None, placer=None, recorders=()):
            results = [tensor._value for tensor in self.call_rule(self.expand, tensors, attrs)]
        return results[0] if self.signature.has_one_output else results

    def check(self, inputs: Sequence[EagerTensor], given: Attrs) -> Checked:
        """Checks concrete inputs. Equal shapes, dtypes and constants are checked only once."""
        key: Any = [*given.items()]
        for tensor in inputs:
            dtype = tensor.dtype
            key += dtype.code, tensor._value.handle_data if dtype.is_opaque else tensor._value.shape
        if self.constants:
            for tensor in itertools.compress(inputs, self.constant_mask(given)):
                value = tensor._value
                key.append(tuple(value.flat) if value.dtype.hasobject else value.tobytes())
        key = tuple(key)
        try:
            return self.checked_calls[key]
        except KeyError:
            keep = self.is_memoized and not any(name.startswith("_") for name in given)
        except TypeError:  # An attribute that was given as a list.
            keep = False
        checked = self._check_afresh(inputs, given)
        if keep:
            if len(self.checked_calls) >= _CHECKED_CALLS_KEPT:
                self.checked_calls.clear()
            self.checked_calls[key] = checked
        if (
            self.elementwise
            and self.kernel
            and not given
            and not self._is_large(inputs)
            and len({id(t.dtype) for t in inputs}) == 1
        ):
            kernel, attrs, (dtype,) = checked
            checked_by_dtype(self.name)[inputs[0].dtype.code] = self, kernel, attrs, dtype
        return checked

    def _is_large(self, inputs: Sequence[EagerTensor]) -> bool:
        sizes = [math.prod(tensor._value.shape) for tensor in inputs]
        if self.elementwise and len(sizes) > 1:
            return max(sizes) >= LARGE_OPERAND
        return sum(sizes) >= LARGE

    def _check_afresh(self, inputs: Sequence[EagerTensor], given: Attrs) -> Checked:
        attrs = self.signature.resolve([tensor.dtype for tensor in inputs], given)
        facts = [tensor._fact for tensor in inputs]
        for fact, is_constant in zip(facts, self.constant_mask(attrs), strict=True):
            if not is_constant:
                fact.value = None
        outputs = self.infer(facts, attrs)
        for fact in outputs:
            require_memory(fact)
        kernel = self.bind_kernel(attrs, inputs=facts)
        counts = (shapes.element_count(fact.shape) or 0 for fact in outputs)
        if self._is_large(inputs) or (not self.elementwise and sum(counts) >= LARGE):
            kernel = _large_ops().kernel_for(self, attrs, facts, kernel)
        if (recording := profiling.recording) is not None:
            kernel = recording.timed(kernel, self, attrs, profiling.Kind.EAGER)
        return kernel, attrs, [fact.dtype for fact in outputs]

    def forget_checked_calls(self) -> None:
        """Makes later eager calls bind their kernels afresh."""
        self.checked_calls.clear()
        checked_by_dtype(self.name).clear()

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def fits_in_memory(fact: Fact) -> bool:
    return (
        not shapes.is_static(fact.shape) or math.prod(fact.shape) * fact.dtype.size <= MEMORY_LIMIT
    )


def require_memory(fact: Fact) -> None:
    if not fits_in_memory(fact):
        raise MemoryError(
            f"a {fact.dtype.name} tensor of shape {shapes.format_shape(fact.shape)} is larger "
            "than this machine's memory"
        )


def define(name: str, arguments: str, attributes: str = "", **rules: Any) -> Op:
    """Creates and registers an op. See `Op` for the rules, and `signature` for the two texts."""
    op = Op(name, arguments, attributes, **rules)
    registry.register(op)
    return op
