"""The one driver for all rewrites: it rebuilds a graph, node by node, in a single sweep.

A rewrite sees an op about to be added, with its inputs already rewritten, and either gives the
tensors that replace its outputs or declines with None. The ops that it builds are rewritten too.
Constant folding and common subexpressions apply to every op, so they are the driver's own work.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Attrs, Effect, Op
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, infer_values
from tensorbrook._src.graph.replay import nodes_needed, replay
from tensorbrook._src.graph.verify import verify

# Constants up to this many elements are merged by value, and may be made from smaller ones.
_SMALL_CONSTANT = 256
_LARGEST_FOLDED = 1 << 22

# Tests turn this on, to check each graph that a pass gives.
verify_results = False


class Rewrite(NamedTuple):
    function: Callable[[Node], Sequence[Tensor] | None]
    # The ops that it applies to; none means every op.
    roots: tuple[str, ...] = ()
    # The option of `tf.config.optimizer` that switches it.
    option: str = "arithmetic_optimization"


def rewrite(
    *roots: str, option: str = "arithmetic_optimization"
) -> Callable[[Callable[[Node], Any]], Rewrite]:
    return lambda function: Rewrite(function, roots, option)


class RewritingGraph(Graph):
    """A graph that rewrites each node as it is added.

    Without `fold`, only small values that are not floating-point become constants: the shapes and
    axes that other ops need. Without `merge`, equal expressions stay apart.
    """

    def __init__(
        self, name: str, rewrites: Iterable[Rewrite], *, fold: bool = True, merge: bool = True
    ) -> None:
        super().__init__(name)
        self._fold, self._merge = fold, merge
        self.outer = None
        self._rewrites = list(rewrites)
        self._by_root: dict[str, list[Rewrite]] = {}
        self._seen: dict[Hashable, Any] = {}

    @classmethod
    def like(cls, other: Graph | None, name: str) -> Self:
        """An empty graph that rewrites as another does."""
        assert isinstance(other, RewritingGraph)
        graph = cls(name, other._rewrites, fold=other._fold, merge=other._merge)
        graph.location = other.location
        return graph

    def constant(self, value: Array, dtype: DType) -> SymbolicTensor:
        identity: Hashable = id(value)
        if value.size <= _SMALL_CONSTANT and not dtype.is_opaque:
            identity = tuple(value.flat) if value.dtype.hasobject else value.tobytes()
        key = dtype.code, value.shape, identity
        if key not in self._seen:
            self._seen[key] = super().constant(value, dtype)
        return self._seen[key]  # type: ignore[no-any-return]

    def folded(self, tensor: Tensor) -> Tensor:
        value = tensor._fact.value
        return tensor if value is None else self.constant(value, tensor.dtype)

    def _infer_constants(self, node: Node) -> None:
        sizes = [t.fact.value.size for t in node.inputs if t.fact.value is not None]
        if not self._fold:
            for output in node.outputs:
                if output.dtype.is_floating or output.dtype.is_complex:
                    output.fact.value = None
        elif len(sizes) == len(node.inputs) and max(sizes, default=0) > _SMALL_CONSTANT:
            infer_values(node, min(max(sizes), _LARGEST_FOLDED))

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        outputs: Any = super().execute(op, [self.folded(tensor) for tensor in inputs], attrs)
        node = self.nodes[-1]
        key = _expression_key(node) if self._merge else None
        if key in self._seen:
            return list(self._seen[key])
        self._infer_constants(node)
        if not outputs or any(output.fact.value is None for output in outputs):
            replacement = self._rewritten(node)
            outputs = outputs if replacement is None else replacement
        outputs = [self.folded(output) for output in outputs]
        if key is not None:
            self._seen[key] = outputs
        return list(outputs)

    def _rewritten(self, node: Node) -> Sequence[Tensor] | None:
        if node.type not in self._by_root:
            self._by_root[node.type] = [
                each for each in self._rewrites if not each.roots or node.type in each.roots
            ]
        for each in self._by_root[node.type]:
            replacement = each.function(node)
            if replacement is not None:
                # Its replacement has the effect now, so pruning drops it.
                node.effect = Effect.NONE
                return replacement
        return None

    def finish(self, outputs: Iterable[Tensor]) -> Graph:
        """Sets the outputs, and prunes the nodes that neither they nor any effect need."""
        self.outputs = [self.capture(self.folded(output)) for output in outputs]
        self.nodes = nodes_needed(self, [*self.outputs, *self.inputs], effects=True)
        self._seen.clear()
        if verify_results:
            verify(self)
        return self


def _expression_key(node: Node) -> Hashable:
    """Equal for nodes that must give equal results; None where that cannot be said."""
    if node.effect is not Effect.NONE or not node.definition.is_memoized:
        return None
    attrs = [node.attrs[name] for name in node.definition.signature.attrs]
    if any(name.startswith("_") and name != "_gradient" for name in node.attrs):
        return None
    return node.type, tuple(map(id, node.inputs)), *attrs


def rebuild(
    graph: Graph,
    rewrites: Iterable[Rewrite],
    inputs: Sequence[Fact] | None = None,
    *,
    fold: bool = True,
    merge: bool = True,
) -> Graph:
    """A rewritten copy of `graph`, whose arguments are all of its inputs, perhaps better known."""
    result = RewritingGraph(graph.name, rewrites, fold=fold, merge=merge)
    with result.as_default():
        facts = [tensor.fact for tensor in graph.inputs] if inputs is None else inputs
        return result.finish(replay(graph, [result.add_argument(fact) for fact in facts]))
