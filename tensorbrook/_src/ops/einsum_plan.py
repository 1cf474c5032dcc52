"""Reading an einsum equation, and planning it as rearrangements around one product.

A term is the string of an operand's labels, one character each, with "." for its ellipsis.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.shapes import Shape, format_shape

ELLIPSIS = "."
# Axes under an ellipsis get labels from Unicode's private use area, counted from the right.
_FIRST_PRIVATE_LABEL = 0xE000


def unique(labels: Iterable[str]) -> str:
    return "".join(dict.fromkeys(labels))


def format_equation(terms: Sequence[str], output: str) -> str:
    return f"{','.join(terms)}->{output}".replace(ELLIPSIS, "...")


@functools.lru_cache(maxsize=512)
def parse(equation: str) -> tuple[tuple[str, ...], str]:
    """The terms of the inputs, and that of the output."""
    if equation.count("->") != 1:
        raise ValueError(f"Expected exactly one '->' in einsum equation {equation!r}")
    inputs, output = equation.split("->")
    terms = []
    for text in (*inputs.split(","), output):
        if ELLIPSIS in text.replace("...", "", 1):
            raise ValueError(f"Periods may only form one ellipsis per operand in {equation!r}")
        terms.append(text.replace("...", ELLIPSIS))
    if unknown := set(terms[-1]) - set(inputs) - {ELLIPSIS}:
        raise ValueError(f"Output labels {sorted(unknown)} of {equation!r} are in no input")
    return tuple(terms[:-1]), terms[-1]


def label_axis(term: str, label: str) -> int:
    """The axis of a label: counted from the end if it follows an ellipsis."""
    position = term.index(label)
    return position - len(term) if ELLIPSIS in term[:position] else position


def ellipsis_shape(term: str, shape: Shape) -> Shape:
    """The extents that the ellipsis of a term stands for."""
    if ELLIPSIS not in term:
        return ()
    start = term.index(ELLIPSIS)
    return None if shape is None else shape[start : start + len(shape) - len(term) + 1]


def output_shape(equation: str, operands: Sequence[Shape]) -> Shape:
    """The shape of the result. Raises ValueError if the operands do not fit the equation."""
    terms, output = parse(equation)
    if len(terms) != len(operands):
        raise ValueError(f"{equation!r} takes {len(terms)} inputs, but got {len(operands)}")
    extents: dict[str, int | None] = {}
    batch: Shape = ()
    for term, shape in zip(terms, operands, strict=True):
        if shape is not None:
            named = term.replace(ELLIPSIS, "")
            if len(shape) < len(named) or (named == term and len(shape) > len(named)):
                raise ValueError(
                    f"An input of shape {format_shape(shape)} does not have the rank that "
                    f"{term.replace(ELLIPSIS, '...')!r} asks for in {equation!r}"
                )
            spelled = _spell_out(term, len(shape) - len(named))
            for label, extent in zip(spelled, shape, strict=True):
                if label not in named or extent is None:
                    continue
                if extents.setdefault(label, extent) != extent:
                    raise ValueError(
                        f"Dimensions must be equal, but label {label!r} of {equation!r} has "
                        f"sizes {extents[label]} and {extent}"
                    )
        batch = shapes.broadcast(batch, ellipsis_shape(term, shape))
    before, ellipsis, after = output.partition(ELLIPSIS)
    if not ellipsis:
        if batch:
            raise ValueError(
                f"The inputs have broadcast dimensions {format_shape(batch)}, but the output of "
                f"{equation!r} has no ellipsis"
            )
        batch = ()
    return None if batch is None else (*map(extents.get, before), *batch, *map(extents.get, after))


def _spell_out(term: str, rank: int) -> str:
    private = (chr(_FIRST_PRIVATE_LABEL + axis) for axis in reversed(range(rank)))
    return term.replace(ELLIPSIS, "".join(private))


class Step(NamedTuple):
    action: str  # "transpose", "reshape", "sum", "take" or "mask".
    argument: Any


class Plan(NamedTuple):
    """Steps for each operand, what combines them, and steps for the result."""

    prepare: list[list[Step]]
    combine: str | None  # "matmul" or "multiply"; None for one operand.
    swapped: bool
    finish: list[Step]


class _Operand:
    """Follows the labels and shape of a tensor, and notes the steps that change them."""

    def __init__(self, labels: str, shape: Sequence[int]) -> None:
        self.labels = labels
        self.shape = tuple(shape)
        self.steps: list[Step] = []

    def extents(self, labels: str) -> list[int]:
        return [self.shape[self.labels.index(label)] for label in labels]

    def permute(self, axes: Sequence[int]) -> None:
        if list(axes) != sorted(axes):
            self.steps.append(Step("transpose", tuple(axes)))
            self.labels = "".join(self.labels[axis] for axis in axes)
            self.shape = tuple(self.shape[axis] for axis in axes)

    def arrange(self, labels: str) -> None:
        self.permute([self.labels.index(label) for label in labels])

    def reshape(self, labels: str, shape: Sequence[int]) -> None:
        if tuple(shape) != self.shape:
            self.steps.append(Step("reshape", tuple(shape)))
        self.labels, self.shape = labels, tuple(shape)

    def take_diagonals(self) -> None:
        for label in unique(self.labels):
            if (count := self.labels.count(label)) > 1:
                (extent,) = self.extents(label)
                order = sorted(range(len(self.labels)), key=lambda i: self.labels[i] == label)
                self.permute(order)
                rest = self.shape[:-count]
                self.reshape(self.labels[:-count] + label, (*rest, extent**count))
                stride = sum(extent**power for power in range(count))
                self.steps.append(Step("take", np.arange(extent) * stride))
                self.shape = (*rest, extent)

    def keep_only(self, wanted: str) -> None:
        """Sums over the other labels."""
        kept = "".join(label for label in self.labels if label in wanted)
        if kept != self.labels:
            axes = tuple(axis for axis, label in enumerate(self.labels) if label not in wanted)
            self.steps.append(Step("sum", axes))
            self.labels, self.shape = kept, tuple(self.extents(kept))

    def drop_broadcast_axes(self, other: _Operand) -> None:
        """Squeezes the axes of length 1 that are longer in `other`."""
        kept = "".join(
            label
            for label, extent in zip(self.labels, self.shape, strict=True)
            if extent != 1 or label not in other.labels or other.extents(label) == [1]
        )
        self.reshape(kept, self.extents(kept))

    def align_to(self, labels: str) -> None:
        """Gives the tensor one axis per label, of length 1 for new labels and for repeats."""
        self.arrange(unique(label for label in labels if label in self.labels))
        extents = dict(zip(self.labels, self.shape, strict=True))
        self.reshape(labels, [extents.pop(label, 1) for label in labels])

    def as_matrices(self, batch: str, rows: str, columns: str) -> None:
        self.arrange(batch + rows + columns)
        inner = math.prod(self.extents(rows)), math.prod(self.extents(columns))
        self.reshape("", (*self.extents(batch), *inner))

    def become(self, output: str) -> None:
        """Takes the output's order, with values only on the diagonals of repeated labels."""
        self.align_to(output)
        if output != unique(output):
            positions = np.indices(self.extents(output), sparse=True)
            pairs = [(output.index(label), axis) for axis, label in enumerate(output)]
            tests = [positions[first] == positions[axis] for first, axis in pairs if first != axis]
            self.steps.append(Step("mask", functools.reduce(np.logical_and, tests)))


