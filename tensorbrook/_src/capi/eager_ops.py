"""TFE_Op: describing one op or function call, and running it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.capi import op_defs
from tensorbrook._src.capi.attribute_getters import declared_kind
from tensorbrook._src.capi.attribute_setters import Attributed
from tensorbrook._src.capi.boundary import CData, export, fill, require_pointer
from tensorbrook._src.capi.contexts import Context
from tensorbrook._src.capi.tensor_handles import TensorHandle
from tensorbrook._src.core import dispatch, errors, shapes
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.signature import REQUIRED
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.devices.base import fact_at_hand
from tensorbrook._src.saving.graphs import attributes, versions

_PREPARED_OPS_KEPT = 1024


class EagerOp(Attributed, deleter="TFE_DeleteOp"):
    def __init__(self, context: Context, op_type: str) -> None:
        self.context = context
        self.inputs: list[TensorHandle] = []
        self.reset(op_type)

    def reset(self, op_type: str) -> None:
        self.op_def = self.context.functions.op_def(op_type)
        super().__init__(op_type)
        self.close()

    def close(self) -> None:
        """Lets go of its inputs."""
        while self.inputs:
            self.inputs.pop().release()
        # The declared input that comes next; None once a list has been given item by item.
        self._next_arg: int | None = 0

    def add_inputs(self, handles: list[TensorHandle], as_list: bool) -> None:
        args, position = self.op_def.input_arg, self._next_arg
        if position is not None and position < len(args):
            if op_defs.is_list(args[position]) == as_list:
                codes = [handle.tensor.dtype.code for handle in handles]
                op_defs.infer_attrs(args[position], codes, self.node_def.attr)
                self._next_arg = position + 1
            elif as_list:
                raise ValueError(f"The input {args[position].name!r} is not a list")
            else:
                self._next_arg = None
        self.inputs += [handle.retain() for handle in handles]

    def set_device(self, name: str | None) -> None:
        self.node_def.device = DeviceSpec.from_string(name or "").to_string()

    def length(self, args: Any, name: str) -> int:
        attrs = op_defs.copy_of(self.node_def).attr
        op_defs.add_defaults(self.op_def, attrs)
        return op_defs.length_by_name(args, name, attrs)

    def _callee(self, name: str, attrs: Any, inputs: Sequence[EagerTensor]) -> Any:
        functions = self.context.functions
        return functions.function(functions.instance(name, attrs), list(map(fact_at_hand, inputs)))

    def _definition(self, inputs: Sequence[EagerTensor]) -> tuple[Op, dict[str, Any]]:
        node_def = self.node_def
        if node_def.op in self.context.functions.declared:
            callee = self._callee(node_def.op, node_def.attr, inputs)
            takes, gives = callee.graph.inputs, callee.graph.outputs
            types = {"Tin": [t.dtype for t in takes], "Tout": [t.dtype for t in gives]}
            return ops.StatefulPartitionedCall, {**types, "f": callee}
        self.context.functions.op_def(node_def.op)  # It may be a function that has been removed.
        op, attrs = getattr(ops, versions.current_name(node_def.op)), {}
        for name, value in node_def.attr.items():
            # TensorFlow passes over these too, so bindings for its other versions may set them.
            if (attr := op.signature.attrs.get(name)) is None:
                continue
            attrs[name] = attributes.decode(attr, value)
            if attr.kind == "func":
                named = attrs[name] if attr.is_list else [attrs[name]]
                callees = tuple(self._callee(each.name, each.attr, inputs) for each in named)
                attrs[name] = callees if attr.is_list else callees[0]
        self.context.functions.adjust(node_def, attrs)
        return op, attrs

    def _prepared(self, inputs: Sequence[EagerTensor]) -> tuple[Op, dict[str, Any], int]:
        """The op, all its attributes, and its number of outputs."""
        kept, node_def = self.context.prepared_ops, self.node_def
        key = node_def.SerializeToString(), *[tensor.dtype.code for tensor in inputs]
        if (found := kept.get(key)) is None:
            op, given = self._definition(inputs)
            attrs = _checked(op, inputs, given)
            found = op, attrs, sum(arg.length(attrs) for arg in op.signature.outputs)
            if op.is_memoized:  # It holds no tensor, and no function that might be removed.
                if len(kept) >= _PREPARED_OPS_KEPT:
                    kept.clear()
                kept[key] = found
        return found

    def run(self, room: int) -> list[Tensor]:
        inputs = [handle.tensor for handle in self.inputs]
        op, attrs, count = self._prepared(inputs)
        if count > room:
            raise ValueError(f"{self.node_def.op} has {count} outputs, and room for only {room}")
        context, name = self.context, self.node_def.device
        if not name and len(context.devices) == 1 and not context.thread.executor.is_async():
            return dispatch.apply(op, inputs, attrs)
        with context.running_on(context.device(name) if name else None):
            return dispatch.apply(op, inputs, attrs)


def _checked(op: Op, inputs: Sequence[EagerTensor], given: dict[str, Any]) -> dict[str, Any]:
    """All attributes, once it is clear that the inputs fit."""
    signature = op.signature
    for name, attr in signature.attrs.items():
        is_element_type = name in signature.inferred and attr.kind == "type" and not attr.is_list
        if not is_element_type and given.setdefault(name, attr.default) is REQUIRED:
            raise errors.NotFoundError(None, None, f"{op.name} needs the attribute {name!r}")
    if (expected := sum(arg.length(given) for arg in signature.inputs)) != len(inputs):
        raise ValueError(f"{op.name} takes {expected} inputs, but has {len(inputs)}")
    if op.name.endswith("PartitionedCall") and "f" in given:
        graph = given["f"].graph
        for declared, tensor in zip(graph.inputs, inputs, strict=False):
            if declared._dims is not None and not shapes.compatible(declared._dims, tensor._dims):
                raise ValueError(
                    f"The argument {declared.op.name!r} of {graph.name} has the shape "
                    f"{declared.shape}, not {tensor.shape}"
                )
    try:
        return signature.resolve([tensor.dtype for tensor in inputs], given)
    except (TypeError, ValueError) as error:
        raise errors.invalid_argument(dispatch.describe_failure(error, op, inputs, None)) from None


@export
def TFE_NewOp(context: Context, op_type: str) -> EagerOp:
    return EagerOp(context, op_type)


@export
def TFE_OpReset(op: EagerOp, op_type: str, device: str | None) -> None:
    op.reset(op_type)
    op.set_device(device)


@export
def TFE_Execute(op: EagerOp, results: CData, count: CData) -> None:
    room = require_pointer(count)[0] if results else 0
    outputs = op.run(room)
    op.close()
    count[0] = fill(results, room, list(map(TensorHandle, outputs)))


@export
def TFE_OpGetName(op: EagerOp) -> CData:
    return op.lend(op.node_def.op)


@export
def TFE_OpGetContext(op: EagerOp) -> Context:
    return op.context


@export
def TFE_OpSetDevice(op: EagerOp, device: str | None) -> None:
    op.set_device(device)


@export
def TFE_OpGetDevice(op: EagerOp) -> CData:
    return op.lend(op.node_def.device)


@export
def TFE_OpAddInput(op: EagerOp, handle: TensorHandle) -> None:
    op.add_inputs([handle], as_list=False)


@export
def TFE_OpAddInputList(op: EagerOp, handles: list[TensorHandle]) -> None:
    op.add_inputs(handles, as_list=True)


@export
def TFE_OpGetFlatInputCount(op: EagerOp) -> int:
    return len(op.inputs)


@export
def TFE_OpGetFlatInput(op: EagerOp, index: int) -> TensorHandle:
    if not 0 <= index < len(op.inputs):
        raise ValueError(f"The op has {len(op.inputs)} inputs, and so no input {index}")
    return op.inputs[index]


@export
def TFE_OpGetInputLength(op: EagerOp, name: str) -> int:
    return op.length(op.op_def.input_arg, name)


@export
def TFE_OpGetOutputLength(op: EagerOp, name: str) -> int:
    return op.length(op.op_def.output_arg, name)


@export
def TFE_OpGetAttrType(op: EagerOp, name: str, is_list: CData) -> int:
    return TFE_OpNameGetAttrType(op.context, op.node_def.op, name, is_list)


@export
def TFE_OpNameGetAttrType(context: Context, op_type: str, name: str, is_list: CData) -> int:
    kind, has_items = declared_kind(context.functions.op_def(op_type), name)
    fill(is_list, 1, [has_items])
    return kind
