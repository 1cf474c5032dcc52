"""Running a function on resources that other tasks hold.

Its variables are fetched together, with one request to each task, and its writes are sent together
at its end. Those carry the step's identity, so a task applies each once, however often it is tried.
"""

from __future__ import annotations

import collections
import time
from typing import Any

from tensorbrook._src.core.facts import HandleData, Opaque
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.distribute.cluster.store import Application, Handle, Session, StepId
from tensorbrook._src.distribute.cluster.tasks import Unreachable, this_client
from tensorbrook._src.ops.variable_cell import VariableCell

# A loop that only reads a variable sees what others have written after at most this long.
_FRESH_SECONDS = 0.25


class Loan(Opaque):
    """A copy of the caller's input at `position`. Writes to it go back with the results."""

    def __init__(self, position: int, copy: Any) -> None:
        self.position, self.copy = position, copy


class Proxy(Opaque):
    """What a redirected function takes in place of a `Handle` or a `Loan`."""

    def __init__(self, transaction: Transaction, target: Any, position: int) -> None:
        self.transaction, self.target, self.position = transaction, target, position
        self.is_lent = isinstance(target, Loan)
        # The value as this step sees it, once `unapplied` has been applied.
        self.copy: Any = None
        self.unapplied: list[Application] = []
        self.is_written = False
        if self.is_lent:
            self.copy, target.copy = target.copy, None

    @property
    def handle_data(self) -> HandleData | None:
        return (self.copy if self.is_lent else self.target).handle_data  # type: ignore[no-any-return]


def _copy_of(value: Any) -> Any:
    return value.copy if isinstance(value, Proxy) else value


def target_of(value: Any) -> Any:
    return value.target if isinstance(value, Proxy) else value


def _exchange(
    session: Session,
    step: StepId,
    start: int,
    writes: list[Application],
    reads: list[Application],
) -> list[list[Any]]:
    if writes:
        session.store.session(step.client).apply_once(step, start, writes)
    return [read.run(session.resolve) for read in reads]


def _read_of(proxy: Proxy) -> Application:
    return Application(
        ops.ReadVariableOp, {"dtype": proxy.target.handle_data.dtype}, [proxy.target]
    )


class Transaction:
    """`wanted` has the positions of the inputs that the function is known to read as a whole."""

    def __init__(self, step: StepId, wanted: set[int]) -> None:
        self._step, self._wanted = step, wanted
        self._proxies: dict[Any, Proxy] = {}
        # By address: the writes that wait, and the number of those that were sent before.
        self._waiting: dict[str, list[Application]] = collections.defaultdict(list)
        self._sent: collections.Counter[str] = collections.Counter()
        self._nodes_run: set[object] = set()
        self._fetched_at = 0.0
        self.returned_writes: list[Application] = []

    def proxy(self, position: int, value: Any) -> Any:
        if not isinstance(value, Handle | Loan):
            return value
        key = value.key if isinstance(value, Handle) else value.position
        if key not in self._proxies:
            self._proxies[key] = Proxy(self, value, position)
        return self._proxies[key]

    def _exchange(
        self, reads: dict[str, list[Application]], may_repeat: bool = True
    ) -> dict[str, list[Any]]:
        """Sends some tasks, all at once, their waiting writes and then these reads."""
        requests = {}
        for address, own in reads.items():
            writes = self._waiting.pop(address, [])
            requests[address] = _exchange, self._step, self._sent[address], writes, own
            self._sent[address] += len(writes)
        waits = {a: this_client.task(a).submit(*request) for a, request in requests.items()}
        results = {}
        for address, wait in waits.items():
            try:
                results[address] = wait()
            except Unreachable:
                if not may_repeat:
                    raise
                results[address] = this_client.task(address).request(*requests[address])
        return results

    def commit(self) -> None:
        self._exchange({address: [] for address in self._waiting})

    def synchronize(self) -> None:
        """Sends all waiting writes, and fetches the wanted variables afresh."""
        groups: dict[str, list[Proxy]] = {address: [] for address in self._waiting}
        for proxy in self._proxies.values():
            if not proxy.is_lent:
                proxy.copy, proxy.unapplied, proxy.is_written = None, [], False
                if proxy.position in self._wanted:
                    groups.setdefault(proxy.target.address, []).append(proxy)
        results = self._exchange({a: list(map(_read_of, group)) for a, group in groups.items()})
        for address, group in groups.items():
            for proxy, (array,) in zip(group, results[address], strict=True):
                proxy.copy = VariableCell(array, *proxy.target.handle_data)
        self._nodes_run.clear()
        self._fetched_at = time.monotonic()

    def apply(self, node: object, call: Application) -> list[Any]:
        proxies = [value for value in call.values if isinstance(value, Proxy)]
        sent = call._replace(values=list(map(target_of, call.values)))
        only_reads = call.op.effect is Effect.READS
        if all(proxy.is_lent for proxy in proxies):
            results = call.run(_copy_of)
            self.returned_writes += [] if only_reads else [sent]
            return results
        address = _common_address(call)
        is_stale = time.monotonic() - self._fetched_at > _FRESH_SECONDS
        if node in self._nodes_run and (is_stale or not only_reads):  # A loop has come round.
            self.synchronize()
        self._nodes_run.add(node)
        if only_reads:
            return self._read(call, sent, proxies[0])
        for proxy in proxies:
            proxy.is_written = True
            if len(proxies) > 1 or call.op.signature.outputs:
                proxy.copy, proxy.unapplied = None, []
            elif proxy.copy is not None:
                proxy.unapplied.append(call)
        if call.op.signature.outputs:
            return self._exchange({address: [sent]}, may_repeat=False)[address][0]  # type: ignore[no-any-return]
        self._waiting[address].append(sent)
        return []

    def _read(self, call: Application, sent: Application, proxy: Proxy) -> list[Any]:
        if proxy.copy is not None:
            while proxy.unapplied:
                proxy.unapplied.pop(0).run(_copy_of)
            return call.run(_copy_of)
        address = proxy.target.address
        results: list[Any] = self._exchange({address: [sent]})[address][0]
        if call.op is ops.ReadVariableOp:
            proxy.copy = VariableCell(results[0], *proxy.target.handle_data)
            if not proxy.is_written:
                self._wanted.add(proxy.position)
        return results


def _common_address(call: Application) -> str:
    resources = [target_of(v) for v in call.values if isinstance(v, Proxy | VariableCell)]
    addresses = {getattr(resource, "address", "this process") for resource in resources}
    if len(addresses) > 1:
        raise ValueError(
            f"Its variables must be on one task, but are in {' and '.join(sorted(addresses))}. "
            "Create an optimizer's slots under `strategy.extended.colocate_vars_with`"
        )
    return str(addresses.pop())
