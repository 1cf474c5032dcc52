"""Moving blocks of space into the batch or the channels, and back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Dims, Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims, static_value
from tensorbrook._src.ops import building, padding, rules


def _times(*factors: Any) -> int | None:
    return None if None in factors else math.prod(factors)


def _divided(extent: int | None, block: int | None, what: str) -> int | None:
    if extent is None or block is None:
        return None
    if extent % block:
        raise ValueError(f"The {what}, {extent}, is not divisible by {block}")
    return extent // block


def _blocks_and_margins(
    x: Fact, block_shape: Fact, margins: Fact, name: str
) -> tuple[Dims, Dims] | None:
    """Each spatial axis's block size and total margin, if the ranks are known."""
    blocks = rules.known_vector(block_shape, "block_shape")
    if blocks is None:
        return None
    if not blocks or any(block is not None and block < 1 for block in blocks):
        raise ValueError(f"`block_shape` is {format_shape(blocks)}, but must hold positive sizes")
    rules.require_min_rank(x, len(blocks) + 1, "input")
    pairs = padding.known_pairs(margins, len(blocks), name) or ()
    return blocks, tuple(None if a is None or b is None else a + b for a, b in pairs)


def _space_to_batch_shape(x: Fact, block_shape: Fact, paddings: Fact) -> Shape:
    known = _blocks_and_margins(x, block_shape, paddings, "paddings")
    if known is None or x.shape is None:
        return rules.unknown_dims(x.rank)
    blocks, margins = known
    space = [
        _divided(None if n is None or margin is None else n + margin, block, "padded dimension")
        for n, block, margin in zip(x.shape[1:], blocks, margins, strict=False)
    ]
    return (_times(x.shape[0], *blocks), *space, *x.shape[len(blocks) + 1 :])


def _batch_to_space_shape(x: Fact, block_shape: Fact, crops: Fact) -> Shape:
    known = _blocks_and_margins(x, block_shape, crops, "crops")
    if known is None or x.shape is None:
        return rules.unknown_dims(x.rank)
    blocks, margins = known
    space = [
        None if (full := _times(n, block)) is None or margin is None else full - margin
        for n, block, margin in zip(x.shape[1:], blocks, margins, strict=False)
    ]
    if any(extent is not None and extent < 0 for extent in space):
        raise ValueError(f"The crops are too large: they leave {format_shape(tuple(space))}")
    batch = _divided(x.shape[0], _times(*blocks), "batch size")
    return (batch, *space, *x.shape[len(blocks) + 1 :])


def _rearranged(x: Tensor, split: list[Any], order: list[int], merged: list[Any]) -> Tensor:
    moved = ops.Transpose(ops.Reshape(x, building.joined(split)), order)
    return ops.Reshape(moved, building.joined(merged))


def _all_margins(x: Tensor, margins: Tensor) -> Any:
    """The margins of the spatial axes, with zeros for the other axes."""
    known = static_value(margins)
    return np.pad(known, [(1, building.rank(x) - len(known) - 1), (0, 0)])


