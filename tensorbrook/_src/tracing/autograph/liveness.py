"""Which variables a statement may assign, and which of them later code may read."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tensorbrook._src.tracing.autograph import jumps, syntax

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Flow(NamedTuple):
    """Of one `if`, `while` or `for` statement."""

    assigned: set[str]
    # Those that may be read after it or, for a loop, in its next step.
    live: set[str]
    # Those that a loop's body may read before it assigns them.
    read_first: set[str]


def _declared(nodes: Iterable[ast.AST], kinds: type | tuple[type, ...]) -> set[str]:
    found = (node for node in syntax.walk_scope(nodes) if isinstance(node, kinds))
    return {name for node in found for name in node.names}  # type: ignore[attr-defined]


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these nodes bind or delete in their own scope."""
    names: set[str] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.comprehension):
            pending += node.ifs
        elif not (isinstance(node, ast.AnnAssign) and node.value is None):
            # Definitions, `except ... as name` and the patterns of `match`.
            if name := getattr(node, "name", None) or getattr(node, "rest", None):
                names.add(name)
            if not isinstance(node, syntax.SCOPES):
                pending += ast.iter_child_nodes(node)
    return names


def _read(nodes: Iterable[ast.AST]) -> set[str]:
    """The names of the enclosing scope that these nodes, or functions among them, read."""
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store):
                names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            body = node.body if isinstance(node.body, list) else [node.body]
            own = {arg.arg for arg in ast.iter_child_nodes(node.args) if isinstance(arg, ast.arg)}
            own |= _bound(body) - _declared(body, ast.Nonlocal)
            names |= (_read(body) - own) | _read([node.args, *getattr(node, "decorator_list", ())])
        elif isinstance(node, _COMPREHENSIONS):
            own = _bound(generator.target for generator in node.generators)
            names |= (_read(ast.iter_child_nodes(node)) - own) | _read([node.generators[0].iter])
        else:
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                names.add(node.target.id)
            names |= _read(ast.iter_child_nodes(node))
    return names


class Liveness:
    """Analyses a function whose jumps are lowered. `flows` has its branches and loops."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.flows: dict[ast.AST, Flow] = {}
        # By the name of a local function: the variables that a call of it reads, and assigns.
        self._reads_of: dict[str, set[str]] = {}
        self._writes_of: dict[str, set[str]] = {}
        self._known_reads: dict[ast.AST, set[str]] = {}
        for node in syntax.walk_scope(function.body):
            if isinstance(node, _DEFINITIONS):
                self._reads_of.setdefault(node.name, set()).update(_read([node]))
                outer = _declared(node.body, ast.Nonlocal) & _bound(node.body)
                self._writes_of.setdefault(node.name, set()).update(outer)
            elif isinstance(node, ast.Assign):
                lambdas = [n for n in syntax.walk_scope([node.value]) if isinstance(n, ast.Lambda)]
                for name in _bound(node.targets) if lambdas else ():
                    self._reads_of.setdefault(name, set()).update(_read(lambdas))
        escaping = _declared(function.body, (ast.Global, ast.Nonlocal))
        self._block(function.body, escaping, escaping)

    def _reads(self, node: ast.AST) -> set[str]:
        if node not in self._known_reads:
            names = _read([node])
            pending = list(names)
            while pending:
                more = self._reads_of.get(pending.pop(), set()) - names
                names |= more
                pending += more
            self._known_reads[node] = names
        return self._known_reads[node]

    def _assigned(self, nodes: Sequence[ast.AST]) -> set[str]:
        names = _bound(nodes)
        if any(self._writes_of.values()):
            for name in set().union(*map(self._reads, nodes)):
                names |= self._writes_of.get(name, set())
        return names

    def _block(self, block: Sequence[ast.stmt], live: set[str], always: set[str]) -> set[str]:
        """From the names that are live after a block to those live before it."""
        for statement in reversed(block):
            live = self._statement(statement, live | always, always)
        return live | always

    def _statement(self, node: ast.stmt, live: set[str], always: set[str]) -> set[str]:
        if isinstance(node, ast.If):
            self._record(node, node.body + node.orelse, live, set())
            before = self._block(node.body, live, always) | self._block(node.orelse, live, always)
            return before | self._reads(node.test)
        if isinstance(node, syntax.LOOPS):
            return self._loop(node, live, always)
        if isinstance(node, ast.With):
            inside = self._block(node.body, live, always) - _bound(node.items)
            return inside.union(*map(self._reads, node.items))
        if isinstance(node, ast.Try | ast.TryStar):
            live = self._block(node.finalbody, live, always)
            caught = set().union(*(self._block(h.body, live, always) for h in node.handlers))
            # An exception may end the body anywhere, so what a handler reads stays live in it.
            handled = set().union(*(self._reads(h) - {h.name} for h in node.handlers))
            after_body = self._block(node.orelse, live, always)
            return self._block(node.body, after_body, always | handled) | caught
        if isinstance(node, ast.Match):
            cases = [self._block(case.body, live, always) for case in node.cases]
            return live.union(self._reads(node), *cases)
        if isinstance(node, ast.Return | ast.Raise):
            return self._reads(node) | always
        return (live - _bound([node])) | self._reads(node)

    def _loop(self, node: ast.For | ast.While, live: set[str], always: set[str]) -> set[str]:
        head = node.test if isinstance(node, ast.While) else node.target
        targets = _bound([head]) if isinstance(node, ast.For) else set()
        tested = self._reads(head) | set(jumps.stop_flags(node))
        read_first = self._block(node.body, set(), set()) - targets
        at_head = live | tested | read_first
        self._block(node.body, at_head, always)
        self._record(node, [head, *node.body], at_head, read_first)
        return at_head | self._reads(node.iter) if isinstance(node, ast.For) else at_head

    def _record(
        self, node: ast.AST, parts: Sequence[ast.AST], live: set[str], read_first: set[str]
    ) -> None:
        assigned = self.flows[node].assigned if node in self.flows else self._assigned(parts)
        self.flows[node] = Flow(assigned, assigned & live, assigned & read_first)
