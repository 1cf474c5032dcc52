import numpy as np

from tests.conformance import integers, normal, rejects, sample, uniform, variable

ROWS = np.array([2, 0, 2])
POINTS = np.array([[2, 1], [0, 0], [2, 1]])


def scatter(kind):
    return lambda tf, v, i, x: getattr(v, f"scatter_{kind}")(tf.IndexedSlices(x, i)).read_value()


def scatter_nd(kind):
    return lambda tf, v, i, x: getattr(v, f"scatter_nd_{kind}")(i, x).read_value()


def writes(*arguments, **keywords):
    """No gradient passes through a write."""
    return sample(*arguments, **keywords).options(gradient=False)


def own_variable(tf, x):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2])
    before = tf.raw_ops.VarIsInitializedOp(resource=handle)
    tf.raw_ops.AssignVariableOp(resource=handle, value=x)
    return before, tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)


SAMPLES = [
    sample(lambda tf, v, x: v * x + v, variable(normal(3)), normal(3)),
    sample(lambda tf, v: v[1:, ::-1], variable(normal(3, 2))),
    sample(lambda tf, v: v.is_initialized(), variable(normal())),
    sample("raw_ops.VariableShape", input=variable(normal(3, 2))),
    sample("raw_ops.DisableCopyOnRead", resource=variable(normal(2))).options(traced=False),
    writes(own_variable, normal(2)).options(traced=False),
    sample(lambda tf, v: v.count_up_to(5), variable(np.array(1))),
    rejects(lambda tf, v: v.count_up_to(5), variable(np.array(5))),
    writes(lambda tf, v, x: v.assign(x).read_value(), variable(normal(2)), normal(2)),
    writes(lambda tf, v: v.assign(["b"]).read_value(), variable(np.array(["a"], object))),
    *(
        writes(
            lambda tf, v, x: [v.assign_add(x).read_value(), v.assign_sub(x + x).read_value()],
            variable(array),
            array,
        )
        for array in [normal(), normal(0, 2), normal(2, dtype="float16"), np.array([7, -1])]
    ),
    rejects(lambda tf, v, x: v.assign_add(x), variable(normal(2)), normal(1)),
    *(
        sample(lambda tf, v, i: v.sparse_read(i), variable(normal(3, 2)), indices)
        for indices in [ROWS, np.int32(1), np.zeros(0, np.int32), POINTS]
    ),
    sample(lambda tf, v, i: v.sparse_read(i), variable(np.array(["a", "b"], object)), np.array(1)),
    sample(
        "raw_ops.ResourceGather",
        resource=variable(normal(3, 3)),
        indices=POINTS,
        dtype="float32",
        batch_dims=1,
    ).options(gradient=False),
    rejects(lambda tf, v, i: v.sparse_read(i), variable(normal(2)), ROWS),
    rejects(lambda tf, v, i: v.sparse_read(i), variable(normal(2)), np.array([-1])),
    *(
        sample(lambda tf, v, i: v.gather_nd(i), variable(normal(3, 2)), indices.astype("int32"))
        for indices in [POINTS, ROWS[:, None]]
    ),
    rejects(lambda tf, v, i: v.gather_nd(i), variable(normal(2, 2)), POINTS),
    *(
        writes(scatter(kind), variable(normal(3, 2)), indices, updates)
        for kind in ["add", "sub", "mul", "div", "min", "max", "update"]
        for indices, updates in [
            (ROWS, uniform(3, 2, low=1, high=2)),
            (POINTS, np.float32(2)),
            (np.int32(1), uniform(2, low=1, high=2)),
            (np.zeros(0, np.int32), normal(0, 2)),
        ]
    ),
    writes(scatter("div"), variable(np.array([-7, 1, -50])), ROWS, np.array([3, 2, -4])),
    writes(scatter("add"), variable(normal(3, dtype="complex64")), ROWS, np.complex64(1j)),
    writes(scatter("update"), variable(np.array(["a"], object)), np.array([0]), np.array(["b"])),
    rejects(scatter("div"), variable(np.array([1, 2, 3])), ROWS, np.array([1, 0, 1])),
    rejects(scatter("add"), variable(normal(2)), ROWS, normal(3)),
    rejects(scatter("update"), variable(normal(3)), -ROWS, normal(3)),
    rejects(scatter("add"), variable(normal(3)), ROWS, normal(2)),
    *(
        writes(scatter_nd(kind), variable(normal(3, 2)), indices, updates)
        for kind in ["add", "sub", "min", "max", "update"]
        for indices, updates in [(POINTS, normal(3)), (ROWS[:, None], normal(3, 2))]
    ),
    rejects(scatter_nd("add"), variable(normal(2, 2)), POINTS, normal(3)),
    rejects(scatter_nd("update"), variable(normal(3, 2)), POINTS, normal(2)),
    writes(
        lambda tf, v, i, x: v.batch_scatter_update(tf.IndexedSlices(x, i)).read_value(),
        variable(normal(2, 3, 2)),
        np.array([[2, 0], [1, 2]], np.int32),
        normal(2, 2, 2),
    ),
    writes(lambda tf, v, x: v[1:].assign(x).read_value(), variable(normal(3, 2)), normal(2, 2)),
    writes(lambda tf, v, x: v[..., ::-1].assign(x).read_value(), variable(normal(3, 2)), normal(2)),
    writes(
        lambda tf, v, i: v[i, None].assign(0.0).read_value(),
        variable(normal(3, 2)),
        integers(low=-3, high=3),
    ),
    rejects(lambda tf, v, x: v[1:].assign(x), variable(normal(3)), normal(3)),
]