def _space_to_batch(x: Tensor, block_shape: Tensor, paddings: Tensor) -> Tensor:
    blocks = static_value(block_shape).tolist()
    count = len(blocks)
    x = ops.Pad(x, _all_margins(x, paddings))
    batch, *rest = building.extents(x)
    space = [extent // block for extent, block in zip(rest, blocks, strict=False)]
    split = [batch, *(n for pair in zip(space, blocks, strict=True) for n in pair), *rest[count:]]
    inner = 2 * count + 1
    order = [*range(2, inner, 2), 0, *range(1, inner, 2), *range(inner, len(split))]
    return _rearranged(x, split, order, [batch * math.prod(blocks), *space, *rest[count:]])


def _batch_to_space(x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    blocks = static_value(block_shape).tolist()
    count = len(blocks)
    batch, *rest = building.extents(x)
    batch //= math.prod(blocks)
    split = [*blocks, batch, *rest]
    interleaved = [position for axis in range(count) for position in (count + 1 + axis, axis)]
    order = [count, *interleaved, *range(2 * count + 1, len(split))]
    merged = [batch, *(n * block for n, block in zip(rest, blocks, strict=False)), *rest[count:]]
    margins = _all_margins(x, crops)
    sizes = (merged - margins.sum(axis=1)).astype(margins.dtype)
    return ops.Slice(_rearranged(x, split, order, merged), margins[:, 0], sizes)


def _inverse_gradient(inverse: str, *attributes: str) -> Callable[[Call, Tensor], list[Any]]:
    def gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
        x, *others = call.inputs
        result = getattr(ops, inverse)(grad, *others, **{a: call.attrs[a] for a in attributes})
        result.set_shape(dims(x))
        return [result, *[None] * len(others)]

    return gradient


def _with_square_block(rule: Callable[..., Any], block: Callable[[Any], Any]) -> Any:
    def square(x: Any, margins: Any, *, block_size: int) -> Any:
        if isinstance(x, Fact):
            x = Fact(rules.with_rank(x, 4, "input"))
        return rule(x, block([block_size] * 2), margins)

    return square


_INDEX = "int32 | int64 = int32"
for _name, _inverse, _margins, _shape, _expand, _square_attributes in [
    (
        "SpaceToBatch",
        "BatchToSpace",
        "paddings",
        _space_to_batch_shape,
        _space_to_batch,
        f"T: type; Tpaddings: {_INDEX}; block_size: int >= 2",
    ),
    (
        "BatchToSpace",
        "SpaceToBatch",
        "crops",
        _batch_to_space_shape,
        _batch_to_space,
        f"T: type; block_size: int >= 2; Tidx: {_INDEX}",
    ),
]:
    define(
        f"{_name}ND",
        f"input: T, block_shape: Tblock_shape, {_margins}: T{_margins} -> output: T",
        f"T: type; Tblock_shape: {_INDEX}; T{_margins}: {_INDEX}",
        shape=_shape,
        constants=["block_shape", _margins],
        expand=_expand,
        gradient=_inverse_gradient(f"{_inverse}ND"),
    )
    define(
        _name,
        f"input: T, {_margins}: {'Tidx' if _margins == 'crops' else 'Tpaddings'} -> output: T",
        _square_attributes,
        shape=_with_square_block(_shape, lambda sizes: Fact((2,), value=np.array(sizes))),
        constants=[_margins],
        expand=_with_square_block(_expand, building.int_vector),
        gradient=_inverse_gradient(_inverse, "block_size"),
    )


def _in_format(nhwc: list[Any], data_format: str) -> list[Any]:
    return nhwc if data_format == "NHWC" else [nhwc[0], nhwc[3], nhwc[1], nhwc[2]]


def _as_nhwc(extents: Any, data_format: str) -> list[Any]:
    if data_format == "NCHW_VECT_C":
        raise errors.unimplemented("The data format NCHW_VECT_C is not supported")
    return [extents[data_format.index(axis)] for axis in "NHWC"]


def _space_to_depth_shape(x: Fact, *, block_size: int, data_format: str) -> Shape:
    batch, height, width, depth = _as_nhwc(rules.with_rank(x, 4, "input"), data_format)
    space = _divided(height, block_size, "height"), _divided(width, block_size, "width")
    return tuple(_in_format([batch, *space, _times(depth, block_size**2)], data_format))


def _depth_to_space_shape(x: Fact, *, block_size: int, data_format: str) -> Shape:
    batch, height, width, depth = _as_nhwc(rules.with_rank(x, 4, "input"), data_format)
    space = _times(height, block_size), _times(width, block_size)
    return tuple(_in_format([batch, *space, _divided(depth, block_size**2, "depth")], data_format))


# The axes once the blocks are split off, in space and in depth. y and x are places in a block.
_IN_SPACE = {"NHWC": "nhywxc", "NCHW": "nchywx"}
_IN_DEPTH = {"NHWC": "nhwyxc", "NCHW": "nyxchw"}


def _moved_blocks(x: Tensor, sizes: dict[str, int], source: str, target: str, shape: Any) -> Tensor:
    return _rearranged(x, [sizes[a] for a in source], [source.index(a) for a in target], shape)


def _space_to_depth(x: Tensor, *, block_size: int, data_format: str) -> Tensor:
    shape = _space_to_depth_shape(Fact(dims(x)), block_size=block_size, data_format=data_format)
    n, h, w, c = _as_nhwc(shape, data_format)
    sizes = {"n": n, "h": h, "w": w, "c": c // block_size**2, "y": block_size, "x": block_size}
    return _moved_blocks(x, sizes, _IN_SPACE[data_format], _IN_DEPTH[data_format], shape)


def _depth_to_space(x: Tensor, *, block_size: int, data_format: str) -> Tensor:
    shape = _depth_to_space_shape(Fact(dims(x)), block_size=block_size, data_format=data_format)
    n, h, w, c = _as_nhwc(dims(x), data_format)
    sizes = {"n": n, "h": h, "w": w, "c": c // block_size**2, "y": block_size, "x": block_size}
    return _moved_blocks(x, sizes, _IN_DEPTH[data_format], _IN_SPACE[data_format], shape)


for _name, _inverse, _depth_shape, _depth_expand in [
    ("SpaceToDepth", "DepthToSpace", _space_to_depth_shape, _space_to_depth),
    ("DepthToSpace", "SpaceToDepth", _depth_to_space_shape, _depth_to_space),
]:
    define(
        _name,
        "input: T -> output: T",
        "T: type; block_size: int >= 2; data_format: 'NHWC' | 'NCHW' | 'NCHW_VECT_C' = 'NHWC'",
        shape=_depth_shape,
        expand=_depth_expand,
        gradient=_inverse_gradient(_inverse, "block_size", "data_format"),
    )
