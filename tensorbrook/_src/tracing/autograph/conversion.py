"""Deciding what to convert, and making converted functions from cached code."""

from __future__ import annotations
import __future__

import ast
import enum
import functools
import inspect
import logging
import opcode
import os
import sys
import weakref
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.tracing.autograph import branches, builtins, loops, source, transform
from tensorbrook._src.tracing.autograph.source import Unconvertible
from tensorbrook._src.tracing.autograph.state import State
from tensorbrook._src.tracing.autograph.syntax import RUNTIME

_LIBRARIES = frozenset(
    {"tensorbrook", "numpy", "scipy", "pandas", "matplotlib", "PIL", "keras", "tf_keras"}
    | {"ml_dtypes", "opt_einsum", "optree", "absl", "tqdm", "_pytest", "tensorflow_probability"}
)
_STANDARD_FOLDER = os.path.dirname(os.__file__)
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
LOGGER = logging.getLogger("tensorbrook.autograph")
# Code without any of these instructions neither branches nor calls, and is not even parsed.
_CONVERTIBLE = frozenset(
    number
    for name, number in opcode.opmap.items()
    if any(part in name for part in ("CALL", "JUMP", "FOR_ITER", "UNARY_NOT", "MAKE_FUNCTION"))
)
# Set on what `do_not_convert` returns.
EXEMPT = "_autograph_exempt"

# By original code: its file, and the converted code or why there is none.
_converted: weakref.WeakKeyDictionary[CodeType, tuple[str, CodeType | str]]
_converted = weakref.WeakKeyDictionary()


class Feature(enum.Enum):
    """Optional parts of the conversion."""

    ALL = "ALL"
    AUTO_CONTROL_DEPS = "AUTO_CONTROL_DEPS"
    ASSERT_STATEMENTS = "ASSERT_STATEMENTS"
    BUILTIN_FUNCTIONS = "BUILTIN_FUNCTIONS"
    EQUALITY_OPERATORS = "EQUALITY_OPERATORS"
    LISTS = "LISTS"
    NAME_SCOPES = "NAME_SCOPES"

    @classmethod
    def all(cls) -> tuple[Feature, ...]:
        return tuple(cls)

    @classmethod
    def all_but(cls, exclude: Any) -> tuple[Feature, ...]:
        excluded = exclude if isinstance(exclude, list | tuple | set) else (exclude,)
        return tuple(feature for feature in cls if feature not in (*excluded, cls.ALL))


