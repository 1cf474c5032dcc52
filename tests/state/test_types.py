"""DType, TensorShape, specs, IndexedSlices, errors and nested structures."""

import collections
import dataclasses
import pickle
import sys

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import dtypes, extras
from tests.state.comparing import assert_same_error, assert_same_result, each

Pair = collections.namedtuple("Pair", "a b")


@dataclasses.dataclass
class Plain:
    a: int


@dataclasses.dataclass
class Labelled:
    label: str
    value: int

    def __tf_flatten__(self):
        return (self.label,), (self.value,)

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(*metadata, *components)


@dataclasses.dataclass
class Attributed:
    """Declares its fields as the attrs package does."""

    b: int
    a: int
    __attrs_attrs__ = tuple(map(collections.namedtuple("Field", "name"), "ba"))


STRUCTURES = [
    {"b": 1, "a": (2, [3, None])},
    collections.OrderedDict(b=1, a=2),
    collections.defaultdict(int, a=1),
    collections.deque([1]),
    {"a": 1}.values(),
    Pair(1, [2]),
    Plain(1),
    Labelled("x", 2),
    Attributed(1, 2),
    range(2),
    {1},
    "ab",
    [],
]


def slices(tf, dense_shape=(3,)):
    shape = dense_shape and tf.constant(dense_shape)
    return tf.IndexedSlices(tf.constant([1.0, 2.0]), tf.constant([1, 1]), shape)


@pytest.mark.parametrize("name", [dtype.name for dtype in dtypes.ALL])
def test_dtype_properties(name, real_tf):
    def program(tf):
        dtype = tf.as_dtype(name)
        kinds = ["bool", "complex", "floating", "integer", "numeric", "unsigned", "quantized"]
        facts = [getattr(dtype, f"is_{kind}") for kind in (*kinds, "numpy_compatible")]
        facts += [repr(dtype), str(dtype), dtype.real_dtype, dtype.as_datatype_enum]
        if dtype.is_floating or dtype.is_integer:
            facts += [dtype.size, float(dtype.min), float(dtype.max)]
        return facts + [dtype.as_numpy_dtype for _ in range(dtype.is_numpy_compatible)]

    assert_same_result(program, real_tf)


@pytest.mark.parametrize("structure", STRUCTURES, ids=repr)
def test_structures(structure, real_tf):
    def program(tf):
        leaves = tf.nest.flatten(structure)
        mapped = tf.nest.map_structure(str, structure)
        return tf.nest.is_nested(structure), leaves, repr(mapped)

    assert_same_result(program, real_tf)


@each(
    [
        lambda tf: [tf.as_dtype(x) for x in (float, bool, object, "half", np.str_, np.intc, 9)],
        lambda tf: [tf.float32 == x for x in ("float32", np.float32, 1, None, "x", float, int)],
        lambda tf: [dtype.limits for dtype in (tf.uint8, tf.int8, tf.float32)],
        lambda tf: [tf.int8.is_subtype_of(tf.int8), tf.int8.most_specific_common_supertype([1])],
        lambda tf: [tf.TensorShape(x) for x in ([1, None], None, 3, np.ones(2, int), range(2))],
        lambda tf: [str(tf.TensorShape(x)) for x in ([1, None], [1], [], None)],
        lambda tf: [tf.TensorShape([1, None]).dims, tf.TensorShape(None).dims],
        lambda tf: [
            (d == 2, d + 1, d > 1, d.value, str(d)) for d in tf.TensorShape([2, None]).dims
        ],
        lambda tf: [tf.convert_to_tensor(tf.TensorShape([2, 3]).dims[k]) for k in (0, slice(2))],
        lambda tf: tf.TensorShape(tf.TensorShape([2, None]).dims),
        lambda tf: [tf.TensorShape([1, 2, 3])[k] for k in (-1, slice(1, 9), slice(None, None, 2))],
        lambda tf: [tf.TensorShape(None)[0], tf.TensorShape(None)[1:]],
        lambda tf: [tf.TensorShape([1]) == x for x in ([1], (1,), 1, [None], None)],
        lambda tf: [tf.TensorShape([1]) + x for x in ([2], 2, tf.TensorShape(None))],
        lambda tf: [tf.TensorShape(x).num_elements() for x in ([2, 3], [2, None], [])],
        lambda tf: tf.TensorShape([1, None]).merge_with([None, 2]),
        lambda tf: [tf.TensorShape(None).with_rank(2), tf.TensorShape([1]).with_rank_at_most(1)],
        lambda tf: [tf.TensorShape([1, 2]).most_specific_compatible_shape(x) for x in ([1, 3], 1)],
        lambda tf: tf.TensorShape([1]).most_specific_common_supertype([tf.TensorShape([2])]),
        lambda tf: [tf.TensorShape([1]).is_subtype_of(tf.TensorShape(x)) for x in ([None], 2)],
        lambda tf: [np.prod(tf.TensorShape([2, 3])), np.zeros(tf.TensorShape([2]))],
        lambda tf: [tf.TensorSpec([1, None]), tf.TensorSpec(None, "int32", "x")],
        lambda tf: tf.TensorSpec([1], name="a") == tf.TensorSpec([1]),
        lambda tf: [tf.TensorSpec([None]).is_compatible_with(tf.zeros(s)) for s in ([2], [])],
        lambda tf: tf.TensorSpec([1]).is_compatible_with(tf.TensorSpec([1], tf.int32)),
        lambda tf: tf.TensorSpec([1]).most_specific_compatible_type(tf.TensorSpec([2])),
        lambda tf: [tf.type_spec_from_value(x) for x in (1, [[1.0]], None, slices(tf))],
        lambda tf: [tf.convert_to_tensor(slices(tf)), -slices(tf), slices(tf).shape],
        lambda tf: [str(slices(tf)), tf.ones(3) + slices(tf)],
        lambda tf: tf.nest.flatten([slices(tf), tf.IndexedSlicesSpec([2])], True),
        lambda tf: tf.nest.map_structure(lambda x: 2 * x, slices(tf), expand_composites=True),
        lambda tf: tf.nest.map_structure(max, [1], (2,), check_types=False),
        lambda tf: tf.nest.map_structure(max, {"a": 1}, collections.OrderedDict(a=2)),
        lambda tf: tf.nest.pack_sequence_as({"b": 0, "a": (0, 0)}, range(3)),
        lambda tf: str(pickle.loads(pickle.dumps(tf.errors.AbortedError(None, None, "why")))),
        lambda tf: {
            name: getattr(tf.errors, name)(None, None, "").error_code
            for name in sorted(dir(tf.errors))
            if name.endswith("Error") and not name.startswith("Op")
        },
    ]
)
def test_same_results(program, real_tf):
    assert_same_result(program, real_tf)


