"""Defining ops and registering kernels, for plug-ins."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NoReturn

from tensorbrook._src.autodiff.registration import adapted_gradient
from tensorbrook._src.core import errors, kernels, plugins, registry
from tensorbrook._src.core.dtypes import DType, as_dtype
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Attrs, Effect, Op, Rule
from tensorbrook._src.core.plugins import PluginError
from tensorbrook._src.core.signature import Signature
from tensorbrook._src.extension import rules
from tensorbrook._src.library.raw_ops import raw_op

# As in TensorFlow, where "Addons>Gelu" keeps a package's names apart.
_OP_NAME = re.compile(r"[A-Z]\w*(>[A-Z]\w*)*", re.ASCII)
_DEVICE_TYPE = re.compile(r"[A-Z][A-Z0-9_]*")


class PluginOp(Op):
    """An op whose kernels are all in the table of kernels, and are not trusted."""

    def bind_kernel(
        self, attrs: Attrs, kernel: Rule | None = None, inputs: Sequence[Fact] = ()
    ) -> Rule:
        if kernel is None and (found := kernels.find(self, "CPU", attrs)) is not None:
            return rules.guarded_kernel(self, found, attrs)
        if kernel is None and self.expand is None:
            return functools.partial(self._lack_kernel, attrs)
        return super().bind_kernel(attrs, kernel, inputs)

    def _lack_kernel(self, attrs: Attrs, *values: Any) -> NoReturn:
        dtype = kernels.main_dtype(self, attrs)
        others = [key for key in kernels.KERNELS.entries if key.startswith(f"{self.name} ")]
        message = f"{self.name} has no CPU kernel{f' for {dtype.name}' if dtype else ''}"
        raise errors.NotFoundError(None, None, f"{message}. Its kernels are {others}")


def _parse(name: str, arguments: str, attributes: str) -> Signature:
    try:
        signature = Signature(arguments, attributes)
    except (ValueError, TypeError, SyntaxError, AttributeError) as error:
        raise PluginError(
            f"Cannot read the signature of {name}, {arguments!r} with {attributes!r}: {error}. "
            'Write it like "x: T, n: int32 -> y: T" with "T: floats; scale: float = 1.0"'
        ) from None
    names = [*(arg.name for arg in signature.inputs), *signature.attrs]
    for each in [*names, *(arg.name for arg in signature.outputs)]:
        if not re.fullmatch(r"[A-Za-z]\w*", each) or [*names, "name"].count(each) > 1:
            raise PluginError(f"{name} cannot have an input, output or attribute named {each!r}")
    for arg in (*signature.inputs, *signature.outputs):
        uses = {arg.type_attr or arg.type_list_attr: "type", arg.number_attr: "int"}
        for attr, kind in uses.items():
            if attr and getattr(signature.attrs.get(attr), "kind", None) != kind:
                raise PluginError(f"{name}: {arg.name!r} needs {attr!r} to be a {kind} attribute")
    if any(attr.kind == "func" for attr in signature.attrs.values()):
        raise PluginError(f"{name}: a plug-in's op cannot hold a function")
    return signature


def define_op(
    name: str,
    arguments: str,
    attributes: str = "",
    *,
    shape: Callable[..., Any] | None = None,
    decomposition: Callable[..., Any] | None = None,
    kernel: Callable[..., Any] | None = None,
    gradient: Callable[..., Any] | None = None,
    constants: Sequence[str] = (),
    stateful: bool = False,
    reaches: Literal["files", "python"] | None = None,
) -> Callable[..., Any]:
    """Registers an op, and returns it as a function. It also becomes `tf.raw_ops.<name>`.

    `arguments` reads like "x: T, n: int32 -> y: T", and `attributes` like "T: floats; a: int = 1".
    The first three rules take one argument for each input, and any attributes by name. With
    several outputs they return a flat list.

    shape: from `TensorInfo`s to shapes. It raises ValueError for inputs that do not fit. Without
        it, shapes follow from the decomposition, or are unknown until the op has run.
    decomposition: the op in terms of other ops, which the compiler fuses. It stands in for any
        other rule that is missing.
    kernel: from NumPy arrays to NumPy arrays, for every dtype. See also `register_kernel`.
    gradient: as for `tf.RegisterGradient`: from `(op, *grads)` to a gradient for each input.
    constants: the inputs whose values the shapes depend on.
    stateful: it has effects or is random, so each use runs, in program order.
    reaches: "files" if it writes or deletes files, "python" if it runs code that its inputs or
        attributes choose. A loaded model then needs permission to run it.
    """
    if not isinstance(name, str) or not _OP_NAME.fullmatch(name):
        raise PluginError(f"The name of an op is like 'Swish' or 'Package>Swish', not {name!r}")
    signature = _parse(name, arguments, attributes)
    if unknown := set(constants) - {arg.name for arg in signature.inputs}:
        raise PluginError(f"`constants` lists {sorted(unknown)}, which are not inputs of {name}")
    if reaches not in (None, "files", "python"):
        raise PluginError(f"`reaches` of {name} is 'files', 'python' or None, not {reaches!r}")
    if gradient is not None and not callable(gradient):
        raise PluginError(f"The gradient of {name} must be a function, not {gradient!r}")
    given = {"shape rule": shape, "decomposition": decomposition, "kernel": kernel}
    shape, decomposition, kernel = (
        None if rule is None else rules.adopt(rule, signature, f"The {role} of {name}")
        for role, rule in given.items()
    )
    declared = shape and rules.shape_rule(shape, signature, constants)
    expand = decomposition and rules.expansion(decomposition, signature, declared)
    op = PluginOp(
        name,
        arguments,
        attributes,
        shape=declared or rules.shapes_of_expansion(expand, signature, constants),
        expand=expand,
        gradient=gradient and adapted_gradient(gradient),
        constants=tuple(constants),
        effect=Effect.EXTERNAL if stateful or reaches or not signature.outputs else Effect.NONE,
        reaches=reaches,
    )
    registry.find_without_loading_plugins(name)  # A built-in op of this name may not be loaded yet.
    registry.OPS.add(name, op)
    if kernel is not None:
        kernels.add(op, kernel, "CPU", [None])
    return op_function(name)


def op_function(name: str) -> Callable[..., Any]:
    """`tf.raw_ops.<name>`, taking positional arguments too."""
    raw = raw_op(name)
    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = inspect.Signature(
        [each.replace(kind=positional) for each in inspect.signature(raw).parameters.values()]
    )

    @functools.wraps(raw)
    def function(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(parameters.parameters):
            raise TypeError(f"{name} takes {parameters}, but got {len(args)} arguments.")
        return raw(**dict(zip(parameters.parameters, args, strict=False)), **kwargs)

    function.__signature__ = parameters  # type: ignore[attr-defined]
    return function


def register_kernel(
    op_name: str,
    kernel: Callable[..., Any],
    *,
    device: str = "CPU",
    dtypes: Iterable[DType | str] | None = None,
) -> None:
    """Gives an op a kernel on a type of device, for some dtypes or for all that have no other.

    The dtype that counts is the op's attribute `T` or `dtype`, or else that of its first input.
    """
    op = registry.find(op_name) if isinstance(op_name, str) else None
    if op is None:
        raise PluginError(f"There is no op named {op_name!r} to register a kernel for")
    if not isinstance(device, str) or not _DEVICE_TYPE.fullmatch(device):
        raise PluginError(f"`device` is a type of device, such as 'CPU', not {device!r}")
    if device == "CPU" and not isinstance(op, PluginOp):
        raise PluginError(f"The CPU kernel of {op_name} is built in, and cannot be replaced")
    extras = () if device == "CPU" else ("context",)
    adopted = rules.adopt(kernel, op.signature, f"A kernel of {op_name}", extras)
    try:
        listed: Any = [dtypes] if isinstance(dtypes, str | DType) else dtypes
        chosen = [None] if dtypes is None else [as_dtype(dtype) for dtype in listed]
    except TypeError as error:
        raise PluginError(f"The dtypes of a kernel of {op_name}: {error}") from None
    with plugins.all_or_nothing():
        kernels.add(op, adopted, device, chosen)
