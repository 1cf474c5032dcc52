"""The traces of one function: finding the one that fits a call, and saying why none did."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import Any, NamedTuple

from tensorbrook._src.core.composite import TensorSpec, TypeSpec
from tensorbrook._src.core.context import EXPORTING, Distribution, local
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing import arguments
from tensorbrook._src.tracing.concrete import ConcreteFunction

TRACES_KEPT = 256
_ANY_LEAF = TensorSpec(None)


class CallType(NamedTuple):
    """What a trace depends on."""

    # By parameter: its key, with every leaf alike.
    skeleton: tuple[tuple[str, Hashable], ...]
    specs: tuple[TypeSpec, ...]
    # For each leaf that is a variable: the first leaf that is the same variable or, if the function
    # also reaches that variable by itself or the variable is distributed, its unique id.
    aliases: tuple[int | str | None, ...]
    distribution: Distribution | None

    @classmethod
    def of(cls, bound: dict[str, Any], leaves: list[Any]) -> CallType:
        blank = itertools.repeat(_ANY_LEAF)
        skeleton = tuple(
            (name, arguments.describe(arguments.replace_leaves(value, blank), []))
            for name, value in bound.items()
        )
        variables = (leaf for leaf in leaves if isinstance(leaf, Variable))
        first: dict[str, int | str] = {v._unique_id: v._unique_id for v in variables if v._values}
        aliases = tuple(
            first.setdefault(leaf._unique_id, position) if isinstance(leaf, Variable) else None
            for position, leaf in enumerate(leaves)
        )
        return cls(
            skeleton, tuple(map(arguments.spec_of, leaves)), aliases, local.state.distribution
        )

    def differs_only_in_specs(self, other: CallType) -> bool:
        return self._replace(specs=other.specs) == other

    def is_covered_by(self, other: CallType) -> bool:
        return self.differs_only_in_specs(other) and all(
            a.is_subtype_of(b) and getattr(a, "name", None) in (None, getattr(b, "name", None))
            for a, b in zip(self.specs, other.specs, strict=True)
        )


def _is_dead(key: Any) -> bool:
    if isinstance(key, arguments.ObjectKey):
        return key.target() is None
    return isinstance(key, tuple) and any(map(_is_dead, key))


class TraceCache:
    """Keeps the newest `TRACES_KEPT` traces."""

    def __init__(self) -> None:
        self.traces: dict[CallType, ConcreteFunction] = {}
        # By the key of a call's exact arguments.
        self.recent: dict[Hashable, ConcreteFunction] = {}

    def find(self, call: CallType) -> ConcreteFunction | None:
        """The most specific trace that accepts the call."""
        if call.distribution is EXPORTING:
            plain = self.find(call._replace(distribution=None))
            if plain is not None and not plain.uses_distributed_variables:
                return plain
        if call in self.traces:
            return self.traces[call]
        best = None
        for candidate in self.traces:
            if call.is_covered_by(candidate) and (best is None or candidate.is_covered_by(best)):
                best = candidate
        return None if best is None else self.traces[best]

    def generalized(self, call: CallType) -> CallType:
        """The call with unknown dimensions wherever earlier, similar calls differed from it."""
        for other in self.traces:
            if call.differs_only_in_specs(other):
                pairs = zip(call.specs, other.specs, strict=True)
                specs = tuple(a.most_specific_common_supertype([b]) for a, b in pairs)
                if all(spec is not None for spec in specs):
                    call = call._replace(specs=specs)
        return call

    def add(self, call: CallType, trace: ConcreteFunction) -> None:
        if call.distribution is EXPORTING and not trace.uses_distributed_variables:
            call = call._replace(distribution=None)
        alive = [pair for pair in self.traces.items() if not _is_dead(pair[0].skeleton)]
        self.traces = dict(alive[1 - TRACES_KEPT :]) | {call: trace}
        self.recent = {}  # The new trace may fit some calls more closely.

    def remember(self, key: Hashable, trace: ConcreteFunction) -> None:
        if len(self.recent) >= 4 * TRACES_KEPT:
            self.recent = {}
        self.recent[key] = trace


def difference(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Why a trace made for the arguments `before` does not serve `after`."""
    changes = [
        f"argument {name!r} changed from {before.get(name)!r:.120} to {value!r:.120}"
        for name, value in after.items()
        if name not in before
        or arguments.describe(before[name], []) != arguments.describe(value, [])
    ]
    return "; ".join(changes) or (
        "its variable arguments alias each other, or it, in a new way, or another replica called it"
    )