@each(
    [
        lambda tf: tf.as_dtype(int),
        lambda tf: tf.as_dtype("f4"),
        lambda tf: tf.as_dtype(None),
        lambda tf: tf.bool.max,
        lambda tf: tf.TensorShape([-1]),
        lambda tf: tf.TensorShape([1.0]),
        lambda tf: tf.TensorShape([1])[3],
        lambda tf: len(tf.TensorShape(None)),
        lambda tf: tf.TensorShape(None).as_list(),
        lambda tf: tf.TensorShape([1]).merge_with([2]),
        lambda tf: tf.TensorShape([1]).with_rank(2),
        lambda tf: tf.TensorShape([1]).with_rank_at_least(2),
        lambda tf: tf.TensorShape([1, 1]).with_rank_at_most(1),
        lambda tf: tf.TensorShape([1]).assert_same_rank([2, 2]),
        lambda tf: tf.TensorShape([1]).assert_is_compatible_with([2]),
        lambda tf: tf.TensorShape([None]).assert_is_fully_defined(),
        lambda tf: tf.TensorSpec.from_tensor(np.ones(1)),
        lambda tf: tf.TensorSpec([1]).most_specific_compatible_type(tf.TensorSpec([1], tf.int32)),
        lambda tf: tf.type_spec_from_value({}),
        lambda tf: tf.convert_to_tensor(slices(tf, None)),
        lambda tf: tf.nest.flatten({1: 1, "a": 2}),
        lambda tf: tf.nest.map_structure(max, [1], (2,)),
        lambda tf: tf.nest.map_structure(max, {"a": 1}, {"b": 1}),
        lambda tf: tf.nest.map_structure(max, Pair(1, 2), (1, 2)),
        lambda tf: tf.nest.map_structure(max, [1], [1, 2]),
        lambda tf: tf.nest.map_structure(max, [1], 1),
        lambda tf: tf.nest.pack_sequence_as(0, [1, 2]),
        lambda tf: tf.nest.pack_sequence_as([0, 0], "ab"),
        lambda tf: tf.nest.assert_same_structure(slices(tf), [1, 2], expand_composites=True),
    ]
)
def test_same_errors(program, real_tf):
    assert_same_error(program, real_tf)


def test_arithmetic_on_slices_stays_sparse_where_it_can():
    sparse, dense = slices(tf), tf.constant([0.0, 3.0, 0.0])
    for function in (lambda x: 0.1 * x, lambda x: x * tf.constant(2.0), lambda x: x / 4):
        assert isinstance(function(sparse), tf.IndexedSlices)
        np.testing.assert_allclose(tf.convert_to_tensor(function(sparse)), function(dense), 1e-6)
    for function in (lambda x: 1 - x, lambda x: x**2, lambda x: x + x, lambda x: x * [1, 2, 3]):
        np.testing.assert_allclose(function(sparse), function(dense))


def test_a_missing_extra_names_the_install_command(monkeypatch):
    assert extras.require("math", extra="scipy").pi > 3
    monkeypatch.setitem(sys.modules, "absent", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[scipy\]"'):
        extras.require("absent", extra="scipy")