@functools.lru_cache(maxsize=512)
def plan(equation: str, operand_shapes: tuple[tuple[int, ...], ...]) -> Plan:
    """How to compute an equation of one or two operands that `output_shape` has accepted."""
    terms, output = parse(equation)
    pairs = list(zip(terms, operand_shapes, strict=True))
    ranks = [len(ellipsis_shape(term, shape) or ()) for term, shape in pairs]
    output = _spell_out(output, max(ranks))
    operands = [
        _Operand(_spell_out(term, rank), shape)
        for (term, shape), rank in zip(pairs, ranks, strict=True)
    ]
    for operand in operands:
        operand.take_diagonals()
        operand.keep_only(output + "".join(o.labels for o in operands if o is not operand))
    combine, swapped, first = None, False, operands[0]
    if len(operands) == 1:
        result = _Operand(first.labels, first.shape)
    elif set(first.labels) <= set(output):
        for operand in operands:
            operand.align_to(unique(output))
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        combine, result = "multiply", _Operand(unique(output), shape)
    else:
        combine, (swapped, result) = "matmul", _plan_product(first, operands[1], output)
    result.become(output)
    return Plan([operand.steps for operand in operands], combine, swapped, result.steps)


def _plan_product(x: _Operand, y: _Operand, output: str) -> tuple[bool, _Operand]:
    """Makes batches of matrices of both. Returns whether `y` goes first, and the product."""
    x.drop_broadcast_axes(y)
    y.drop_broadcast_axes(x)
    # Merged axes keep the order that they have in the operand, where merging is most often free.
    larger = max(x, y, key=lambda operand: math.prod(operand.shape))
    inner = "".join(label for label in larger.labels if label not in output)
    batch = unique(label for label in output if label in x.labels and label in y.labels)
    rows = "".join(label for label in x.labels if label not in y.labels)
    columns = "".join(label for label in y.labels if label not in x.labels)
    swapped = bool(rows and columns) and output.index(rows[-1]) > output.index(columns[-1])
    if swapped:
        x, y, rows, columns = y, x, columns, rows
    shape = x.extents(batch + rows) + y.extents(columns)
    x.as_matrices(batch, rows, inner)
    y.as_matrices(batch, inner, columns)
    result = _Operand("", (*x.shape[:-1], y.shape[-1]))
    result.reshape(batch + rows + columns, shape)
    return swapped, result
