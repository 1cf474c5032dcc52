"""Reductions among the threads of one process, such as the components of a parallel device."""

from __future__ import annotations

import functools
import threading
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, define
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.arrays import divide_toward_zero
from tensorbrook._src.ops.lanes import lane
from tensorbrook._src.ops.precision import widened

_MERGES: dict[str, Any] = {"Min": np.minimum, "Max": np.maximum, "Mul": np.multiply, "Add": np.add}
_COMMON_ATTRS = (
    "T: bfloat16 | float32 | float16 | float64 | int32 | int64; {}"
    "merge_op: 'Min' | 'Max' | 'Mul' | 'Add'; final_op: 'Id' | 'Div'; {}"
    "communication_hint: string = 'auto'; timeout_seconds: float = 0.0"
)

_changed = threading.Condition()
# By group and instance: the device index and the value of each member that has arrived.
_meetings: dict[tuple[int, int], list[tuple[int, Array]]] = {}


def cancel(group: threading.Event) -> None:
    """Ends the waits of the threads whose `lane.cancelled` this is, now and later."""
    with _changed:
        group.set()
        _changed.notify_all()


def _exchange(key: tuple[int, int], size: int, value: Array, timeout: float) -> list[Array]:
    """The values of all members, in the order of their devices."""
    own, cancelled = (lane.index, value), lane.cancelled or threading.Event()
    with _changed:
        members = _meetings.setdefault(key, [])
        members.append(own)

        def is_complete() -> bool:
            return _meetings.get(key) is not members

        if len(members) >= size:
            del _meetings[key]
            _changed.notify_all()
        try:
            _changed.wait_for(lambda: is_complete() or cancelled.is_set(), timeout or None)
        finally:
            if not (completed := is_complete()):
                members[:] = [member for member in members if member is not own]
                if not members:
                    del _meetings[key]
    if completed:
        return [array for _, array in sorted(members, key=lambda member: member[0])]
    if cancelled.is_set():
        raise errors.CancelledError(None, None, "Another member of the group has failed")
    message = f"Group {key[0]} did not have its {size} members within {timeout:g} s"
    raise errors.DeadlineExceededError(None, None, message)


def _reduce(
    value: Array,
    size: Any,
    group: Any,
    instance: Any,
    *_: Any,
    merge_op: str,
    final_op: str,
    timeout_seconds: float,
) -> Any:
    if size < 1:
        raise ValueError(f"group_size must be positive, but is {size}")
    values = _exchange((int(group), int(instance)), int(size), value, timeout_seconds)
    if any((each.shape, each.dtype) != (value.shape, value.dtype) for each in values):
        given = ", ".join(f"{each.dtype}{list(each.shape)}" for each in values)
        raise ValueError(f"The members of a group must give alike tensors, but gave {given}")

    def combine(*parts: Array) -> Any:
        merged = functools.reduce(_MERGES[merge_op], parts)
        if final_op == "Id":
            return merged
        if merged.dtype.kind == "f":
            return merged / len(parts)
        return divide_toward_zero(merged, len(parts))

    return widened(combine)(*values)


def _reduce_by_attributes(
    value: Array,
    *,
    group_size: int,
    group_key: int,
    instance_key: int,
    merge_op: str,
    final_op: str,
    timeout_seconds: float,
) -> Any:
    keys = group_size, group_key, instance_key
    return _reduce(
        value, *keys, merge_op=merge_op, final_op=final_op, timeout_seconds=timeout_seconds
    )


def _reduce_shape(value: Fact, size: Fact, group: Fact, instance: Fact, tokens: Any) -> Shape:
    for name, fact in {"group_size": size, "group_key": group, "instance_key": instance}.items():
        rules.with_rank(fact, 0, name)
    return value.shape


define(
    "CollectiveReduce",
    "input: T -> data: T",
    _COMMON_ATTRS.format(
        "group_size: int; group_key: int; instance_key: int; ",
        "subdiv_offsets: list(int); wait_for: list(int) = (); ",
    ),
    shape=lambda value: value.shape,
    kernel=_reduce_by_attributes,
    effect=Effect.EXTERNAL,
)

define(
    "CollectiveReduceV2",
    "input: T, group_size: int32, group_key: int32, instance_key: int32, "
    "ordering_token: Nordering_token * resource -> data: T",
    _COMMON_ATTRS.format("", "") + "; is_stateless: bool = False; Nordering_token: int >= 0 = 0; "
    "max_subdivs_per_device: int = -1",
    shape=_reduce_shape,
    kernel=_reduce,
    effect=Effect.EXTERNAL,
)
