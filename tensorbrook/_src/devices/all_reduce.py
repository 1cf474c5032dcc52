"""Sums across accelerators that do not pass through the host."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dispatch, dtypes
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.accelerator import Accelerator
from tensorbrook._src.devices.base import fact_at_hand
from tensorbrook._src.ops import rules

_SUMMED = dtypes.float16, dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64


def _rows(items: Sequence[Any], devices: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + len(devices)] for start in range(0, len(items), len(devices))]


def _on_host(terms: list[Array], *, devices: Sequence[str]) -> list[Array]:
    return [sum(row[1:], row[0]) for row in _rows(terms, devices) for _ in row]


# Terms come in rows, with one on each of `devices`. Each is replaced by the sum of its row.
ALL_REDUCE: Op = Op(
    "_AllReduce",
    "terms: T -> totals: T",
    "T: list(type) >= 1; devices: list(string)",
    shape=lambda terms, *, devices: [
        rules.merged_shape(*row) for row in _rows(terms, devices) for _ in row
    ],
    kernel=_on_host,
    gradient=lambda call, *grads: dispatch.apply(ALL_REDUCE, grads, call.attrs),
)


def _devices(names: Sequence[str]) -> list[Any]:
    return [catalog.resolve(placement.as_spec(name)) for name in names]


def devices_of_terms(attrs: Attrs) -> list[Any]:
    return list(itertools.islice(itertools.cycle(_devices(attrs["devices"])), len(attrs["T"])))


def can_all_reduce(names: Sequence[str], terms: Sequence[Any]) -> bool:
    hardware = {getattr(device, "hardware", None) for device in _devices(names)}
    return (
        len(hardware) == len(names) > 1
        and len(set(map(type, hardware))) == 1
        and isinstance(hardware.pop(), Accelerator)
        and all(isinstance(term, Tensor) and term.dtype in _SUMMED for term in terms)
    )


def all_reduce(names: Sequence[str], rows: Sequence[Sequence[Tensor]]) -> list[Sequence[Tensor]]:
    """For each row, which has a tensor on each of the devices, its sum on each."""
    terms = list(itertools.chain(*rows))
    attrs = {"T": tuple(term.dtype for term in terms), "devices": tuple(names)}
    with placement.device(names[0]):
        return _rows(dispatch.apply(ALL_REDUCE, terms, attrs), names)


def execute(attrs: Attrs, terms: Sequence[EagerTensor]) -> list[EagerTensor]:
    ALL_REDUCE.infer(list(map(fact_at_hand, terms)), attrs)
    places, devices = devices_of_terms(attrs), _devices(attrs["devices"])
    buffers = [place.buffer_of(term) for place, term in zip(places, terms, strict=True)]
    totals = devices[0].hardware.all_reduce(
        [each.memory for each in devices], _rows(buffers, devices)
    )
    triples = zip(places, itertools.chain(*totals), terms, strict=True)
    return [place.wrap(total, term.dtype) for place, total, term in triples]
