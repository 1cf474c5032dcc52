"""Small helpers to read and build syntax trees."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

# Every name that converted code adds starts with this. By itself it names the `Converter`.
RUNTIME = "ag__"
RETURNED, RESULT = RUNTIME + "returned", RUNTIME + "result"

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
LOOPS = (ast.For, ast.While)


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all inside them, except what is inside a nested function or class."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, SCOPES):
            pending += ast.iter_child_nodes(node)


def contains(nodes: Iterable[ast.AST], kinds: Any) -> bool:
    return any(isinstance(node, kinds) for node in walk_scope(nodes))


def blocks(statement: ast.AST) -> list[list[ast.stmt]]:
    """The lists of statements that a compound statement holds."""
    if isinstance(statement, (*SCOPES, ast.expr)):
        return []
    clauses = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    own = [getattr(statement, field, None) for field in ("body", "orelse", "finalbody")]
    return [block for block in own if block] + [clause.body for clause in clauses]


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr, at: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), at)


def call(owner: str, method: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(load(owner), method, ast.Load()), list(args), [])


def thunk(body: ast.expr, *parameters: str) -> ast.Lambda:
    arguments = ast.arguments([], [ast.arg(name) for name in parameters], None, [], [], None, [])
    return ast.Lambda(arguments, body)


def tuple_of(items: Iterable[ast.expr]) -> ast.Tuple:
    return ast.Tuple(list(items), ast.Load())


def last_name(node: ast.expr) -> str | None:
    """`c` for `c`, `a.b.c` and `a.b.c(...)`."""
    if isinstance(node, ast.Call):
        node = node.func
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)
