"""The state of a running pipeline as a vector of strings: JSON, and then the tensors in it.

Users keep it in checkpoints. It holds the names of the cursors' classes and the keys of their
states, so a change to those needs a new `_VERSION`, and a reader for the old one.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.facts import Array, Opaque
from tensorbrook._src.data.cursors import Feed
from tensorbrook._src.data.plans import Plan
from tensorbrook._src.data.stages.shuffling import Seeds
from tensorbrook._src.data.stages.sources import Rows
from tensorbrook._src.data.stages.storing import Format, Shard
from tensorbrook._src.formats.protos.tensors import array_from_bytes, array_to_bytes
from tensorbrook._src.ops.string_arrays import vector

_VERSION = 1


class _Coder:
    """Plans are coded by their position in the pipeline, which the restoring program builds too."""

    def __init__(self, root: Plan, strings: list[bytes]) -> None:
        parts = list(root.parts())
        self.seeds = [part for part in parts if isinstance(part, Seeds)]
        self._plans = [part for part in parts if isinstance(part, Plan)]
        self._positions = {id(plan): position for position, plan in enumerate(self._plans)}
        self.outline = [_VERSION, *(plan.kind.__name__ for plan in self._plans)]
        self.strings = strings

    def encode(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(self.encode, value))
        if isinstance(value, dict):
            return {"state": {name: self.encode(item) for name, item in value.items()}}
        if isinstance(value, np.ndarray | bytes):
            is_array = isinstance(value, np.ndarray)
            self.strings.append(array_to_bytes(value) if is_array else value)  # type: ignore[arg-type]
            return {"array" if is_array else "bytes": len(self.strings) - 1}
        if isinstance(value, errors.OpError):
            return {"error": [type(value).__name__, value.message]}
        if id(value) in self._positions:
            return {"plan": self._positions[id(value)]}
        if isinstance(value, Plan) and value.kind is Rows:
            return {"rows": self.encode(value.arguments[0])}
        if isinstance(value, Plan) and value.kind is Shard:  # A snapshot finds these as it opens.
            paths, form = value.arguments
            return {"shard": [paths, [dtype.name for dtype in form.types], form.compression]}
        if isinstance(value, Opaque | BaseException):
            raise errors.unimplemented(
                f"This iterator holds a {type(value).__name__} that a function made, and so cannot "
                "be saved. Make inner datasets in the function of flat_map or interleave itself."
            )
        return value.item() if isinstance(value, np.generic) else value

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return list(map(self.decode, value))
            case {"state": items}:
                return {name: self.decode(item) for name, item in items.items()}
            case {"array": index}:
                return array_from_bytes(self.strings[index])
            case {"bytes": index}:
                return self.strings[index]
            case {"error": [name, message]} if name.endswith("Error"):
                return getattr(errors, name)(None, None, message)
            case {"plan": position}:
                return self._plans[position]
            case {"rows": block}:
                return Rows.plan(self.decode(block))
            case {"shard": [paths, types, compression]}:
                return Shard.plan(paths, Format(list(map(dtypes.as_dtype, types)), compression))
        return value


def snapshot(plan: Plan, feed: Feed) -> Array:
    coder = _Coder(plan, [])
    state = coder.encode(feed.state())
    seeds = [[each.pair, each.passes] for each in coder.seeds]
    text = json.dumps({"outline": coder.outline, "seeds": seeds, "state": state})
    return vector([text.encode(), *coder.strings])


def resumed(plan: Plan, strings: Array) -> Feed:
    """A new pass over the plan, at the place where the snapshot was taken."""
    try:
        text, *others = strings.tolist()
        saved, coder = json.loads(text), _Coder(plan, others)
        if (version := saved["outline"][0]) > _VERSION:
            raise errors.unimplemented(
                f"The iterator was saved by a later release, in version {version} of the format. "
                f"This one reads up to version {_VERSION}."
            )
        if saved["outline"] != coder.outline:
            raise errors.FailedPreconditionError(
                None,
                None,
                f"The saved iterator had the stages {saved['outline'][:0:-1]}, "
                f"but this one has {coder.outline[:0:-1]}.",
            )
        feed = Feed(plan)
        for seeds, (pair, passes) in zip(coder.seeds, saved["seeds"], strict=True):
            seeds.pair, seeds.passes = pair, passes
        feed.restore(coder.decode(saved["state"]))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise errors.DataLossError(
            None, None, f"The saved state does not fit this iterator: {error!r}"
        ) from error
    return feed
