"""Seeded property tests of the parsers, and WAV files as other programs write them."""

import contextlib
import csv
import gzip
import io
import random
import struct
import wave

import numpy as np
import pytest

import tensorbrook as tf
from tests.samples.io_records import BATCH, SEQUENCES, context, steps, usual

LEVELS = np.float32([[-1.0, 0.5], [0.0, -0.25]])


def wav(samples, encoding=1, bits=16, extension=b"", before=b"", size=None):
    header = struct.pack("<HHIIHH", encoding, 2, 8000, 2000 * bits, bits // 4, bits) + extension
    chunks = [b"WAVE", before, b"fmt ", struct.pack("<I", len(header)), header, b"data"]
    body = b"".join(chunks) + struct.pack("<I", len(samples) if size is None else size) + samples
    return b"RIFF" + struct.pack("<I", len(body)) + body


def pcm(width):
    numbers = [int(level * 2 ** (8 * width - 1)) + 128 * (width == 1) for level in LEVELS.flat]
    return b"".join(number.to_bytes(width, "little", signed=width > 1) for number in numbers)


def written_by_python(width):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(pcm(width))
    return buffer.getvalue()


EXTENSIBLE = struct.pack("<HHIH", 22, 24, 3, 1) + bytes.fromhex("000000001000800000aa00389b71")
WAVS = {
    **{f"{8 * width} bits": written_by_python(width) for width in (1, 2, 3, 4)},
    "float32": wav(LEVELS.tobytes(), 3, 32, b"\0\0"),
    "float64": wav(LEVELS.astype(float).tobytes(), 3, 64),
    "extensible": wav(pcm(3), 0xFFFE, 24, EXTENSIBLE),
    "odd chunk first": wav(pcm(2), before=b"JUNK\3\0\0\0abc\0"),
    "tags after": wav(pcm(2)) + b"id3 \xff\0\0\0cut",
    "written to a pipe": wav(pcm(2), size=0xFFFFFFFF),
}


@pytest.mark.parametrize("kind", WAVS)
def test_wav_as_saved(kind):
    audio, rate = tf.audio.decode_wav(WAVS[kind])
    assert (audio.numpy().tolist(), int(rate)) == (LEVELS.tolist(), 8000)


@pytest.mark.parametrize(
    ("data", "message"), [(wav(b"ab", 7, 8), "format 7"), (wav(pcm(2))[:-1], "ends inside")]
)
def test_wav_that_cannot_be_read(data, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        tf.audio.decode_wav(data)


def test_compressed_data_that_is_cut_short():
    with pytest.raises(tf.errors.DataLossError, match="cut short"):
        tf.io.decode_compressed(gzip.compress(b"text")[:-3], "GZIP")


def test_sparse_variants_are_refused():
    with pytest.raises(tf.errors.UnimplementedError, match="variant"):
        tf.io.serialize_sparse(tf.sparse.eye(2), tf.variant)


def damaged(data, generator):
    at = generator.randrange(len(data))
    byte = generator.randbytes(1)
    return generator.choice(
        [data[:at], data[:at] + byte + data[at + 1 :], data[:at] + byte + data[at:]]
    )


PARSERS = {
    "example": (BATCH[0], lambda data: tf.io.parse_single_example(data, usual(tf.io))),
    "sequence": (
        SEQUENCES[0],
        lambda data: tf.io.parse_single_sequence_example(data, context(tf.io), steps(tf.io)),
    ),
    "tensor": (
        tf.io.serialize_tensor(LEVELS).numpy(),
        lambda data: tf.io.parse_tensor(data, tf.float32),
    ),
    "wav": (WAVS["extensible"], tf.audio.decode_wav),
    "gzip": (gzip.compress(b"text" * 9), lambda data: tf.io.decode_compressed(data, "GZIP")),
    "json": (
        b'{"features": {"feature": {"n": {"int64List": {"value": [1]}}}}}',
        tf.io.decode_json_example,
    ),
}


@pytest.mark.parametrize("kind", PARSERS)
def test_damage_gives_a_result_or_tensorflows_error(kind):
    data, parse = PARSERS[kind]
    generator, answered = random.Random(0), 0
    parse(data)
    for _ in range(300):
        with contextlib.suppress(tf.errors.InvalidArgumentError, tf.errors.DataLossError):
            parse(damaged(data, generator))
            answered += 1
    assert answered < 300


def test_csv_reads_back_what_python_writes():
    generator = random.Random(0)
    rows = [
        ["".join(generator.choices('a,"\n é', k=generator.randrange(5))) for _ in range(3)]
        for _ in range(300)
    ]
    lines = []
    for row in rows:
        csv.writer(buffer := io.StringIO()).writerow(row)
        lines.append(buffer.getvalue().removesuffix("\r\n"))
    columns = tf.stack(tf.io.decode_csv(lines, [""] * 3), axis=1)
    assert [[field.decode() for field in row] for row in columns.numpy()] == rows


def test_csv_takes_and_refuses_the_lines_that_tensorflow_does(real_tf):
    def outcome(tf, line):
        try:
            return [column.numpy() for column in tf.io.decode_csv(line, ["none", 0.5])]
        except tf.errors.InvalidArgumentError:
            return None

    generator = random.Random(0)
    for _ in range(1000):
        line = ",".join(
            "".join(generator.choices('11"". e-,', k=generator.randrange(4))) for _ in range(2)
        )
        assert outcome(tf, line) == outcome(real_tf, line), line
