"""Our schemas and tensor messages, against TensorFlow's."""

import copy
import importlib
import pickle

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import dtypes
from tensorbrook._src.formats.protos import messages, parsing, tensors
from tensorbrook._src.formats.protos.messages import pb

VALUE_TYPES = [dtype for dtype in dtypes.ALL if not (dtype.is_opaque or dtype.is_float8)]


def described(field):
    kind = field.message_type or field.enum_type
    oneof = field.containing_oneof
    return field.name, field.type, field.is_repeated, kind and kind.full_name, oneof and oneof.name


def assert_is_part_of(ours, theirs):
    for field in ours.fields:
        assert described(field) == described(theirs.fields_by_number[field.number])
    for enum in ours.enum_types:
        known = theirs.enum_types_by_name[enum.name].values_by_name
        assert all(known[value.name].number == value.number for value in enum.values)
    for nested in ours.nested_types:
        assert_is_part_of(nested, theirs.nested_types_by_name[nested.name])


@pytest.mark.parametrize("module", messages.SCHEMAS)
def test_schemas_agree_with_tensorflow(real_tf, module):
    theirs = importlib.import_module(f"tensorflow.{module}")
    for name, member in messages.module_members(module).items():
        if isinstance(member, int):
            assert member == getattr(theirs, name)
        elif isinstance(member, type):
            assert_is_part_of(member.DESCRIPTOR, getattr(theirs, name).DESCRIPTOR)


def test_unknown_fields_survive_pickling_and_copying():
    data = pb.NodeDef(name="a").SerializeToString() + b"\xf8\x06\x07"
    node = pb.NodeDef.FromString(data)
    assert pickle.loads(pickle.dumps(node)).SerializeToString() == data
    assert copy.deepcopy(node).SerializeToString() == data
    dim = tensors.shape_to_proto((3,)).dim[0]
    assert pickle.loads(pickle.dumps(dim)) == dim


@pytest.mark.parametrize("dtype", VALUE_TYPES, ids=repr)
@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (0, 2)], ids=str)
def test_tensors_travel_both_ways(real_tf, dtype, shape):
    array = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape)
    array = array.astype("S").astype(object) if dtype is tf.string else array.astype(dtype.numpy)
    ours, theirs = tf.make_tensor_proto(array), real_tf.make_tensor_proto(array)
    read_by_them = real_tf.io.parse_tensor(ours.SerializeToString(), dtype.name).numpy()
    np.testing.assert_array_equal(read_by_them, array)
    from_cpp = real_tf.io.serialize_tensor(real_tf.constant(array, dtype.name)).numpy()
    for proto in (theirs, pb.TensorProto.FromString(from_cpp)):
        np.testing.assert_array_equal(tf.make_ndarray(proto), array, strict=True)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("values", [1.5, [1.5, -2]])
def test_float8_tensors_travel_both_ways(real_tf, name, values):
    array = np.array(values, tf.as_dtype(name).as_numpy_dtype)
    ours, theirs = tf.make_tensor_proto(array), real_tf.make_tensor_proto(array)
    assert ours.SerializeToString() == theirs.SerializeToString()
    assert tf.make_ndarray(theirs).tolist() == values


def test_the_last_value_fills_the_shape():
    assert tf.make_ndarray(tf.make_tensor_proto([1, 2], shape=[4])).tolist() == [1, 2, 2, 2]
    assert tf.make_ndarray(tf.make_tensor_proto("a", shape=[2])).tolist() == [b"a", b"a"]
    with pytest.raises(ValueError, match="does not fit"):
        tf.make_tensor_proto([1, 2, 3], shape=[2])


@pytest.mark.parametrize(
    ("shape", "fields", "complaint"),
    [
        ((2**40, 2**20), {"float_val": [1, 2]}, "larger than"),
        ((None,), {}, "unknown dimensions"),
        ((3,), {"tensor_content": b"1234"}, "holds 4 bytes"),
        ((2,), {"float_val": [1, 2, 3]}, "lists 3 values"),
        ((1,) * 65, {}, "rank 65"),
    ],
)
def test_declared_sizes_are_checked(shape, fields, complaint):
    proto = pb.TensorProto(dtype=1, tensor_shape=tensors.shape_to_proto(shape), **fields)
    with pytest.raises(ValueError, match=complaint):
        tf.make_ndarray(proto)


def test_damaged_tensors_are_refused_cleanly():
    rng = np.random.default_rng(0)
    values = [np.float32([1, 2]), np.complex64(1j), ["ab", "c"], np.float16(2), [True, False]]
    packed = pb.TensorProto(dtype=7, tensor_shape={"dim": [{"size": 2}]}, tensor_content=b"\1\0a")
    originals = [p.SerializeToString() for p in (*map(tf.make_tensor_proto, values), packed)]
    refused = 0
    for trial in range(1500):
        data = bytearray(originals[trial % len(originals)])
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            proto = parsing.parse_binary(pb.TensorProto, bytes(data), "t.pb")
            assert tf.make_ndarray(proto).shape == tensors.shape_from_proto(proto.tensor_shape)
        except (tf.errors.DataLossError, ValueError, TypeError):
            refused += 1
    assert 0 < refused < 1500


@pytest.mark.parametrize("depth", [150, 5000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(tf.errors.DataLossError, match=r"deep\.pbtxt.*100 levels"):
        parsing.parse_text(pb.FullTypeDef, "args {" * depth + "}" * depth, "deep.pbtxt")


def test_text_may_come_from_windows():
    text = '\ufeffnode {\r\n  name: "é"\r\n}\r\n'.encode()
    assert parsing.parse_text(pb.GraphDef, text, "g.pbtxt").node[0].name == "é"
    with pytest.raises(tf.errors.DataLossError, match=r"g\.pbtxt"):
        parsing.parse_text(pb.GraphDef, text[:-5], "g.pbtxt")
