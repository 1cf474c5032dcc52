"""The native reader of Examples must agree with the plain one."""

import ctypes
import mmap
import random

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.formats.examples import bulk, scanner
from tests.io.test_damaged_data import damaged
from tests.samples.io_records import example

DTYPES = {"f": "float32", "n": "int64", "s": "string"}
# Legal encodings that protobuf's own writers never choose.
IRREGULAR = {
    "unpacked numbers": b"\n\r\n\x0b\n\x01n\x12\x06\x1a\x04\x08\x01\x08\x02",
    "two packed runs": b"\n\x0f\n\r\n\x01n\x12\x08\x1a\x06\n\x01\x01\n\x01\x02",
    "entry without a value": b"\n\x05\n\x03\n\x01n",
    "repeated key": example(n=[1]) + example(n=[2, 3]),
    "unknown field": example(n=[1]) + b"\x78\x01",
    "nothing": b"",
    "value before key": b"\n\x0c\n\n\x12\x05\x1a\x03\n\x01\x07\n\x01n",
    "repeated key of another kind": example(n=[1.0]) + example(n=[2]),
    "repeated key without a list": example(n=[1]) + example(n=None),
}


@pytest.fixture(autouse=True)
def _native(monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "always")


def random_records(generator):
    draws = {
        "f": generator.random,
        "n": lambda: generator.getrandbits(generator.randrange(64)) * generator.choice([1, -1]),
        "s": lambda: generator.randbytes(generator.randrange(4)),
        "unwanted": generator.random,
    }

    def values(draw):
        items = [draw() for _ in range(generator.choice([0, 1, 1, 2, 150]))]
        return items or generator.choice([None, type(draw())])

    return [
        example(**{key: values(draw) for key, draw in draws.items() if generator.random() < 0.9})
        for _ in range(20)
    ]


def outcome(tf, records):
    features = {key: tf.io.RaggedFeature(dtype) for key, dtype in DTYPES.items()}
    try:
        parsed = tf.io.parse_example(np.array(records, object), features)
    except tf.errors.InvalidArgumentError:
        return None
    return {key: repr(value.to_list()) for key, value in parsed.items()}


@pytest.mark.parametrize("seed", range(5))
def test_regular_records_are_read_in_bulk(seed, real_tf):
    records = random_records(random.Random(seed))
    assert bulk.read_columns(records, [(key, tf.as_dtype(d)) for key, d in DTYPES.items()])
    assert outcome(tf, records) == outcome(real_tf, records) is not None


def plain_outcome(records, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TENSORBROOK_JIT", "off")
        return outcome(tf, records)


@pytest.mark.parametrize("kind", IRREGULAR)
def test_irregular_records(kind, monkeypatch):
    records = [example(n=[5])] * 20 + [IRREGULAR[kind], example(n=[6])]
    assert outcome(tf, records) == plain_outcome(records, monkeypatch) is not None


def test_defaults_fill_the_rows_that_lack_a_feature():
    records = [example(n=[5]), example(), example(n=None)] * 10
    parsed = tf.io.parse_example(records, {"n": tf.io.FixedLenFeature([], tf.int64, -1)})
    assert parsed["n"].numpy().tolist() == [5, -1, -1] * 10


def test_damage_gives_no_other_values(monkeypatch):
    generator, whole = random.Random(0), example(f=[1.0, 2.0], n=[300, -1], s=[b"ab", b""])
    for _ in range(1000):
        records = [whole] * 8 + [damaged(whole, generator)] + [whole] * 8
        expected, found = plain_outcome(records, monkeypatch), outcome(tf, records)
        # In bulk, as in TensorFlow, a feature that nobody asks for is not looked into.
        is_key_hit = not all(b"\n\x01" + key.encode() + b"\x12" in records[8] for key in DTYPES)
        assert found == expected or (expected is None and is_key_hit), records[8]


def test_many_keys_that_are_alike_are_told_apart():
    keys = ["", "é", *(f"{'a' * (number % 5)}{number}" for number in range(300))]
    records = [example(**{key: [number] for number, key in enumerate(keys)})]
    found = bulk.read_columns(records, [(key, tf.int64) for key in [*keys[::2], "absent"]])
    assert [each.values.tolist() for each in found] == [*([n] for n in range(0, 302, 2)), []]


def at_the_edge(size):
    """Bytes after which the process may not read or write."""
    pages = mmap.mmap(-1, 17 * mmap.PAGESIZE)
    edge = np.frombuffer(pages, np.uint8)[: 16 * mmap.PAGESIZE]
    fence = ctypes.c_void_p(edge.ctypes.data + edge.size)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return edge[edge.size - size - 1 :][1:], fence.value - size


def test_the_scanner_stays_inside_its_buffers():
    generator, scan = random.Random(1), bulk._SCAN.if_worthwhile(0)
    kinds = [scanner.FLOATS, scanner.INTEGERS, scanner.BYTES]
    index = scanner.make_index([b"f", b"n", b"s"], kinds)
    wholes = [example(f=[1.0, 2.0]), example(n=[300, -1]), example(s=[b"ab", b""])]
    verdicts = []
    for _ in range(3000):
        record = damaged(b"".join(generator.sample(wholes, 2)), generator)
        data, address = at_the_edge(len(record))
        data[:] = np.frombuffer(record, np.uint8)
        table = np.zeros(5 * len(kinds), np.int64)
        arguments = address, np.int64(len(record)).tobytes(), 1, index, table.ctypes.data
        verdicts.append(scan(*arguments, None))
        if verdicts[-1]:
            _room, output = at_the_edge(int(table[:3] @ [scanner.ITEM_BYTES[k] for k in kinds]))
            scan(*arguments, output)
    assert 100 < sum(verdicts) < 2900
