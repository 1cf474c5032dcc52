"""Rewriting a function so that its control flow asks the `Converter` what to do.

Blocks stay where they are, in the function's own frame, with their own line numbers:

    ag__if0 = ag__.if_(test, state)         ag__loop0 = ag__.while_(state, options)
    if ag__if0.enter_then(): ...            while ag__loop0.proceed(test): ...
    if ag__if0.enter_else(): ...
    ag__if0.finish()                        for x in ag__.for_(items, state, options, stops): ...

For a Python value these act as the original statements do. For a tensor they run every block once,
each while a graph of its own is the default. `state` gives access to the variables in question.
"""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.tracing.autograph import jumps, syntax
from tensorbrook._src.tracing.autograph.liveness import Flow, Liveness
from tensorbrook._src.tracing.autograph.syntax import RUNTIME, call, load, thunk, tuple_of

_CONTROL = (ast.If, *syntax.LOOPS)
_SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)
_PYTHON_COMPARISONS = (ast.Is, ast.IsNot, ast.In, ast.NotIn)
_PYTHON_PREDICATES = frozenset({"isinstance", "issubclass", "hasattr", "callable"})


def _is_python(test: ast.expr) -> bool:
    """Whether a condition is plainly not a tensor."""
    match test:
        case ast.Compare(ops=operators):
            return all(isinstance(operator, _PYTHON_COMPARISONS) for operator in operators)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _is_python(operand)
        case ast.BoolOp(values=values):
            return all(map(_is_python, values))
        case ast.Call(func=ast.Name(id=name)):
            return name in _PYTHON_PREDICATES
    return isinstance(test, ast.Constant)


def _can_defer(nodes: Sequence[ast.AST]) -> bool:
    """Whether expressions mean the same inside a lambda."""
    return not syntax.contains(nodes, (ast.NamedExpr, *_SUSPENDING))


def _is_path(node: ast.expr, assigned: set[str]) -> bool:
    """Whether an expression such as `self.items[0]` names the same place throughout a statement."""
    match node:
        case ast.Name(id=name):
            return name not in assigned
        case ast.Attribute(value=owner):
            return _is_path(owner, assigned)
        case ast.Subscript(value=owner, slice=ast.UnaryOp(operand=key) | key):
            is_fixed = isinstance(key, ast.Constant) or _is_path(key, assigned)
            return is_fixed and _is_path(owner, assigned)
    return False


def _places(nodes: Sequence[ast.AST], assigned: set[str]) -> list[ast.expr]:
    """The attributes and items that these nodes assign, as (text, owner, key, is_item)."""
    found = {}
    for node in syntax.walk_scope(nodes):
        if (
            isinstance(node, ast.Attribute | ast.Subscript)
            and isinstance(node.ctx, ast.Store)
            and _is_path(node, assigned)
        ):
            is_item = isinstance(node, ast.Subscript)
            key = node.slice if isinstance(node, ast.Subscript) else ast.Constant(node.attr)
            text = ast.unparse(node)
            locate = thunk(tuple_of(copy.deepcopy([node.value, key])))
            found[text] = tuple_of([ast.Constant(text), locate, ast.Constant(is_item)])
    return [found[text] for text in sorted(found)]


def _state(flow: Flow, nodes: Sequence[ast.AST]) -> ast.expr:
    names: Any = [tuple(sorted(part)) for part in flow]
    variables = thunk(tuple_of(map(load, names[0])))
    places = tuple_of(_places(nodes, flow.assigned))
    return thunk(call(RUNTIME, "State", variables, *map(ast.Constant, names), places))


def _guarded(block: list[ast.stmt]) -> list[ast.stmt]:
    """An exception that leaves the block must not leave a branch or a loop open."""
    statement = ast.With([ast.withitem(call(RUNTIME, "Guard"))], block)
    return [ast.copy_location(statement, block[0])]


