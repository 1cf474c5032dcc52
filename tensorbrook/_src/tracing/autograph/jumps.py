"""Turning `return`, `break` and `continue` into flags, which a tensor can decide.

A jump sets its flag, and the statements that it would skip run under `if not flag`.
"""

from __future__ import annotations

import ast
import copy
import itertools
from typing import NamedTuple

from tensorbrook._src.tracing.autograph import syntax
from tensorbrook._src.tracing.autograph.source import Unconvertible
from tensorbrook._src.tracing.autograph.syntax import RESULT, RETURNED, RUNTIME

_JUMPS = (ast.Return, ast.Break, ast.Continue)


class _LoopFlags(NamedTuple):
    broke: str
    continued: str


def is_flag(name: str) -> bool:
    return name.startswith((RETURNED, RUNTIME + "broke", RUNTIME + "continued"))


def stop_flags(loop: ast.AST) -> list[str]:
    """The flags that end a loop once `lower_jumps` has passed."""
    return getattr(loop, "stop_flags", [])


def _always_leaves(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return isinstance(last, (*_JUMPS, ast.Raise))


def _unless(flags: set[str], block: list[ast.stmt]) -> list[ast.stmt]:
    for flag in sorted(flags) if block else ():
        guard = ast.If(ast.copy_location(syntax.load(flag), block[0]), [ast.Pass()], block)
        block = [ast.copy_location(guard, block[0])]
    return block


def _set(flag: str, value: bool, at: ast.AST) -> ast.stmt:
    return syntax.assign(flag, ast.Constant(value), at)


class _Lowering:
    def __init__(self, lowers_returns: bool) -> None:
        self._lowers_returns = lowers_returns
        self._serial = itertools.count()

    def block(self, block: list[ast.stmt], loop: _LoopFlags | None) -> set[str]:
        """Rewrites a block in place, and returns the flags that it may set."""
        pending, lowered = block[::-1], []
        while pending:
            statement = pending.pop()
            if isinstance(statement, ast.If) and pending and self._has_jump(statement):
                # What follows belongs to the branch that stays, and then needs no second `if`.
                leaving = _always_leaves(statement.body), _always_leaves(statement.orelse)
                if any(leaving):
                    (statement.orelse if leaving[0] else statement.body).extend(pending[::-1])
                    pending = []
            statements, flags = self._statement(statement, loop)
            lowered += statements
            if flags:
                rest = pending[::-1]
                block[:] = lowered
                later = self.block(rest, loop)
                block += _unless(flags, rest)
                return flags | later
        block[:] = lowered
        return set()

    def _has_jump(self, statement: ast.stmt) -> bool:
        return syntax.contains([statement], _JUMPS)

    def _statement(
        self, node: ast.stmt, loop: _LoopFlags | None
    ) -> tuple[list[ast.stmt], set[str]]:
        if isinstance(node, ast.Return) and self._lowers_returns:
            result = syntax.assign(RESULT, node.value or ast.Constant(None), node)
            return [result, _set(RETURNED, True, node)], {RETURNED}
        if isinstance(node, ast.Break | ast.Continue) and loop:
            flag = loop.broke if isinstance(node, ast.Break) else loop.continued
            return [_set(flag, True, node)], {flag}
        if isinstance(node, syntax.LOOPS):
            return self._loop(node, loop)
        if isinstance(node, ast.Try | ast.TryStar):
            return [node], self._try(node, loop)
        return [node], set().union(*(self.block(block, loop) for block in syntax.blocks(node)))

    def _try(self, node: ast.Try | ast.TryStar, loop: _LoopFlags | None) -> set[str]:
        if self.block(node.finalbody, loop):
            raise Unconvertible("it jumps out of a `finally` block. Move the jump")
        flags = self.block(node.body, loop)
        others = [
            self.block(block, loop) for block in (node.orelse, *(h.body for h in node.handlers))
        ]
        node.orelse = _unless(flags, node.orelse)
        return flags.union(*others)

    def _loop(
        self, node: ast.For | ast.While, outer: _LoopFlags | None
    ) -> tuple[list[ast.stmt], set[str]]:
        serial = next(self._serial)
        own = _LoopFlags(f"{RUNTIME}broke{serial}", f"{RUNTIME}continued{serial}")
        flags = self.block(node.body, own)
        if own.continued in flags:
            node.body.insert(0, _set(own.continued, False, node))
        stops = flags - {own.continued}
        node.stop_flags = sorted(stops)  # type: ignore[union-attr]
        orelse, node.orelse = node.orelse, []
        later = self.block(orelse, outer)
        start = [_set(own.broke, False, node)] if own.broke in flags else []
        if stops and isinstance(node, ast.While) and syntax.contains([node.test], ast.NamedExpr):
            # The test is skipped after a jump, which for an assignment takes a statement.
            test = syntax.assign(f"{RUNTIME}test{serial}", node.test, node.test)
            start.append(copy.deepcopy(test))
            node.body += _unless(stops, [test])
            node.test = ast.copy_location(syntax.load(f"{RUNTIME}test{serial}"), node.test)
        return [*start, node, *_unless(stops, orelse)], (stops - {own.broke}) | later


def lower_jumps(function: ast.FunctionDef) -> None:
    body = function.body
    conditional = [n for n in syntax.walk_scope(body) if isinstance(n, (ast.If, *syntax.LOOPS))]
    if not conditional:
        return
    lowers_returns = syntax.contains(conditional, ast.Return)
    last = body[-1]
    if lowers_returns and not _always_leaves(body):
        body.append(ast.copy_location(ast.Return(None), last))
    _Lowering(lowers_returns).block(body, None)
    if lowers_returns:
        body.insert(0, _set(RETURNED, False, body[0]))
        body.append(ast.copy_location(ast.Return(syntax.load(RESULT)), last))
