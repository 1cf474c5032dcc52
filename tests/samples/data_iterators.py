import numpy as np

from tests.conformance import integers, sample

TYPES = {"output_types": ["int32"], "output_shapes": [None]}


def slices(tf, x):
    return tf.data.Dataset.from_tensor_slices(x)


def variant(tf, x):
    return tf.data.experimental.to_variant(slices(tf, x))


def reads(tf, x):
    raw = tf.raw_ops
    handle = raw.AnonymousIteratorV3(**TYPES)
    raw.MakeIterator(dataset=variant(tf, x), iterator=handle)
    first = raw.IteratorGetNext(iterator=handle, **TYPES)
    second = raw.IteratorGetNextSync(iterator=handle, **TYPES)
    optional = raw.IteratorGetNextAsOptional(iterator=handle, **TYPES)
    return first, second, raw.OptionalHasValue(optional=optional)


def in_a_session(tf):
    v1 = tf.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        dataset = v1.data.Dataset.range(3, 5)
        once, again = dataset.make_one_shot_iterator(), dataset.make_initializable_iterator()
        session.run(again.initializer)
        fed = v1.data.Iterator.from_string_handle(once.string_handle(), tf.int64)
        found = session.run([fed.get_next(), again.get_next()])
    return tf.constant(np.array(found))


def fingerprints(tf, x):
    first, same, other = (slices(tf, x).batch(size).fingerprint() for size in (1, 1, 2))
    return first == same, first == other


SAMPLES = [
    sample(reads, integers(2)),
    sample(lambda tf, x: slices(tf, x).batch(2).cardinality(), integers(5)),
    sample(lambda tf, x: slices(tf, x).batch(5).get_single_element(), integers(3, 2)),
    sample(lambda tf, x: slices(tf, x).reduce(0, tf.add), integers(4)).options(
        unknown_shapes=False
    ),
    sample(fingerprints, integers(3)),
    sample(in_a_session).options(traced=False),
]
