import numpy as np

from tests.conformance import integers, normal, rejects, sample, variable


def concrete(tf, function, *like):
    specs = [tf.TensorSpec(None, tensor.dtype) for tensor in like]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def raw_if(tf, name, flag, x):
    branches = [concrete(tf, function, x) for function in (tf.sin, tf.square)]
    return getattr(tf.raw_ops, name)(
        cond=flag, input=[x], Tout=[x.dtype], then_branch=branches[0], else_branch=branches[1]
    )


def raw_case(tf, name, index, x):
    branches = [concrete(tf, function, x) for function in (tf.sin, tf.square, tf.exp)]
    return getattr(tf.raw_ops, name)(
        branch_index=index, input=[x], Tout=[x.dtype], branches=branches
    )


def raw_while(tf, name, n, x):
    cond = concrete(tf, lambda i, y: i, n, x)
    body = concrete(tf, lambda i, y: (i - 1, tf.sin(y)), n, x)
    return getattr(tf.raw_ops, name)(input=[n, x], cond=cond, body=body)


def raw_call(tf, name, x):
    return getattr(tf.raw_ops, name)(args=[x], Tout=[x.dtype], f=concrete(tf, tf.sin, x))


def cond(tf, flag, x, y):
    return tf.cond(flag, lambda: x * y, lambda: tf.sin(x))


def case(tf, k, x, **options):
    return tf.case([(k > 2, lambda: x * x), (k > 0, lambda: -x)], lambda: tf.exp(x), **options)


def switch_case(tf, k, x):
    return tf.switch_case(k, [lambda: x * x, lambda: tf.sin(x)])


def power(tf, n, x, **options):
    return tf.while_loop(lambda i, y: i < n, lambda i, y: [i + 1, y * x], [0, x], **options)


def accumulate(tf, total, x):
    return tf.while_loop(lambda i: i < 3, lambda i: [i + 0 * tf.size(total.assign_add(x)) + 1], [0])


def map_nested(tf, x, i):
    signature = {"sum": x.dtype, "id": tf.TensorSpec([], i.dtype)}
    return tf.map_fn(
        lambda row: {"sum": tf.reduce_sum(row[0]), "id": row[1] + 1},
        (x, i),
        fn_output_signature=signature,
    )


def ragged(tf, values):
    return tf.RaggedTensor.from_row_lengths(values, [2, 0, 3])


def map_to_ragged(tf, lengths):
    return tf.map_fn(tf.range, lengths, fn_output_signature=tf.RaggedTensorSpec([None], tf.int32))


def map_ragged_rows(tf, x):
    return tf.map_fn(lambda rows: rows * 2, tf.RaggedTensor.from_row_lengths(ragged(tf, x), [1, 2]))


def map_sparse(tf, x):
    entries = tf.SparseTensor([[0, 1], [2, 0], [2, 3]], x, [3, 4])
    return tf.map_fn(lambda row: row.with_values(row.values * 2), entries)


def scan_pairs(tf, x):
    return tf.scan(lambda a, row: (a[1], a[0] * row), x, (x[0], x[1]))


def product(a, x):
    return a * x + x


# TensorFlow differentiates these ops only where its own Python code has built them.
RAW = {"gradient": False}
STATIC = {"unknown_shapes": False}

SAMPLES = [
    *(
        sample(raw_if, name, flag, normal(2)).options(**RAW)
        for name in ("If", "StatelessIf")
        for flag in (np.bool_(True), np.bool_(False))
    ),
    *(
        sample(raw_case, name, np.int32(index), normal(2)).options(**RAW)
        for name in ("Case", "StatelessCase")
        for index in (1, -1)
    ),
    *(
        sample(raw_while, name, np.int32(2), normal(2)).options(**RAW, precise_shapes=False)
        for name in ("While", "StatelessWhile")
    ),
    *(
        sample(raw_call, name, normal(2)).options(**RAW)
        for name in ("PartitionedCall", "StatefulPartitionedCall")
    ),
    *(
        sample("raw_ops.ToBool", input=value)
        for value in (np.float32(0), np.int32(2), np.zeros(2), np.zeros(0), np.array(b"", object))
    ),
    sample(lambda tf: tf.shape(tf.raw_ops.FakeParam(dtype=tf.float32, shape=[2, 3]))).options(
        expected=np.int32([2, 3]), why="TensorFlow leaves the tensor uninitialised"
    ),
    sample(cond, np.bool_(True), normal(2), normal(2)),
    sample(cond, np.bool_(True), normal(0), normal()),
    sample(lambda tf, flag, x: cond(tf, flag, x, x), np.bool_(False), normal(2)),
    *(sample(case, np.int32(k), normal(2)) for k in (0, 1, 3)),
    rejects(lambda tf, k, x: case(tf, k, x, exclusive=True), np.int32(3), normal(2)),
    *(sample(switch_case, np.int32(k), normal(2)) for k in (0, 1, 7, -1)),
    *(sample(power, np.int32(n), normal(2)) for n in (0, 3)),
    sample(power, np.int32(2), normal(2, dtype="complex64")),
    sample(lambda tf, n, x: power(tf, n, x, maximum_iterations=2), np.int32(9), normal(2)),
    sample(accumulate, variable(normal(2)), normal(2)).options(gradient=False),
    sample(lambda tf, x: tf.map_fn(tf.sin, x), normal(3, 2)),
    sample(lambda tf, x: tf.map_fn(tf.strings.upper, x), np.array([b"a", b"bc"], object)),
    sample(lambda tf, x: tf.map_fn(lambda r: tf.map_fn(tf.square, r), x), normal(2, 2)),
    sample(map_nested, normal(3, 2), integers(3)),
    sample(map_to_ragged, np.int32([2, 0, 3])),
    sample(lambda tf, x: tf.map_fn(tf.square, ragged(tf, x)), normal(5)).options(**STATIC),
    sample(
        lambda tf, x: tf.map_fn(tf.reduce_sum, ragged(tf, x), fn_output_signature=x.dtype),
        normal(5, 2),
    ).options(**STATIC),
    sample(map_ragged_rows, integers(5)).options(**STATIC),
    sample(map_sparse, integers(3)).options(**STATIC),
    rejects(lambda tf, x: tf.map_fn(tf.sin, x), normal()),
    rejects(lambda tf, x: tf.map_fn(tf.size, x), normal(2)),
    rejects(lambda tf, x: tf.map_fn(lambda r: (r, r), x), normal(2)),
    sample(lambda tf, x: tf.scan(product, x), normal(3, 2)),
    sample(lambda tf, x, a: tf.scan(product, x, a, reverse=True), normal(3, 2), normal(2)),
    sample(lambda tf, x: tf.scan(product, x, reverse=True), normal(3)),
    sample(lambda tf, x, a: tf.scan(product, x, a), integers(0, 2), integers(2)).options(**STATIC),
    sample(scan_pairs, normal(3)),
    *(
        sample(lambda tf, *args, name=name: getattr(tf, name)(product, *args), *arguments)
        for name in ("foldl", "foldr")
        for arguments in ([normal(3, 2)], [normal(3), normal()], [integers(0), integers()])
    ),
    rejects(lambda tf, x: tf.foldl(product, x), normal(0)),
    sample(
        lambda tf, x, w: tf.vectorized_map(lambda r: tf.tanh(r * w), x), normal(3, 2), normal(2)
    ),
    sample(lambda tf, x: tf.vectorized_map(lambda r: {"s": tf.reduce_sum(r)}, x), normal(0, 2)),
    sample(lambda tf, x: tf.tuple([x, x * 2]), normal(2)),
]
