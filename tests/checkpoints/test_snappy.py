import random

import cramjam
import pytest

from tensorbrook._src.formats import snappy

LIMIT = 1 << 20


def repetitive(rng, words):
    vocabulary = [rng.randbytes(rng.choice([1, 3, 9, 70, 300])) for _ in range(40)]
    return b"".join(rng.choice(vocabulary) * rng.choice([1, 1, 1, 20]) for _ in range(words))


def test_what_another_library_compresses_is_read():
    rng = random.Random(0)
    for data in [
        b"",
        rng.randbytes(70_000),
        *(repetitive(rng, words) for words in range(0, 400, 9)),
    ]:
        assert snappy.decompress(bytes(cramjam.snappy.compress_raw(data)), LIMIT) == data


def test_forms_that_compressors_rarely_write():
    literal, copy = b"\xfc\1\0\0\0ab", b"\x13\2\0\0\0"  # Each with a number of four bytes.
    assert snappy.decompress(b"\7" + literal + copy, LIMIT) == b"abababa"


def test_damage_is_judged_as_another_library_judges_it():
    rng = random.Random(1)
    packed = bytes(cramjam.snappy.compress_raw(repetitive(rng, 12)))
    for _ in range(2000):
        data = bytearray(packed[: rng.choice([None, None, rng.randrange(4, len(packed))])])
        data[rng.randrange(3, len(data))] = rng.randrange(256)
        try:
            expected = bytes(cramjam.snappy.decompress_raw(data))
        except cramjam.DecompressionError:
            with pytest.raises(ValueError, match="compressed block"):
                snappy.decompress(bytes(data), LIMIT)
        else:
            assert snappy.decompress(bytes(data), LIMIT) == expected
