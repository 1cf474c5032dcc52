"""Walks the public namespaces of tensorbrook and of TensorFlow."""

import dis
import enum
import functools
import importlib
import inspect
import pkgutil
import typing

import tensorbrook

# `unittest` has these in only some versions of Python, and the page must be the same in all.
_OF_SOME_PYTHONS = """
    assertDictContainsSubset assertEndsWith assertIsSubclass assertNotEndsWith assertNotIsSubclass
    assertNotStartsWith assertRaisesRegexp
"""


def resolve(root, path):
    """What a path such as "tf.nn.relu" is, with `root` as tf."""
    return functools.reduce(getattr, path.split(".")[1:], root)


def public_names(module):
    return sorted(name for name in dir(module) if not name.startswith("_"))


def namespaces(module=tensorbrook):
    """By path, each of tensorbrook's public modules that follows one of TensorFlow's."""
    found = {module.__name__.replace("tensorbrook", "tf", 1): module}
    for child in pkgutil.iter_modules(vars(module).get("__path__", ())):
        if not child.name.startswith("_") and child.name != "extend":
            found |= namespaces(importlib.import_module(f"{module.__name__}.{child.name}"))
    return found


def counted_names(real_tf, path):
    """TensorFlow's functions and classes that count towards the coverage of a namespace."""
    module = resolve(real_tf, path)
    return [
        name
        for name in public_names(module)
        if callable(getattr(module, name))
        and typing.get_origin(getattr(module, name)) is not typing.Union  # Callable before 3.14.
        and "experimental" not in name.lower()
        and not name.startswith("LinearOperator")
    ]


def missing_names(real_tf, path):
    implemented = set(dir(resolve(tensorbrook, path)))
    return [name for name in counted_names(real_tf, path) if name not in implemented]


def missing_members(ours, theirs):
    """The public members of one of TensorFlow's classes that our class neither has nor assigns."""
    assigned = {
        instruction.argval
        for kind in ours.__mro__
        for method in vars(kind).values()
        if inspect.isfunction(method)
        for instruction in dis.get_instructions(method)
        if instruction.opname == "STORE_ATTR"
    }
    declared = {name for kind in ours.__mro__ for name in inspect.get_annotations(kind)}
    known = {*dir(ours), *assigned, *declared, *_OF_SOME_PYTHONS.split()}
    return [name for name in public_names(theirs) if name not in known]


def _shown_default(value):
    """A default in a form that does not depend on the library that it belongs to."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown_default, value))}]"
    if type(value) is object:
        return "<not given>"
    if isinstance(value, float):  # An op's attributes are single precision in TensorFlow.
        return f"{value:.7g}"
    return value.__name__.removesuffix("_v2") if callable(value) else repr(value)


def parameters(function, skip=0, keywords_only=False):
    """Each parameter as it would be written; None if Python cannot tell them."""
    try:
        found = list(inspect.signature(function).parameters.values())[skip:]
    except (TypeError, ValueError):
        return None
    written = []
    for each in found:
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            written.append("*" if each.kind is each.VAR_POSITIONAL else "**")
            continue
        marker = "*" * (each.kind is each.KEYWORD_ONLY and not keywords_only)
        default = "" if each.default is each.empty else f"={_shown_default(each.default)}"
        written.append(f"{marker}{each.name}{default}")
    return written


def method_parameters(owner, name):
    method = getattr(owner, name)
    if not inspect.isfunction(method) and not inspect.ismethod(method):
        return None
    takes_self = inspect.isfunction(inspect.getattr_static(owner, name))
    return parameters(method, skip=takes_self)