class _Rewriter(ast.NodeTransformer):
    """Rewrites the body of one function."""

    def __init__(self, flows: dict[ast.AST, Flow], receiver: str | None) -> None:
        self._flows = flows
        # In a method: its first parameter, for `super()`.
        self._receiver = receiver
        self._serial = itertools.count()

    def block(self, block: list[ast.stmt], guarded: bool = False) -> list[ast.stmt]:
        guarded = guarded and syntax.contains(block, _CONTROL)
        holder = ast.Module(block, [])
        self.generic_visit(holder)
        return _guarded(holder.body) if guarded else holder.body

    def _unchanged(self, node: ast.AST) -> ast.AST:
        return node

    # The methods of a class are converted when they are called.
    visit_ClassDef = visit_AsyncFunctionDef = visit_arguments = _unchanged

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        is_exempt = any(syntax.last_name(d) == "do_not_convert" for d in node.decorator_list)
        if not is_exempt and not syntax.contains(node.body, _SUSPENDING):
            convert_function(node, is_method=False)
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        node.items = [self.visit(item) for item in node.items]
        node.body = self.block(node.body, guarded=True)
        return node

    def visit_Try(self, node: ast.Try | ast.TryStar) -> ast.AST:
        for block in syntax.blocks(node):
            block[:] = self.block(list(block), guarded=True)
        return node

    visit_TryStar = visit_Try

    def visit_If(self, node: ast.If) -> Any:
        if _is_python(node.test):
            return self.generic_visit(node)
        name = f"{RUNTIME}if{next(self._serial)}"
        state = _state(self._flows[node], node.body + node.orelse)
        start = call(RUNTIME, "if_", self.visit(node.test), state)
        statements = [
            syntax.assign(name, start, node),
            ast.If(call(name, "enter_then"), self.block(node.body), []),
            ast.If(call(name, "enter_else"), self.block(node.orelse) or [ast.Pass()], []),
            ast.Expr(call(name, "finish")),
        ]
        return [ast.copy_location(statement, node.test) for statement in statements]

    def _loop_arguments(self, node: ast.For | ast.While, head: ast.expr) -> list[ast.expr]:
        options: ast.expr = ast.Constant(None)
        for statement in node.body:
            match statement:
                case ast.Expr(value=ast.Call() as c) if syntax.last_name(c) == "set_loop_options":
                    c.func = call(RUNTIME, "LoopOptions").func
                    options = thunk(c)
                    node.body[node.body.index(statement)] = ast.Pass()
        return [_state(self._flows[node], [head, *node.body]), options]

    def visit_While(self, node: ast.While) -> Any:
        name = f"{RUNTIME}loop{next(self._serial)}"
        start = call(RUNTIME, "while_", *self._loop_arguments(node, node.test))
        stops = [ast.UnaryOp(ast.Not(), load(flag)) for flag in jumps.stop_flags(node)]
        test = ast.BoolOp(ast.And(), [*stops, node.test]) if stops else node.test
        loop = ast.While(call(name, "proceed", self.visit(test)), self.block(node.body), [])
        return [syntax.assign(name, start, node.test), ast.copy_location(loop, node.test)]

    def visit_For(self, node: ast.For) -> ast.AST:
        arguments = self._loop_arguments(node, node.target)
        stops = thunk(tuple_of(map(load, jumps.stop_flags(node))))
        items = call(RUNTIME, "for_", self.visit(node.iter), *arguments, stops)
        loop = ast.For(node.target, items, self.block(node.body), [])
        return ast.copy_location(loop, node.iter)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        if _is_python(node.test) or not _can_defer([node]):
            return self.generic_visit(node)
        message = thunk(self.visit(node.msg) if node.msg else ast.Constant(None))
        node.test = call(RUNTIME, "assert_", self.visit(node.test), message)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            if self._receiver and not node.args:  # It may end up inside a lambda.
                node.args = [load("__class__"), load(self._receiver)]
        else:
            node.func = ast.copy_location(call(RUNTIME, "callee", node.func), node.func)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not) or _is_python(node):
            return self.generic_visit(node)
        return ast.copy_location(call(RUNTIME, "not_", self.visit(node.operand)), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        if _is_python(node) or not _can_defer(node.values[1:]):
            return self.generic_visit(node)
        method = "and_" if isinstance(node.op, ast.And) else "or_"
        *earlier, result = [self.visit(value) for value in node.values]
        for value in reversed(earlier):
            result = call(RUNTIME, method, value, thunk(result))
        return ast.copy_location(result, node) if hasattr(node, "lineno") else result

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if _is_python(node.test) or not _can_defer([node.body, node.orelse]):
            return self.generic_visit(node)
        branches = [thunk(self.visit(branch)) for branch in (node.body, node.orelse)]
        return ast.copy_location(call(RUNTIME, "if_exp", self.visit(node.test), *branches), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """`a < b < c` is `a < b and b < c`, with `b` evaluated once."""
        if len(node.ops) == 1 or _is_python(node) or not _can_defer([node]):
            return self.generic_visit(node)
        left, middle = (f"{RUNTIME}operand{next(self._serial)}" for _ in range(2))
        first = ast.Compare(load(left), node.ops[:1], [load(middle)])
        rest = ast.copy_location(
            ast.Compare(load(middle), node.ops[1:], node.comparators[1:]), node
        )
        both = thunk(call(RUNTIME, "and_", first, thunk(self.visit(rest))), left, middle)
        operands = [self.visit(node.left), self.visit(node.comparators[0])]
        return ast.copy_location(ast.Call(both, operands, []), node)


def convert_function(function: ast.FunctionDef, is_method: bool) -> None:
    """Rewrites a function in place."""
    has_control = syntax.contains(function.body, _CONTROL)
    declarations = (ast.Global, ast.Nonlocal)
    docstring = function.body[:1] if ast.get_docstring(function, clean=False) is not None else []
    function.body = function.body[len(docstring) :]
    flows = {}
    hoisted: list[ast.stmt] = []
    if has_control:
        jumps.lower_jumps(function)
        flows = Liveness(function).flows
        # A declaration has to precede every mention of its names, also those that are added here.
        for node in list(syntax.walk_scope([ast.Module(function.body, [])])):
            for block in syntax.blocks(node):
                hoisted += [s for s in block if isinstance(s, declarations)]
                block[:] = [ast.Pass() if isinstance(s, declarations) else s for s in block]
    positional = [*function.args.posonlyargs, *function.args.args]
    rewriter = _Rewriter(flows, positional[0].arg if is_method and positional else None)
    function.body = docstring + hoisted + rewriter.block(function.body, guarded=True)
