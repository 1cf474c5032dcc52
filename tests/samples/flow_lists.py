import numpy as np

from tests.conformance import integers, normal, rejects, sample


def listed(tf, x):
    return tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=-1)


def stacked(tf, items, dtype, shape=-1):
    return tf.raw_ops.TensorListStack(input_handle=items, element_shape=shape, element_dtype=dtype)


def reserved(tf, count, shape=(2,)):
    return tf.raw_ops.TensorListReserve(
        element_shape=shape, num_elements=count, element_dtype=tf.float32
    )


def push_and_pop(tf, x, y, capacity=-1):
    raw = tf.raw_ops
    items = raw.EmptyTensorList(element_shape=-1, max_num_elements=capacity, element_dtype=x.dtype)
    for item in (x, y, x):
        items = raw.TensorListPushBack(input_handle=items, tensor=item)
    items, last = raw.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=x.dtype)
    return stacked(tf, items, x.dtype), last, raw.TensorListLength(input_handle=items)


def set_and_get(tf, x, item, index, resize=False):
    before = listed(tf, x)
    after = tf.raw_ops.TensorListSetItem(
        input_handle=before, index=index, item=item, resize_if_index_out_of_bounds=resize
    )
    first = tf.raw_ops.TensorListGetItem(
        input_handle=before, index=0, element_shape=[2], element_dtype=x.dtype
    )
    return stacked(tf, after, x.dtype, [2]), first


def gather(tf, x, indices):
    return tf.raw_ops.TensorListGather(
        input_handle=listed(tf, x), indices=indices, element_shape=[2], element_dtype=x.dtype
    )


def scatter(tf, x, indices, count=None):
    options = {"tensor": x, "indices": indices, "element_shape": [2]}
    if count is None:
        return stacked(tf, tf.raw_ops.TensorListScatter(**options), x.dtype)
    return stacked(tf, tf.raw_ops.TensorListScatterV2(**options, num_elements=count), x.dtype)


def scatter_into(tf, x, y, indices):
    items = tf.raw_ops.TensorListScatterIntoExistingList(
        input_handle=listed(tf, x), tensor=y, indices=indices
    )
    return stacked(tf, items, x.dtype)


def split_and_concat(tf, x, lengths):
    raw, options = tf.raw_ops, {"element_shape": [-1, 2], "element_dtype": x.dtype}
    items = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=lengths)
    return (
        *raw.TensorListConcatV2(input_handle=items, leading_dims=[], **options),
        *raw.TensorListConcat(input_handle=items, element_dtype=x.dtype),
    )


def resize(tf, x, size):
    items = tf.raw_ops.TensorListResize(input_handle=listed(tf, x), size=size)
    return stacked(tf, items, x.dtype, [2])


def element_shape(tf, shape):
    return tf.raw_ops.TensorListElementShape(
        input_handle=reserved(tf, 1, shape), shape_type=tf.int64
    )


def optional(tf, x, i, is_empty=False):
    raw = tf.raw_ops
    value = raw.OptionalNone() if is_empty else raw.OptionalFromValue(components=[x, i])
    parts = raw.OptionalGetValue(
        optional=value, output_types=[x.dtype, i.dtype], output_shapes=[[2], None]
    )
    return parts, raw.OptionalHasValue(optional=value)


def array_rows(tf, x, y):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True, clear_after_read=False)
    array = array.unstack(x).write(4, y).scatter([1], [y * 2]).identity()
    return array.stack(), array.read(1), array.gather([4, 0]), array.concat(), array.size()


def array_runs(tf, x):
    array = tf.TensorArray(x.dtype, 2, infer_shape=False).split(x, [1, 2])
    return array.concat(), array.read(1)


DUPLICATES = "TensorFlow's gradient keeps one of the rows that read the same element"

SAMPLES = [
    sample(push_and_pop, normal(2), normal(2)),
    sample(push_and_pop, normal(), normal()),
    sample(push_and_pop, integers(0, 2), integers(0, 2)),
    sample(push_and_pop, np.array(b"a", object), np.array(b"bc", object)),
    rejects(push_and_pop, normal(2), normal(2), 2),
    rejects(push_and_pop, normal(2), normal(3)),
    rejects(push_and_pop, normal(2), integers(2)),
    sample(set_and_get, normal(3, 2), normal(2), np.int32(0)),
    sample(set_and_get, normal(3, 2, dtype="complex64"), normal(2, dtype="complex64"), 1),
    sample(set_and_get, normal(3, 2), normal(2), np.int32(5), True),
    rejects(set_and_get, normal(3, 2), normal(2), np.int32(3)),
    rejects(set_and_get, normal(3, 2), normal(2), np.int32(-1)),
    sample(gather, normal(3, 2), np.int32([2, 0])),
    sample(gather, normal(3, 2), np.int32([])),
    rejects(gather, normal(3, 2), np.int32([3])),
    sample(gather, np.float32([[1, 2]]), np.int32([0, 0])).options(
        expected=np.float32([[1, 2], [1, 2]]), why=DUPLICATES
    ),
    sample(scatter, normal(2, 2), np.int32([3, 1])),
    sample(scatter, normal(2, 2), np.int32([0, 1]), 3),
    rejects(scatter, normal(2, 2), np.int32([0, 3]), 3),
    rejects(scatter, normal(2, 2), np.int32([0, -1])),
    rejects(scatter, normal(2, 2), np.int32([0])),
    sample(scatter_into, normal(3, 2), normal(2, 2), np.int32([2, 0])),
    sample(split_and_concat, normal(3, 2), np.int64([1, 0, 2])),
    rejects(split_and_concat, normal(3, 2), np.int64([1, 1])),
    sample(resize, normal(3, 2), np.int32(1)),
    sample(resize, normal(3, 2), np.int32(5)),
    rejects(resize, normal(3, 2), np.int32(-1)),
    sample(lambda tf, n: stacked(tf, reserved(tf, n), tf.float32), np.int32(3)),
    sample(lambda tf, n: stacked(tf, reserved(tf, n), tf.float32), np.int32(0)),
    rejects(lambda tf, n: stacked(tf, reserved(tf, n, -1), tf.float32), np.int32(0)),
    rejects(lambda tf, n: stacked(tf, reserved(tf, n), tf.float32), np.int32(-2)),
    rejects(lambda tf, x: stacked(tf, listed(tf, x), tf.int32), normal(2)),
    rejects(lambda tf, x: stacked(tf, listed(tf, x), x.dtype), normal()),
    sample(element_shape, [3, -1]),
    sample(element_shape, -1),
    sample(optional, normal(2), integers(3)).options(finite_differences=1),
    rejects(optional, normal(2), integers(3), True),
    sample(array_rows, normal(3, 2), normal(2)),
    sample(array_runs, normal(3, 2)),
]
