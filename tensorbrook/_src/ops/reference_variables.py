"""TensorFlow 1's reference variables. Pruning turns each op into its twin on resources."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dispatch, dtypes
from tensorbrook._src.core.facts import Fact, HandleData
from tensorbrook._src.core.op import Attrs, Effect, Op, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import (
    optimizers,  # noqa: F401  # Its ops' names are computed, so the registry is slow to find them.
    rules,
)
from tensorbrook._src.ops.graph_only import GraphOnlyOp

for _name in ("Variable", "VariableV2"):
    GraphOnlyOp(
        _name,
        "-> ref: dtype",
        "shape: shape; dtype: type; container: string = ''; shared_name: string = ''",
        ["ref"],
        shape=lambda *, shape: shape,
        gradient=no_gradient,
        effect=Effect.READS,
    )


class ReferenceOp(GraphOnlyOp):
    """Does to references what `twin` does to handles. An output reference is its first input."""

    def __init__(
        self, name: str, arguments: str, attributes: str, twin: str, references: Sequence[str]
    ) -> None:
        super().__init__(
            name,
            arguments,
            attributes,
            [*references, "output_ref", "out"],
            shape=rules.scalar_shape,
            gradient=no_gradient,
            effect=Effect.READS if twin == "VarIsInitializedOp" else Effect.WRITES,
        )
        self._twin = twin

    def _twin_with(self, attrs: Attrs) -> tuple[Op, dict[str, Any]]:
        twin = getattr(ops, self._twin)
        return twin, {name: attrs[name] for name in twin.signature.attrs if name in attrs}

    def infer(self, inputs: Sequence[Fact], attrs: Attrs) -> list[Fact]:
        if attrs.get("validate_shape") is False:
            return [Fact(inputs[1].shape, inputs[1].dtype)]
        facts = [
            Fact((), dtypes.resource, handle=HandleData(fact.shape, fact.dtype))
            if arg.name in self.references
            else fact
            for arg, fact in zip(self.signature.inputs, inputs, strict=True)
        ]
        twin, given = self._twin_with(attrs)
        results = twin.infer(facts, twin.signature.resolve([fact.dtype for fact in facts], given))
        return results or [Fact(inputs[0].shape, inputs[0].dtype)]

    def apply_to_handles(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        twin, given = self._twin_with(attrs)
        return dispatch.apply(twin, inputs, given) or [inputs[0]]


def _update(name: str, inputs: str, attributes: str, twin: str | None = None) -> None:
    arguments = f"ref: T, {inputs} -> output_ref: T"
    ReferenceOp(name, arguments, attributes, twin or f"Resource{name}", ["ref"])


_update(
    "Assign",
    "value: T",
    "T: type; validate_shape: bool = True; use_locking: bool = True",
    "AssignVariableOp",
)
for _name in ("AssignAdd", "AssignSub"):
    _update(_name, "value: T", "T: numbers; use_locking: bool = False", f"{_name}VariableOp")

for _kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max"):
    _rest = f"Tindices: int32 | int64; use_locking: bool = {_kind == 'Update'}"
    _types = "type" if _kind == "Update" else "numbers"
    _row_types = "floats | int32 | int64" if _kind in ("Min", "Max") else _types
    _update(f"Scatter{_kind}", "indices: Tindices, updates: T", f"T: {_row_types}; {_rest}")
    if _kind not in ("Mul", "Div"):
        _update(
            f"ScatterNd{_kind}",
            "indices: Tindices, updates: T",
            f"T: {_types}; {_rest}; bad_indices_policy: string = ''",
        )

_update(
    "StridedSliceAssign",
    "begin: Index, end: Index, strides: Index, value: T",
    "T: type; Index: int32 | int64; begin_mask: int = 0; end_mask: int = 0; "
    "ellipsis_mask: int = 0; new_axis_mask: int = 0; shrink_axis_mask: int = 0",
)
ReferenceOp(
    "CountUpTo", "ref: T -> output: T", "limit: int; T: int32 | int64", "ResourceCountUpTo", ["ref"]
)
ReferenceOp(
    "IsVariableInitialized",
    "ref: dtype -> is_initialized: bool",
    "dtype: type",
    "VarIsInitializedOp",
    ["ref"],
)

_DENSE_RULES = "GradientDescent Adam AdaMax AddSign PowerSign"
_DENSE_AND_SPARSE_RULES = """
    ProximalGradientDescent Momentum Adadelta Adagrad AdagradV2 ProximalAdagrad AdagradDA Ftrl
    FtrlV2 RMSProp CenteredRMSProp
"""


def _optimizer(name: str) -> None:
    twin = getattr(ops, f"Resource{name}")
    arguments, attributes = twin._declaration
    variables = [text.partition(":")[0] for text in arguments.split(", ") if "resource" in text]
    arguments = arguments.replace(": resource", ": T") + " out: T"
    ReferenceOp(name, arguments, attributes, twin.name, variables)


for _rule in _DENSE_RULES.split():
    _optimizer(f"Apply{_rule}")
for _rule in _DENSE_AND_SPARSE_RULES.split():
    _optimizer(f"Apply{_rule}")
    _optimizer(f"SparseApply{_rule}")
