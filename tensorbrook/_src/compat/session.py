"""Sessions. Each set of feeds and fetches is pruned to a function, and runs as any other does."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tensorbrook._src.compat.session_values import Fetches, flat_feeds
from tensorbrook._src.core import context, errors
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import MEMORY_LIMIT
from tensorbrook._src.core.tensor import CPU_DEVICE, EagerTensor
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.default import default_graph
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.runtime.interpreter import Interpreter
from tensorbrook._src.saving.graphs.pruning import prune
from tensorbrook._src.saving.graphs.resources import Resources

_FUNCTIONS_KEPT = 256

# Tensors as pairs of a node and a position, which can be hashed in any graph.
_Outputs = tuple[tuple[Node, int], ...]


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.sessions: list[Session] = []


_defaults = _Defaults()


def get_default_session() -> Session | None:
    """The session of the innermost `with` block, or the interactive one."""
    return _defaults.sessions[-1] if _defaults.sessions else None


def run_element(element: Any, feed_dict: Any, session: Session | None) -> Any:
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            "There is no default session. Use `with session.as_default()`, or pass one."
        )
    if session.graph is not element.graph:
        raise ValueError(f"{element!r} is not from the session's graph.")
    return session.run(element, feed_dict)


def _outputs(tensors: Sequence[SymbolicTensor]) -> _Outputs:
    return tuple([(tensor.op, tensor.value_index) for tensor in tensors])


class _Runner:
    def __init__(
        self,
        graph: Graph,
        resources: Resources,
        compile_at_once: bool,
        feeds: _Outputs,
        fetches: _Outputs,
        targets: tuple[Node, ...],
    ) -> None:
        fed, fetched = ([node.outputs[i] for node, i in each] for each in (feeds, fetches))
        pruned = prune(graph, fed, fetched, targets, resources)
        self._resources, self._captures = resources, pruned.captures
        self._function = GraphFunction(pruned, compile_at_once)
        self._is_early = True
        self._may_keep_feeds = not pruned.is_pure()
        for tensor in pruned.captures:
            if not isinstance(tensor, EagerTensor):
                raise errors.invalid_argument(f"{tensor!r} is not from the session's graph")
        self._captured = [tensor._value for tensor in pruned.captures]  # type: ignore[attr-defined]

    def __call__(self, arrays: list[Array]) -> list[Any]:
        if self._may_keep_feeds:  # The caller may write to them afterwards.
            arrays = [array.copy() for array in arrays]
        # Initializers run once, so they are not worth compiling.
        self._is_early = self._is_early and bool(self._resources.uninitialized(self._captures))
        runner = Interpreter.of_graph(self._function.graph) if self._is_early else self._function
        try:
            with context.scoped(handler=None, recorders=()):
                return runner.run(arrays + self._captured)
        except errors.FailedPreconditionError as error:
            if names := self._resources.uninitialized(self._captures):
                error.message += f". These variables are uninitialized: {', '.join(names[:10])}"
            raise


class Session:
    """Runs parts of a graph, and holds the values of its variables and tables."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        if target:
            raise errors.unimplemented(f"A session runs in this process, not at {target!r}.")
        if not isinstance(graph, Graph | None):
            raise TypeError(f"`graph` must be a tf.Graph, not {graph!r}.")
        self._graph = graph or default_graph()
        self._config = None if config is None else parsing.adopt(pb.ConfigProto, config)
        self._contexts: list[contextlib.ExitStack] = []
        self.resources = Resources()
        options = self._config and self._config.graph_options
        self._add_shapes = bool(options and options.infer_shapes)
        wants_jit = bool(options and options.optimizer_options.global_jit_level > 0)
        build = functools.partial(_Runner, self._graph, self.resources, wants_jit)
        self._runner: Callable[..., _Runner] | None = functools.lru_cache(_FUNCTIONS_KEPT)(build)

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def graph_def(self) -> Any:
        return self._graph.as_graph_def(add_shapes=self._add_shapes)

    @property
    def sess_str(self) -> str:
        return ""

    def list_devices(self) -> list[Any]:
        return [pb.DeviceAttributes(name=CPU_DEVICE, device_type="CPU", memory_limit=MEMORY_LIMIT)]

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        """The values of `fetches`, nested as they are, with None for each operation."""
        if self._runner is None:
            raise RuntimeError("Attempted to use a closed Session.")
        if not self._graph.nodes:
            raise RuntimeError("The session's graph is empty. Add operations before calling run().")
        if options is not None:
            parsing.adopt(pb.RunOptions, options)
        feeds = flat_feeds(self._graph, feed_dict or {}).values()
        wanted = Fetches(self._graph, fetches)
        runner = self.runner([tensor for tensor, _ in feeds], wanted.tensors, wanted.targets)
        return wanted.values(runner([array for _, array in feeds]))

    def runner(
        self,
        feeds: Sequence[SymbolicTensor],
        fetches: Sequence[SymbolicTensor],
        targets: Iterable[Node],
    ) -> Callable[[list[Array]], list[Any]]:
        """A function from an unchecked array for each feed to one for each fetch."""
        assert self._runner is not None
        return self._runner(_outputs(feeds), _outputs(fetches), tuple(targets))

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function of a value for each item of `feed_list`, which runs `fetches`."""
        if not isinstance(feed_list, list | tuple | None):
            raise TypeError(f"`feed_list` must be a list or a tuple, not {feed_list!r}.")
        Fetches(self._graph, fetches)
        keys = tuple(feed_list or ())

        def call(*values: Any, **options: Any) -> Any:
            if options and not accept_options:
                raise TypeError("Pass accept_options=True to make_callable to give options.")
            return self.run(fetches, {keys: values}, **options)

        return call

    def _make_callable_from_options(self, options: Any) -> Callable[..., list[Any]]:
        """How Keras 2 runs a model in a graph. What is connected is computed in a run before."""
        links = options.tensor_connection
        fed, wanted = tuple(options.feed), (list(options.fetch), list(options.target))
        sources = {link.to_tensor: link.from_tensor for link in links}

        def call(*values: Any, run_metadata: Any = None) -> list[Any]:
            connected = self.run(sources) if sources else {}
            return list(self.run(wanted, {fed: values, **connected})[0])

        return call

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Session]:
        """Makes it the session of `Tensor.eval` and `Operation.run`, and leaves it open."""
        sessions = _defaults.sessions
        sessions.append(self)
        try:
            yield self
        finally:
            sessions.reverse()
            sessions.remove(self)
            sessions.reverse()

    def close(self) -> None:
        """Frees its variables."""
        self._runner, self.resources = None, Resources()

    def _become_default(self, with_graph: bool) -> None:
        self._contexts.append(stack := contextlib.ExitStack())
        if with_graph:
            stack.enter_context(self._graph.as_default())
        stack.enter_context(self.as_default())

    def __enter__(self) -> Session:
        self._become_default(with_graph=True)
        return self

    def __exit__(self, exec_type: Any, exec_value: Any, exec_tb: Any) -> None:
        self._contexts.pop().close()
        self.close()


class InteractiveSession(Session):
    """A session that is the default until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        self._become_default(with_graph=graph is not None)

    def close(self) -> None:
        super().close()
        while self._contexts:
            self._contexts.pop().close()
