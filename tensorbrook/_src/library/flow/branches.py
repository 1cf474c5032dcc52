"""tf.cond, tf.case and tf.switch_case."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Node, Subgraph, current_graph
from tensorbrook._src.library.flow.scopes import control_dependencies
from tensorbrook._src.ops import building
from tensorbrook._src.tracing.control.structures import join_branches, scalar_condition

Branch = Callable[[], Any]


def _require_callable(function: Any, name: str) -> None:
    if not callable(function):
        raise TypeError(f"`{name}` must be callable, but is {function!r}.")


def _snapshot(leaf: Any) -> Any:
    if isinstance(leaf, Node) and not leaf.graph.building_function:
        # A session runs only what it can fetch, so an operation becomes a tensor.
        with control_dependencies([leaf]):
            return ops.Identity(True)
    return convert(leaf) if is_tensor_like(leaf) and not isinstance(leaf, CompositeTensor) else leaf


def _trace_branches(kind: str, selector: Tensor, branches: Sequence[Branch]) -> Any:
    graphs, results = [], []
    for branch in branches:
        graphs.append(graph := Subgraph("cond"))
        with graph.as_default():
            results.append(nest.map_structure(_snapshot, graph.convert_callable(branch)()))
    return join_branches(kind, selector, graphs, {"The result": results})[0]


@api
def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    """The result of `true_fn()` if `pred` holds, else of `false_fn()`."""
    _require_callable(true_fn, "true_fn")
    _require_callable(false_fn, "false_fn")
    if current_graph() is None:
        return true_fn() if pred else false_fn()
    if isinstance(pred, bool):
        raise TypeError("`pred` must be a tensor. For a Python bool, use an `if` statement.")
    return _trace_branches("If", scalar_condition(pred), (true_fn, false_fn))


def _numbered(branch_fns: Any) -> list[Branch]:
    if isinstance(branch_fns, Mapping):
        pairs = list(branch_fns.items())
    elif not isinstance(branch_fns, list | tuple):
        raise TypeError(f"`branch_fns` must be a list, a tuple or a dict, not {branch_fns!r}.")
    else:
        pairs = list(enumerate(branch_fns) if all(map(callable, branch_fns)) else branch_fns)
    if not pairs:
        raise ValueError("`branch_fns` must hold at least one function.")
    for pair in pairs:
        if not (isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], int)):
            raise TypeError(f"Expected an integer and a function in `branch_fns`, not {pair!r}.")
        _require_callable(pair[1], f"branch_fns[{pair[0]}]")
    keys = sorted(key for key, _ in pairs)
    if keys != list(range(len(pairs))):
        raise ValueError(f"The branches must be numbered 0 to {len(pairs) - 1}, not {keys}.")
    return [dict(pairs)[key] for key in keys]


@api
def switch_case(
    branch_index: Any, branch_fns: Any, default: Any = None, name: str = "switch_case"
) -> Any:
    """The result of the branch of that index; out of range, of `default` or else the last one."""
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise TypeError(f"`branch_index` must be an integer tensor, not {branch_index!r}.")
    branches = _numbered(branch_fns)
    if default is not None:
        _require_callable(default, "default")
        branches.append(default)
    if current_graph() is None:
        index = int(branch_index.numpy().item())
        return branches[index if 0 <= index < len(branches) else -1]()
    if branch_index.dtype is not dtypes.int32:
        wide = building.cast(branch_index, dtypes.int64)
        branch_index = building.cast(
            ops.Minimum(ops.Maximum(wide, -1), len(branches)), dtypes.int32
        )
    return _trace_branches("Case", branch_index, branches)


def _predicates_and_branches(pred_fn_pairs: Any, exclusive: bool) -> list[tuple[Tensor, Branch]]:
    if isinstance(pred_fn_pairs, Mapping):
        if not exclusive:
            raise ValueError("The order of a dict's branches is unclear: set exclusive=True.")
        pred_fn_pairs = [(key.deref(), branch) for key, branch in pred_fn_pairs.items()]
    if not isinstance(pred_fn_pairs, list | tuple):
        raise TypeError(f"`pred_fn_pairs` must be a list or a tuple, not {pred_fn_pairs!r}.")
    for pair in pred_fn_pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"Each item of `pred_fn_pairs` must be a pair, not {pair!r}.")
        if not is_tensor_like(pair[0]) or not pair[0].dtype.is_bool:
            raise TypeError(f"A predicate must be a bool tensor, not {pair[0]!r}.")
        _require_callable(pair[1], "pred_fn_pairs")
    return [(scalar_condition(predicate), branch) for predicate, branch in pred_fn_pairs]


@api
def case(
    pred_fn_pairs: Any,
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """The result of the first function whose predicate holds, or of `default`."""
    pairs = _predicates_and_branches(pred_fn_pairs, exclusive)
    if not pairs and default is None:
        raise ValueError("tf.case needs a branch or a default.")
    predicates = [predicate for predicate, _ in pairs]
    if pairs and (exclusive or default is None):
        flags = ops.Pack(predicates)
        count = ops.Sum(building.cast(flags, dtypes.int32), 0)
        if exclusive:
            ops.Assert.many(count <= 1, [convert("More than one predicate holds:"), flags])
        if default is None:
            ops.Assert.many(count > 0, [convert("No predicate holds, and no default:"), flags])
    first = functools.reduce(
        lambda later, i: ops.SelectV2(predicates[i], i, later),
        reversed(range(len(pairs))),
        convert(len(pairs)),
    )
    branches = [branch for _, branch in pairs] + ([] if default is None else [default])
    result = switch_case(first, branches)
    is_single = isinstance(result, list | tuple) and len(result) == 1
    return result[0] if is_single and not strict and current_graph() is None else result