def _package_of(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _is_library(function: FunctionType, package: str) -> bool:
    if package in sys.stdlib_module_names:  # A user's module may have such a name too.
        return function.__code__.co_filename.startswith((_STANDARD_FOLDER, "<"))
    return package in _LIBRARIES


def converted_tree(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    tree = source.parse_function(code, function.__globals__)
    transform.convert_function(tree, is_method="__class__" in code.co_freevars)
    return ast.fix_missing_locations(tree)


def _compile(function: FunctionType) -> CodeType:
    """Compiles the converted function inside another, whose parameters are its free variables."""
    code, tree = function.__code__, converted_tree(function)
    LOGGER.info("AutoGraph converts %s", code.co_qualname)
    if LOGGER.isEnabledFor(logging.DEBUG):
        LOGGER.debug("%s", ast.unparse(tree))
    module: Any = ast.parse(f"def outer({', '.join((RUNTIME, *code.co_freevars))}): pass")
    is_global = tree.name not in code.co_freevars
    module.body[0].body = [ast.Global([tree.name], lineno=1, col_offset=0)] * is_global + [tree]
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled: CodeType = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(2):
        compiled = next(each for each in compiled.co_consts if isinstance(each, CodeType))
    return compiled.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _converted_code(function: FunctionType) -> CodeType | str:
    code = function.__code__
    # Code objects from two files may be equal.
    filename, result = _converted.get(code, (None, ""))
    if filename != code.co_filename:
        try:
            result = _compile(function)
        except Unconvertible as error:
            result = str(error)
        except (SyntaxError, RecursionError):
            result = "its blocks are nested too deeply. Split it"
        _converted[code] = code.co_filename, result
    return result


def _copy(function: FunctionType, code: CodeType, closure: Any) -> FunctionType:
    result = FunctionType(code, function.__globals__, function.__name__, None, closure)
    result.__defaults__, result.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return result


def _advise(function: FunctionType, reason: str) -> None:
    """Leaves the reason for the error that comes if the function does test a tensor."""
    if (graph := current_graph()) is not None:
        graph.advice = (
            f"AutoGraph could not convert {function.__qualname__}, because {reason}, "
            "or use tf.cond and tf.while_loop."
        )


def _holds(cell: CellType, value: Any) -> bool:
    try:
        return cell.cell_contents is value
    except ValueError:
        return False


class Converter:
    """Converts functions. Converted code reaches all that it needs through this object."""

    State, Guard, LoopOptions, while_ = State, branches.Guard, loops.LoopOptions, loops.While
    if_, if_exp = staticmethod(branches.if_), staticmethod(branches.if_exp)
    and_, or_ = staticmethod(branches.and_), staticmethod(branches.or_)
    not_, assert_ = staticmethod(branches.not_), staticmethod(branches.assert_)
    for_ = staticmethod(loops.for_)

    def __init__(self, features: Any = None, recursive: bool = True) -> None:
        features = {features} if isinstance(features, Feature) else set(features or ())
        if unsupported := features & {Feature.ALL, Feature.LISTS, Feature.NAME_SCOPES}:
            raise NotImplementedError(f"AutoGraph does not support {unsupported.pop()}.")
        self._recursive = recursive
        self._overloads = builtins.OVERLOADS
        if Feature.BUILTIN_FUNCTIONS in features:
            self._overloads = self._overloads | {id(print): builtins.print_when_run}
        self._cell = CellType(self)

    def callee(self, target: Any) -> Any:
        """What converted code calls in place of `target`."""
        if id(target) in self._overloads:
            return self._overloads[id(target)]
        return self.convert(target) if self._recursive else target

    def convert(self, target: Any) -> Any:
        """`target` with its Python code converted, or itself if it has none to convert."""
        kind = type(target)
        if kind is FunctionType:
            return self._convert_function(target)
        if kind is MethodType:
            function = self.convert(target.__func__)
            return target if function is target.__func__ else MethodType(function, target.__self__)
        if kind is functools.partial:
            return functools.partial(self.callee(target.func), *target.args, **target.keywords)
        if kind is staticmethod:
            return self.convert(target.__func__)
        method = next((vars(c)["__call__"] for c in kind.__mro__ if "__call__" in vars(c)), None)
        if type(method) is not FunctionType or isinstance(target, type):
            return target
        converted = self._convert_function(method)
        return target if converted is method else MethodType(converted, target)

    def _convert_function(self, function: FunctionType) -> Callable[..., Any]:
        code, package = function.__code__, _package_of(function)
        if _is_library(function, package):
            return self._convert_wrapped(function) if package == "tensorbrook" else function
        if RUNTIME in code.co_freevars or _CONVERTIBLE.isdisjoint(code.co_code[::2]):
            return function
        if code.co_flags & _SUSPENDS:
            _advise(function, "it is a generator. Move the condition out of it")
            return function
        converted = _converted_code(function)
        if isinstance(converted, str):
            _advise(function, converted)
            return function
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells[RUNTIME] = self._cell
        return _copy(function, converted, tuple(cells[name] for name in converted.co_freevars))

    def _convert_wrapped(self, wrapper: FunctionType) -> Callable[..., Any]:
        """Reaches the user's function inside one of our decorators, such as `with_name_scope`."""
        wrapped = vars(wrapper).get("__wrapped__")
        if wrapped is None or vars(wrapper).get(EXEMPT) is wrapper.__code__:
            return wrapper
        converted = self.convert(wrapped)
        if converted is wrapped:
            return wrapper
        cells = wrapper.__closure__ or ()
        closure = tuple(CellType(converted) if _holds(cell, wrapped) else cell for cell in cells)
        return _copy(wrapper, wrapper.__code__, closure)


DEFAULT_CONVERTER = Converter()
