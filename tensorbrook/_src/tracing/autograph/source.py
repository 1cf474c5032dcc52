"""Finding the syntax tree of a function, with the line numbers that it has in its file."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import itertools
import linecache
import tokenize
from types import CodeType
from typing import Any


class Unconvertible(Exception):
    """Says why a function has to be traced as it is."""


_NO_SOURCE = (
    "its source code is not available, as happens in a REPL or with `python -c`. "
    "Define it in a file"
)


def _parameter_names(node: ast.FunctionDef | ast.Lambda) -> list[str]:
    arguments = node.args
    return [arg.arg for arg in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]


def _has_parameters_of(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    names, count = _parameter_names(node), code.co_argcount + code.co_kwonlyargcount
    # The compiled names of private parameters start with the name of their class.
    return len(names) == count and all(map(str.endswith, code.co_varnames, names))


def _find_definition(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    """Parses the function alone, since its file may be long."""
    skipped = code.co_firstlineno - 1
    block = inspect.getblock(lines[skipped:])
    is_indented = bool(block) and block[0][0] in " \t"
    padding = "\n" * (skipped - 1) + "if 1:\n" if is_indented else "\n" * skipped
    body: Any = ast.parse(padding + "".join(block)).body
    node = (body[0].body if is_indented else body)[0] if body else None
    matches = isinstance(node, ast.FunctionDef) and node.name == code.co_name
    return node if matches and _has_parameters_of(node, code) else None  # type: ignore[arg-type]


@functools.lru_cache(maxsize=4)
def _lambdas_in(text: str) -> list[ast.Lambda]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Lambda)]


def _find_lambda(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    """A line may hold several lambdas. This is the innermost that holds all of the bytecode."""
    spans: list[Any] = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if column is not None and (column, end_column) != (0, 0)
    ]
    candidates = [
        node
        for node in _lambdas_in("".join(lines))
        if node.lineno == code.co_firstlineno
        and _has_parameters_of(node, code)
        and all(
            (node.body.lineno, node.body.col_offset) <= start
            and end <= (node.body.end_lineno, node.body.end_col_offset)
            for start, end in spans
        )
    ]
    if not candidates or (len(candidates) > 1 and not spans):
        return None
    node = copy.deepcopy(candidates[-1])
    result = ast.copy_location(ast.Return(node.body), node.body)
    fields: Any = {"name": "lambda_", "args": node.args, "body": [result], "decorator_list": []}
    return ast.copy_location(ast.FunctionDef(**fields), node)


class _PrivateNames(ast.NodeTransformer):
    """Spells out `__name` as the compiler does in a class, since the function leaves its class."""

    def __init__(self, class_name: str) -> None:
        self._prefix = "_" + class_name.lstrip("_")

    def _spelled(self, name: str) -> str:
        return self._prefix + name if name.startswith("__") and not name.endswith("__") else name

    def generic_visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.ClassDef():
                return node
            case ast.Name():
                node.id = self._spelled(node.id)
            case ast.Attribute():
                node.attr = self._spelled(node.attr)
            case ast.arg():
                node.arg = self._spelled(node.arg)
            case ast.FunctionDef():
                node.name = self._spelled(node.name)
            case ast.Global() | ast.Nonlocal():
                node.names = [self._spelled(name) for name in node.names]
        return super().generic_visit(node)


def _enclosing_class(code: CodeType) -> str | None:
    """In `A.f.<locals>.g`, a class is a part that is followed by neither `<locals>` nor the end."""
    parts = code.co_qualname.split(".")
    pairs = itertools.pairwise(parts)
    classes = [part for part, after in pairs if part[0] != "<" and after != "<locals>"]
    return classes[-1] if classes else None


def parse_function(code: CodeType, module_globals: dict[str, Any]) -> ast.FunctionDef:
    """A fresh tree, without what ran when the function was defined: decorators and defaults."""
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, module_globals)
    try:
        node = (_find_lambda if code.co_name == "<lambda>" else _find_definition)(code, lines)
    except (SyntaxError, tokenize.TokenError):
        node = None
    if node is None:
        raise Unconvertible(_NO_SOURCE)
    node.decorator_list, node.returns = [], None
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for parameter in ast.iter_child_nodes(node.args):
        parameter.annotation = None  # type: ignore[attr-defined]
    if class_name := _enclosing_class(code):
        _PrivateNames(class_name).visit(node)
    return node
