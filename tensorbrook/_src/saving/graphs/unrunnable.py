"""The stand-in for a node that we cannot run. It fails only in a run that reaches it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from tensorbrook._src.core import errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.op import Effect, Op


class UnrunnableOp(Op):
    """An op of one node, with fixed dtypes.

    original: the NodeDef and the library that it came from, so that it can be written out again.
    """

    def __init__(
        self,
        name: str,
        failure: errors.OpError,
        inputs: Sequence[DType],
        outputs: Mapping[str, Sequence[DType]],
        effect: Effect,
        original: tuple[Any, Any] | None = None,
    ) -> None:
        self.failure, self.original = failure, original
        self.attrs = {"Tin": tuple(inputs)} | {f"T_{k}": tuple(v) for k, v in outputs.items()}
        count = sum(map(len, outputs.values()))
        super().__init__(
            name,
            "inputs: Tin -> " + ", ".join(f"{output}: T_{output}" for output in outputs),
            "; ".join(f"{attr}: list(type)" for attr in self.attrs),
            shape=lambda inputs: [None] * count,
            kernel=self._fail,
            effect=effect,
        )

    def _fail(self, inputs: Any) -> NoReturn:
        kind: Any = type(self.failure)
        raise kind(None, None, self.failure.message)
