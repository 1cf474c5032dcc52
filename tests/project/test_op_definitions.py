"""Every op against TensorFlow's OpDef of the same name, since model files depend on them."""

import numpy as np
import pytest

from tensorbrook._src.core import dtypes, registry
from tensorbrook._src.core.signature import REQUIRED

OPS = registry.all_ops()
DTYPE_NAMES = {dtype.code: dtype.name for dtype in dtypes.ALL}
_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s", "type": "type", "shape": "shape"}


def comparable(kind, item):
    """One item of an attribute's value, from a proto or from our signature."""
    match kind, item:
        case "float", _:
            return float(np.float32(item))
        case "string", bytes():
            return item.decode(errors="surrogateescape")
        case "tensor", _:
            return list(getattr(item, "int_val", item))
        case "type", _:
            return DTYPE_NAMES.get(int(item))
        case "shape", _ if hasattr(item, "dim"):
            extents = tuple(None if dim.size < 0 else dim.size for dim in item.dim)
            return None if item.unknown_rank else extents
    return item


def our_attribute(attr):
    described = {"type": f"list({attr.kind})" if attr.is_list else attr.kind}
    if attr.default is not REQUIRED:
        items = attr.default if attr.is_list else [attr.default]
        described["default"] = [comparable(attr.kind, item) for item in items]
    if attr.allowed is not None:
        described["allowed"] = sorted({comparable(attr.kind, item) for item in attr.allowed})
    if attr.minimum is not None and (attr.minimum or not attr.is_list):
        described["minimum"] = attr.minimum
    return described


def their_attribute(attr):
    is_list = attr.type.startswith("list(")
    kind = attr.type[5:-1] if is_list else attr.type
    field = _FIELDS.get(kind, kind)
    described = {"type": attr.type}
    if attr.HasField("default_value"):
        value = attr.default_value
        items = getattr(value.list, field) if is_list else [getattr(value, field)]
        described["default"] = [comparable(kind, item) for item in items]
    if attr.HasField("allowed_values"):
        items = getattr(attr.allowed_values.list, field)
        # None stands for the quantized and other dtypes that we lack.
        described["allowed"] = sorted({comparable(kind, item) for item in items} - {None})
    if attr.has_minimum and (attr.minimum or not is_list):
        described["minimum"] = attr.minimum
    return described


def arguments(args, dtype_code):
    return [
        (arg.name, DTYPE_NAMES.get(dtype_code(arg)) or arg.type_attr or arg.type_list_attr)
        + ((arg.number_attr,) if arg.number_attr else ())
        for arg in args
    ]


def differences(signature, definition):
    ours = {
        "inputs": arguments(signature.inputs, lambda arg: arg.dtype and arg.dtype.code),
        "outputs": arguments(signature.outputs, lambda arg: arg.dtype and arg.dtype.code),
        "attributes": list(signature.attrs),
    }
    theirs = {
        "inputs": arguments(definition.input_arg, lambda arg: arg.type),
        "outputs": arguments(definition.output_arg, lambda arg: arg.type),
        "attributes": [attr.name for attr in definition.attr],
    }
    for attr in definition.attr:
        if attr.name in signature.attrs:
            mine = our_attribute(signature.attrs[attr.name])
            ours |= {f"{attr.name}'s {key}": value for key, value in mine.items()}
            theirs |= {
                f"{attr.name}'s {key}": value for key, value in their_attribute(attr).items()
            }
    return [
        f"{key}: {ours.get(key)}, but TensorFlow has {theirs.get(key)}"
        for key in ours | theirs
        if ours.get(key) != theirs.get(key)
    ]


@pytest.fixture(scope="module")
def find_definition(real_tf):
    from tensorflow.python.framework import op_def_registry

    return op_def_registry.get


@pytest.mark.parametrize("name", sorted(OPS))
def test_op_is_defined_as_in_tensorflow(name, find_definition):
    definition = find_definition(name)
    assert definition or name.startswith("_"), f"TensorFlow has no op {name}, so it is private"
    found = differences(OPS[name].signature, definition) if definition else []
    assert not found, "; ".join(found)


def test_a_wrong_definition_is_noticed(find_definition):
    attributes = "alpha: float = 0.3; T: floats | int32"
    wrong = type(OPS["AddV2"].signature)("x: T -> activations: T", attributes)
    found = [text.partition(":")[0] for text in differences(wrong, find_definition("LeakyRelu"))]
    assert found == ["inputs", "alpha's default", "T's allowed", "T's default"]
