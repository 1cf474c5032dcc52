"""Follows imports and assignments, to give the full names that a file's code refers to."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tensorbrook._src.cli.checking.names import may_export

# The dotted names that something may stand for. There are several after branches that differ.
Meanings = tuple[str, ...]
_Scope = collections.ChainMap[str, Meanings]
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_MOST_MEANINGS = 8
_IMPORTERS = ("importlib.import_module", "pytest.importorskip")


class Use(NamedTuple):
    cell: int | None
    line: int
    meanings: Meanings


class Scan(ast.NodeVisitor):
    """Statements are read in order, and a function's body after all the code around it."""

    def __init__(self, package: Sequence[str]) -> None:
        self.uses: list[Use] = []
        self._globals: dict[str, Meanings] = {}
        self._stars: list[str] = []
        # What the code supplies itself, as with `tf.gfile = tf.io.gfile`.
        self.assigned: set[str] = set()
        self._package = package
        self._scope = _Scope(self._globals)
        self._around_class: _Scope | None = None
        self._declared_global: set[str] = set()
        self._cell: int | None = None
        self._functions: list[tuple[_Function, _Scope, int | None]] = []

    def read(self, cells: dict[int | None, ast.Module]) -> None:
        for cell, tree in cells.items():
            self._cell = cell
            self.visit(tree)
        # A function that imports on behalf of the others goes first.
        self._functions.sort(key=lambda each: ast.Global not in map(type, _statements(each[0])))
        for function, around, cell in self._functions:  # Inner functions join the list.
            parameters = [each for each in ast.walk(function.args) if isinstance(each, ast.arg)]
            self._scope = around.new_child({each.arg: () for each in parameters})
            self._cell, self._declared_global = cell, set()
            self._visit_all(_statements(function))

    def _visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def generic_visit(self, node: ast.AST) -> None:
        """Without recursion, since a long sum is as deep as it is long."""
        waiting = list(ast.iter_child_nodes(node))[::-1]
        while waiting:
            child = waiting.pop()
            if isinstance(child, ast.BinOp):
                waiting += child.right, child.left
            else:
                self.visit(child)

    def _use(self, node: ast.expr | ast.alias, meanings: Meanings) -> Meanings:
        if meanings:
            self.uses.append(Use(self._cell, node.lineno, meanings))
        return meanings

    def _bind(self, name: str, meanings: Meanings) -> None:
        if name in self._declared_global:
            self._globals[name] = either([self._globals.get(name, ()), meanings])
        else:
            self._scope[name] = meanings

    def visit_Global(self, node: ast.Global) -> None:
        self._declared_global.update(node.names)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._use(alias, (alias.name,))
            top = alias.name.partition(".")[0]
            self._bind(alias.asname or top, (alias.name if alias.asname else top,))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        package = self._package[: len(self._package) + 1 - node.level] if node.level else []
        module = [*package, *filter(None, [node.module])]
        for alias in node.names:
            if alias.name == "*":
                self._stars += self._use(alias, (".".join(module),))
            else:
                meanings = self._use(alias, (".".join([*module, alias.name]),))
                self._bind(alias.asname or alias.name, meanings)

    def visit_Name(self, node: ast.Name) -> Meanings:
        if isinstance(node.ctx, ast.Store):
            self._bind(node.id, ())
        if node.id in self._scope:
            return self._scope[node.id]
        return self._use(node, self._from_stars(node.id))

    def _from_stars(self, name: str) -> Meanings:
        return tuple(f"{module}.{name}" for module in self._stars if may_export(module, name))

    def exported(self, name: str) -> Meanings:
        """What another file gets when it imports `name` from this one."""
        return self._globals.get(name, self._from_stars(name))

    def visit_Attribute(self, node: ast.Attribute) -> Meanings:
        base: ast.expr = node
        path = ""
        while isinstance(base, ast.Attribute):
            path = f".{base.attr}{path}"
            base = base.value
        meanings = tuple(each + path for each in self.visit(base) or ())
        if isinstance(node.ctx, ast.Store):
            self.assigned.update(meanings)
            meanings = tuple(each.rpartition(".")[0] for each in meanings)
        return self._use(node, meanings)

    def visit_Call(self, node: ast.Call) -> Meanings:
        match node:
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name))]):
                return self._use(node, tuple(f"{each}.{name}" for each in self.visit(owner) or ()))
        function = self.visit(node.func) or ()
        self._visit_all([*node.args, *node.keywords])
        match node.args:
            case [ast.Constant(str(name))] if any(each in _IMPORTERS for each in function):
                return self._use(node, (name,))
        return ()

    def visit_IfExp(self, node: ast.IfExp) -> Meanings:
        self.visit(node.test)
        return either(self.visit(each) or () for each in (node.body, node.orelse))

    def _assign(self, targets: Sequence[ast.expr], value: ast.expr) -> None:
        match targets, value:
            case [ast.Tuple(names)], ast.Tuple(parts) if len(names) == len(parts):
                targets, values = names, [self.visit(part) for part in parts]
            case _:
                values = [self.visit(value)] * len(targets)
        for target, meanings in zip(targets, values, strict=True):
            if isinstance(target, ast.Name):
                self._bind(target.id, meanings or ())
            else:
                self.visit(target)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._assign(node.targets, node.value)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self._assign([node.target], node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit(node.annotation)
        if node.value is not None:
            self._assign([node.target], node.value)

    def _branch(self, *branches: Sequence[ast.AST]) -> None:
        """Afterwards a name means whatever any of the branches left it meaning."""
        scope, outcomes = self._scope, []
        for branch in branches:
            self._scope = scope.new_child()
            self._visit_all(branch)
            outcomes.append(self._scope)
        self._scope = scope
        for name in {name for outcome in outcomes for name in outcome.maps[0]}:
            scope[name] = either(outcome.get(name, ()) for outcome in outcomes)
        for outcome in outcomes:  # Its functions look through it, at what is bound in the end.
            outcome.maps[0].clear()

    def visit_If(self, node: ast.If) -> None:
        self._branch(*_arms(node))

    def visit_Try(self, node: ast.Try) -> None:
        self._branch([*node.body, *node.orelse], *([handler] for handler in node.handlers))
        self._visit_all(node.finalbody)

    def visit_For(self, node: ast.For) -> None:
        self._visit_all([node.iter, node.target, *node.body, *node.orelse])

    def visit_comprehension(self, node: ast.comprehension) -> None:
        self._visit_all([node.iter, node.target, *node.ifs])

    def _comprehend(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> None:
        scope, self._scope = self._scope, self._scope.new_child()
        results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        self._visit_all([*node.generators, *results])
        self._scope = scope

    visit_ListComp = visit_SetComp = visit_GeneratorExp = visit_DictComp = _comprehend

    def visit_Lambda(self, node: _Function) -> None:
        self.visit(node.args)
        around = self._scope if self._around_class is None else self._around_class
        self._functions.append((node, around, self._cell))

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._visit_all([*node.decorator_list, node.returns])
        self.visit_Lambda(node)
        self._bind(node.name, ())

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._visit_all([*node.decorator_list, *node.bases, *node.keywords])
        scope, around_class = self._scope, self._around_class
        self._scope = scope.new_child()
        self._around_class = scope if around_class is None else around_class
        self._visit_all(node.body)
        self._scope, self._around_class = scope, around_class
        self._bind(node.name, ())


def _statements(function: _Function) -> Sequence[ast.AST]:
    return [function.body] if isinstance(function, ast.Lambda) else function.body


def _arms(node: ast.If) -> Iterator[list[ast.AST]]:
    while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
        yield [node.test, *node.body]
        node = node.orelse[0]
    yield [node.test, *node.body]
    yield [*node.orelse]


def either(alternatives: Iterable[Meanings]) -> Meanings:
    return tuple(dict.fromkeys(name for each in alternatives for name in each))[:_MOST_MEANINGS]
