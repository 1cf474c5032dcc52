"""The passes that each function goes through before it runs: ours, and then those of plug-ins."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.core.plugins import PluginError, Registry
from tensorbrook._src.graph.graph import Callee, Graph
from tensorbrook._src.graph.replay import must_run
from tensorbrook._src.graph.verify import verify_substitute
from tensorbrook._src.passes import options as switches
from tensorbrook._src.passes.driver import rebuild
from tensorbrook._src.passes.simplify import simplify

GraphPass = Callable[[Graph, frozenset[str]], Graph | None]

# A pass gives None if the graph is bound to fail, and is best run as it is.
PASSES: Registry[Callable[[Graph], Graph | None]] = Registry("pass", {"simplify": simplify})


def optimize(graph: Graph) -> Graph:
    for run in PASSES.all().values():
        result = run(graph)
        if result is None:
            break
        graph = result
    return graph


def graph_to_inline(callee: Callee) -> Graph:
    """A branch or a loop body for the compiler, which must not escape the passes of plug-ins."""
    return optimize(callee.graph) if len(PASSES.all()) > 1 else callee.graph


def register_pass(name: str, function: GraphPass) -> None:
    """Has `function(graph, preserve)` optimize each function that has not run yet.

    It returns the graph to run, as `rewrite_graph` makes it, or None for no change. `preserve`
    names the inputs and the nodes with effects. If the pass raises, or its result lacks one of
    those or has other outputs, a warning says so and the function runs without it.
    """
    if name in switches.NAMES:
        raise PluginError(f"A pass cannot be named {name!r}, as an optimizer option is")
    if not callable(function):
        raise PluginError(f"The pass {name!r} must be a function, not {function!r}")
    PASSES.add(name, functools.partial(_run_guarded, name, function))


def _run_guarded(name: str, function: GraphPass, graph: Graph) -> Graph:
    if not all(switches.is_on(each, len(graph.nodes)) for each in ("use_plugin_optimizers", name)):
        return graph
    try:
        with context.scoped(handler=None, recorders=(), substitutes=()):
            # The pass gets a copy, so that there is still a graph to run if it spoils that.
            given = rebuild(graph, (), fold=False, merge=False)
            preserved = [tensor.op for tensor in given.inputs] + [*filter(must_run, given.nodes)]
            names = [node.name for node in preserved]
            result = function(given, frozenset(names))
        if result is None:
            return graph
        if not isinstance(result, Graph):
            raise TypeError(f"It must return a graph or None, not {type(result).__name__}.")
        verify_substitute(result, graph, names)
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        message = f"The pass {name!r} was rejected, and {graph.name} runs without it. {reason}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return graph
    return simplify(result) or graph


def set_experimental_options(options: Mapping[str, Any]) -> None:
    """Switches passes, for the functions that have not run yet. A plug-in's goes by its name."""
    given = dict(options)
    for name in [name for name in given if name not in switches.NAMES]:
        if PASSES.get(name) in (None, simplify):
            message = f"There is no optimizer option {name!r}, so it changes nothing."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            del given[name]
    switches.update(given)


def get_experimental_options() -> dict[str, Any]:
    """The options that have been set."""
    return {"disable_model_pruning": False, "disable_meta_optimizer": False} | switches.chosen
