"""The top-level graph of a SavedModel, which loaders that use a Session run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import Graph, SymbolicTensor
from tensorbrook._src.graph.replay import replay
from tensorbrook._src.saving.checkpoints.object_graph import (
    ObjectGraph,
    checkpoint_key,
    own_tensors,
)
from tensorbrook._src.saving.models import constants
from tensorbrook._src.saving.models.meta_graphs import tensor_info
from tensorbrook._src.tracing.calls import call_function
from tensorbrook._src.tracing.concrete import ConcreteFunction
from tensorbrook._src.tracing.function import Function

_FILENAME = TensorSpec((), dtypes.string)


def _node_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_./-]", "_", text).lstrip("_/-").rstrip("/") or "node"


def untracked(tensor: Tensor, graph: Graph) -> Exception:
    variables = graph.variables.values()
    names = [f"the variable {each.name!r}" for each in variables if each.handle is tensor]
    what = "an asset" if tensor.dtype is dtypes.string else f"a {tensor.dtype.name} tensor"
    return AssertionError(
        f"Tried to export a function which references an 'untracked' resource: "
        f"{graph.name} uses {(names or [what])[0]}, which the saved object does "
        "not hold. Assign each variable, table and asset to an attribute of the object, or of "
        "something that it holds."
    )


class ServingGraph:
    """Has a node for each variable, resource, asset and constant, and calls functions on them."""

    def __init__(self) -> None:
        self.graph = Graph()
        # By the id of the eager tensor that functions capture.
        self._tensors: dict[int, Tensor] = {}
        self._creators: dict[int, ConcreteFunction] = {}
        self._asset_variables: dict[int, Tensor] = {}
        self._asset_assignments: list[Any] = []

    def _named(self, tensor: Any, name: str) -> SymbolicTensor:
        self.graph.rename(tensor.op, _node_name(name))
        return tensor  # type: ignore[no-any-return]

    def _placeholder(self, spec: Any, name: str) -> SymbolicTensor:
        with self.graph.as_default():
            return self._named(ops.Placeholder(dtype=spec.dtype, shape=spec.shape), name)

    def _variable(self, shape: Any, dtype: Any, name: str) -> Tensor:
        with self.graph.as_default():
            unique = self.graph.unique_name(_node_name(name), mark_as_used=False)
            return self._named(
                ops.VarHandleOp(shared_name=unique, dtype=dtype, shape=shape), unique
            )

    def add_variable(self, handle: Tensor, name: str) -> None:
        contents = handle._fact.handle
        assert contents is not None
        self._tensors[id(handle)] = self._variable(*contents, name)

    def add_resource(self, handle: Tensor, creator: ConcreteFunction) -> None:
        self._creators[id(handle)] = creator

    def add_asset(self, path: Tensor) -> SymbolicTensor:
        """The placeholder for an asset's path, which is fed to the init op alone."""
        fed = self._placeholder(_FILENAME, "asset_path_initializer")
        handle = self._asset_variables[id(path)] = self._variable((), dtypes.string, "asset_path")
        with self.graph.as_default():
            ops.AssignVariableOp.many(handle, fed)
        self._asset_assignments.append(self.graph.nodes[-1])
        return fed

    def tensor(self, captured: Any, user: Graph) -> Any:
        """What stands for an eager tensor that the function `user` captures."""
        key = id(captured)
        if key in self._asset_variables:
            with self.graph.as_default():
                return ops.ReadVariableOp(self._asset_variables[key], dtype=dtypes.string)
        if key not in self._tensors:
            with self.graph.as_default(), self.graph.control_dependencies(None):
                if key in self._creators:
                    creator = self._creators.pop(key)._function.graph
                    (self._tensors[key],) = replay(creator, self._captures(creator))
                elif is_constant(captured):
                    self._tensors[key] = self.graph.constant(captured._value, captured.dtype)
                else:
                    raise untracked(captured, user)
        return self._tensors[key]

    def _captures(self, graph: Graph) -> list[Tensor]:
        return [self.tensor(captured, graph) for captured in graph.captures]

    def _call(self, trace: ConcreteFunction, arguments: Sequence[Tensor] = ()) -> Any:
        inputs = [*arguments, *self._captures(trace._function.graph)]
        with self.graph.as_default():
            outputs = call_function(trace._function, inputs)
            self._last_call = self.graph.nodes[-1]
            return trace._build_result(outputs)

    def signature_def(self, key: str, signature: ConcreteFunction) -> Any:
        specs = sorted(signature.structured_input_signature[1].items())
        inputs = {name: self._placeholder(spec, f"{key}_{name}") for name, spec in specs}
        outputs = self._call(signature, list(inputs.values()))
        return pb.SignatureDef(
            inputs={name: tensor_info(tensor) for name, tensor in inputs.items()},
            outputs={name: tensor_info(value) for name, value in outputs.items()},
            method_name=constants.PREDICT_METHOD_NAME,
        )

    def init_op(self, initializers: Sequence[ConcreteFunction]) -> str:
        """The name of a node that stores the assets' paths, and then runs these in turn."""
        earlier = self._asset_assignments
        for initializer in initializers:
            with self.graph.control_dependencies(earlier):
                self._call(initializer)
            earlier = [self._last_call]
        with self.graph.as_default(), self.graph.control_dependencies(earlier):
            ops.NoOp.many()
        return self.graph.nodes[-1].name

    def saver_def(self, objects: ObjectGraph) -> Any:
        filename = self._placeholder(_FILENAME, "saver_filename")
        save, restore = _saver_functions(objects)
        saved = self._call(save, [filename])
        self._call(restore, [filename])
        return pb.SaverDef(
            filename_tensor_name=filename.name,
            save_tensor_name=saved.name,
            restore_op_name=self._last_call.name,
            version="V2",
        )


def is_constant(captured: Tensor) -> bool:
    return isinstance(captured, EagerTensor) and not (
        captured.dtype.is_opaque or captured._is_late_bound
    )


def _saver_functions(objects: ObjectGraph) -> list[ConcreteFunction]:
    # For each object, the dtypes of its tensors by name.
    contents = [{n: t.dtype for n, t in own_tensors(obj).items()} for obj in objects.objects]
    pairs = zip(objects.paths, contents, strict=True)
    types = {
        checkpoint_key(path, name): dtype for path, own in pairs for name, dtype in own.items()
    }

    def _traced_save(file_prefix: Tensor) -> Tensor:
        objects.write(file_prefix)
        return file_prefix

    def _traced_restore(file_prefix: Tensor) -> Tensor:
        if types:
            whole, dtypes_read = [""] * len(types), tuple(types.values())
            values = iter(ops.RestoreV2.many(file_prefix, list(types), whole, dtypes=dtypes_read))
            for obj, own in zip(objects.objects, contents, strict=True):
                if own:
                    obj._restore_from_tensors({name: next(values) for name in own})
        return file_prefix

    functions = (Function(each, autograph=False) for each in (_traced_save, _traced_restore))
    return [function.get_concrete_function(_FILENAME) for function in functions]
