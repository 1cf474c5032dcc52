"""Models that either library can build, each with what to observe of it once it is loaded."""

import collections

import numpy as np

Pair = collections.namedtuple("Pair", "low high")
X = np.array([[1.0, -2.0], [0.5, 3.0]], np.float32)
MODELS = {}


def model(build):
    """`build(tf, module, folder)` fills a module. It returns `observe(tf, loaded)`."""
    MODELS[build.__name__] = build
    return build


def gradients(tf, function, x, *variables):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y, [tf.convert_to_tensor(g) for g in tape.gradient(y, [x, *variables])]


def traced(tf, *shapes, dtype="float32"):
    return tf.function(input_signature=[tf.TensorSpec(shape, dtype) for shape in shapes])


@model
def dense(tf, m, folder):
    m.w, m.b = tf.Variable(X, name="w"), tf.Variable([1.0, 2.0], trainable=False)
    scale = tf.constant([2.0, 3.0])
    m.__call__ = traced(tf, [None, 2])(lambda x: tf.tanh(x @ m.w + m.b) * scale)
    return lambda tf, m: (
        gradients(tf, m.__call__, X, m.w),
        m.signatures["serving_default"](x=tf.constant(X)),
        [m.w.name, m.w.trainable, m.b.trainable],
    )


@model
def overloads(tf, m, folder):
    @tf.function
    def f(x, training=False, *rest, scale=2.0, bias=None, **more):
        y = x * (3 if training else 1) + sum(rest) + sum(more.values())
        return y if bias is None else Pair(y * scale, {"sum": y - bias, "none": None})

    one = tf.constant(1.0)
    m.f = f
    calls = [
        lambda f, one: f(one),
        lambda f, one: f(one, True),
        lambda f, one: f(7),
        lambda f, one: f(one, False, one * 2, one * 4),
        lambda f, one: f(one, bias=one * 5, scale=one * 7, a=one * 11, z=one * 13),
    ]
    for call in calls:
        call(f, one)
    return lambda tf, m: [call(m.f, tf.constant(2.0)) for call in calls] + [m.f(2.5)]


@model
def containers(tf, m, folder):
    m.layers = [tf.Module(), 3, {"v": tf.Variable([1, 2]), "f": traced(tf, [])(lambda x: -x)}]
    m.layers[0].shared = m.layers[2]["v"]
    m.pair = (tf.Variable("text"), tf.Variable([1.0], shape=[None]))
    m.concrete = tf.function(lambda a, b: a - b).get_concrete_function(
        tf.TensorSpec([]), tf.TensorSpec([], name="b")
    )
    return lambda tf, m: (
        m.layers[0].shared is m.layers[2]["v"],
        m.layers[2]["f"](tf.constant(2.0)),
        [m.layers[2]["v"], m.pair[0], m.pair[1], m.pair[1].shape.as_list()],
        m.concrete(tf.constant(5.0), b=tf.constant(1.0)),
    )


@model
def updates(tf, m, folder):
    m.count = tf.Variable(0)
    m.step = tf.function(lambda: m.count.assign_add(1) * 10, input_signature=[])
    m.double = tf.function(lambda v: v.assign(v * 2))
    m.double.get_concrete_function(tf.Variable(1.0))

    def observe(tf, m):
        other = tf.Variable(4.0)
        return m.step(), m.step(), m.count + 0, m.double(other), other + 0

    return observe


@model
def branches(tf, m, folder):
    m.w = tf.Variable(1.5)

    @traced(tf, [2, 2])
    def f(x):
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: x * m.w, lambda: x - m.w * m.w)
        return tf.switch_case(tf.cast(x[0, 0] > 0, "int32"), [lambda: y * y, lambda: y + m.w])

    m.f = f
    return lambda tf, m: [gradients(tf, m.f, x, m.w) for x in (X, -X)]


@model
def loop(tf, m, folder):
    m.w = tf.Variable(X / 4)

    @traced(tf, [None, 2])
    def f(x):
        steps = tf.TensorArray("float32", size=3)
        for i in tf.range(3):
            x = tf.tanh(x @ m.w)
            steps = steps.write(i, x)
        return steps.stack()

    m.f = f
    return lambda tf, m: gradients(tf, m.f, X, m.w)


@model
def custom_gradients(tf, m, folder):
    m.w = tf.Variable(2.0)

    @tf.custom_gradient
    def plain(x):
        square = x * x
        return square, lambda grad: grad * (square + x) * 7

    @tf.custom_gradient
    def weighted(x):
        return x * m.w, lambda grad, variables: (grad * m.w * 3, [tf.reduce_sum(grad * x) * 5])

    inner = tf.function(plain)
    m.f = traced(tf, [2, 2])(lambda x: inner(x + 1) + plain(x * m.w))
    m.g = traced(tf, [2, 2])(lambda x: weighted(x))
    return lambda tf, m: [gradients(tf, each, X, m.w) for each in (m.f, m.g)]


