"""Orders the groups, so that as many variables as possible are updated in place."""

from __future__ import annotations

import collections
import heapq
from collections.abc import Mapping
from typing import NamedTuple

from tensorbrook._src.compiler.fusion import Group
from tensorbrook._src.compiler.primitives import Kind, Primitive


class Schedule(NamedTuple):
    groups: list[Group]
    # From a variable's new value to its old one, whose memory it takes.
    in_place: dict[Primitive, Primitive]


def owner(primitive: Primitive) -> Primitive:
    """The primitive whose memory this one's result is in."""
    while primitive.kind is Kind.PUT:
        primitive = primitive.operands[0].source
    return primitive


def can_overwrite(group: Group, old: Primitive, new: Primitive) -> bool:
    """Whether a group, in writing `new` over `old`, never reads an element after it is gone."""
    if new.size != old.size or new.dtype.size != old.dtype.size:
        return False
    if group.anchor and any(view.source is old for view in group.anchor.operands):
        return False
    readers = [(m, view) for m in group.members for view in m.operands if view.source is old]
    if not readers:
        return True
    if new.kind is not Kind.MAP or any(member.kind is Kind.REDUCE_ROWS for member in group.members):
        return False
    if group.members[new] and not group.rows_in_turn:  # Every thread of a row reads the old value.
        return False
    return all(
        view.is_whole()
        and member.kind is not Kind.PUT
        and member.op != "take"
        and group.members[member] == group.members[new]
        for member, view in readers
    )


def schedule(groups: list[Group], updates: Mapping[Primitive, Primitive]) -> Schedule:
    """`updates` maps the new value of each variable to the input that is its old value.

    An update in place waits for all other readers of the old value, and for every check, since a
    failed run must leave the variables as they were. Where it cannot wait, it gets new memory.
    """
    writer = {primitive: group for group in groups for primitive in group.writes()}
    readers: dict[Primitive, set[Group]] = collections.defaultdict(set)
    needs: dict[Group, set[Group]] = {}
    for group in groups:
        sources = {view.source for view in group.reads()}
        needs[group] = {writer[source] for source in sources if source in writer}
        for source in sources:
            readers[source].add(group)
    checks = {group for group in groups if group.root.kind is Kind.CHECK}

    wishes: dict[Group, list[tuple[Primitive, Primitive]]] = collections.defaultdict(list)
    prefers: dict[Group, set[Group]] = {group: set() for group in groups}
    for new, old in updates.items():
        home = writer.get(owner(new))
        if home and home not in checks and can_overwrite(home, old, owner(new)):
            wishes[home].append((new, old))
            prefers[home] |= readers[old] - {home}

    order = _order(groups, needs, prefers, checks, set(wishes))
    position = {group: index for index, group in enumerate(order)}
    last_check = max((position[group] for group in checks), default=-1)
    in_place = {
        new: old
        for group, wished in wishes.items()
        for new, old in wished
        if position[group] > last_check
        and all(position[reader] <= position[group] for reader in readers[old])
    }
    return Schedule(order, in_place)


def _order(
    groups: list[Group],
    needs: Mapping[Group, set[Group]],
    prefers: Mapping[Group, set[Group]],
    checks: set[Group],
    updaters: set[Group],
) -> list[Group]:
    """A topological order by `needs` that also honours `prefers` wherever that makes no cycle."""
    # An anchor runs where the program had it, while its operands are in cache, and what it waits
    # for is brought forward with it.
    urgency = {group: (group.anchor or group.root).index for group in groups}
    urgency |= dict.fromkeys(checks, -1)  # Every update in place waits for them.
    for group in reversed(groups):
        for earlier in needs[group] | prefers[group]:
            urgency[earlier] = min(urgency[earlier], urgency[group])
    number = {group: index for index, group in enumerate(groups)}
    followers: dict[Group, list[tuple[Group, bool]]] = collections.defaultdict(list)
    hard, soft = {}, {}
    for group in groups:
        wanted = prefers[group] | (checks if group in updaters else set())
        hard[group], soft[group] = len(needs[group]), len(wanted)
        for earlier in needs[group]:
            followers[earlier].append((group, True))
        for earlier in wanted:
            followers[earlier].append((group, False))

    ready: list[tuple[bool, int, int]] = []

    def offer(group: Group) -> None:
        if not hard[group]:
            heapq.heappush(ready, (soft[group] > 0, urgency[group], number[group]))

    for group in groups:
        offer(group)
    done: dict[Group, None] = {}
    while ready:
        group = groups[heapq.heappop(ready)[2]]
        if group not in done:
            done[group] = None
            for follower, is_hard in followers[group]:
                (hard if is_hard else soft)[follower] -= 1
                offer(follower)
    return list(done)