@model
def tables(tf, m, folder):
    (folder / "words.txt").write_text("good\nbad\n")
    from_file = tf.lookup.TextFileInitializer(str(folder / "words.txt"), "string", -2, "int64", -1)
    m.words = tf.lookup.StaticVocabularyTable(from_file, 3)
    pairs = tf.lookup.KeyValueTensorInitializer(["good", "odd"], [0.5, 1.5])
    m.weights = tf.lookup.StaticHashTable(pairs, -1.0)
    m.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    m.seen.insert(["odd"], tf.constant([9], "int64"))

    @traced(tf, [None], dtype="string")
    def f(words):
        return {"id": m.words.lookup(words), "w": m.weights[words], "seen": m.seen.lookup(words)}

    m.f = f
    return lambda tf, m: m.f(tf.constant(["bad", "odd", "good"]))


@model
def assets(tf, m, folder):
    for name in "ab":
        (folder / name).mkdir()
        (folder / name / "note.txt").write_text(name)
    m.notes = [tf.saved_model.Asset(str(folder / name / "note.txt")) for name in "ab"]
    read = tf.function(lambda: [tf.io.read_file(note) for note in m.notes])
    m.f = tf.function(lambda: tf.strings.join(read()), input_signature=[])
    return lambda tf, m: (m.f(), tf.io.read_file(m.notes[1].asset_path))


@model
def generator(tf, m, folder):
    m.random = tf.random.Generator.from_seed(5)
    m.f = tf.function(lambda: m.random.normal([3]), input_signature=[])
    return lambda tf, m: (m.f(), m.f())


@model
def composites(tf, m, folder):
    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None]), tf.SparseTensorSpec([2, 2])])
    def f(ragged, sparse):
        return {"ragged": ragged * 2, "sparse": tf.sparse.transpose(sparse)}

    m.f = f

    def observe(tf, m):
        ragged, sparse = tf.ragged.constant([[1.0], [], [2.0, 3.0]]), tf.sparse.from_dense(X)
        flat = tf.nest.flatten((ragged, sparse), expand_composites=True)
        names = ["ragged", "ragged_1", "sparse", "sparse_1", "sparse_2"]
        served = m.signatures["serving_default"](**dict(zip(names, flat, strict=True)))
        return m.f(ragged, sparse), served

    return observe


@model
def own_state(tf, m, folder):
    class Counter(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self):
            types = {"key_dtype": tf.string, "value_dtype": tf.int32}
            return tf.raw_ops.MutableHashTableV2(shared_name=str(id(self)), **types)

        def read(self):
            return tf.raw_ops.LookupTableFindV2(
                table_handle=self.resource_handle, keys="count", default_value=0
            )

        def _serialize_to_tensors(self):
            return {"count": self.read(), "twice": self.read() * 2}

        def _restore_from_tensors(self, tensors):
            count = tensors["twice"] - tensors["count"]
            return tf.raw_ops.LookupTableInsertV2(
                table_handle=self.resource_handle, keys="count", values=count
            )

    m.counter = counter = Counter()
    counter._restore_from_tensors({"count": tf.constant(4), "twice": tf.constant(8)})
    m.f = tf.function(lambda: counter.read(), input_signature=[])
    return lambda tf, m: m.f()


@model
def portable_ops(tf, m, folder):
    m.f = traced(tf, [2, 2])(lambda x: tf.linalg.expm(x) + 0 * tf.random.uniform([2, 2]))
    return lambda tf, m: m.f(tf.constant(X))


@model
def transposed_convolution(tf, m, folder):
    kernel = np.arange(6, dtype=np.float32).reshape(3, 2, 1, 1)
    transpose = tf.nn.atrous_conv2d_transpose
    m.f = traced(tf, [1, 2, 2, 1])(lambda x: transpose(x, kernel, [1, 6, 4, 1], 2, "VALID"))
    return lambda tf, m: m.f(tf.constant(X[None, :, :, None]))


def export(tf, name, folder):
    """Saves a model in `folder / "export"`, and returns how to observe it."""
    folder.mkdir(exist_ok=True)
    module = tf.Module()
    observe = MODELS[name](tf, module, folder)
    tf.saved_model.save(module, str(folder / "export"))
    for source in folder.rglob("*.txt"):
        if "export" not in source.relative_to(folder).parts:
            source.unlink()
    return observe


def assert_same(tf, actual, other_tf, expected):
    actual, expected = (
        [np.asarray(leaf) for leaf in library.nest.flatten(results, expand_composites=True)]
        for library, results in ((tf, actual), (other_tf, expected))
    )
    for a, b in zip(actual, expected, strict=True):
        if b.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5, strict=True)
        else:
            assert a.tolist() == b.tolist()
