"""TFRecord files, written and read on both sides, and damaged."""

import gzip
import random
import tracemalloc

import pytest

import tensorbrook as tf
from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.formats.records import framing, reader, tfrecord

COMPRESSIONS = ["", "GZIP", "ZLIB"]
RECORDS = [b"", b"a", *(random.Random(size).randbytes(size) for size in (5, 300, 70, 70, 2000))]


def write(tf, path, records=RECORDS, options=None):
    with tf.io.TFRecordWriter(str(path), options) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def read(tf, path, compression=""):
    return list(tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator())


def read_until_error(path, compression):
    records = []
    try:
        records.extend(tf.compat.v1.io.tf_record_iterator(path, compression))
    except tf.errors.DataLossError as error:
        return records, error.message
    return records, None


@pytest.fixture(params=[7, reader.BLOCK_BYTES])
def block_bytes(request, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_files_pass_both_ways(compression, real_tf, tmp_path, block_bytes):
    assert read(real_tf, write(tf, tmp_path / "ours", options=compression), compression) == RECORDS
    assert read(tf, write(real_tf, tmp_path / "its", options=compression), compression) == RECORDS
    if not compression:
        assert (tmp_path / "ours").read_bytes() == (tmp_path / "its").read_bytes()


def test_options_reach_zlib(real_tf, tmp_path):
    sizes = []
    for level in (0, 9):
        options = tf.io.TFRecordOptions("GZIP", 2, window_bits=12, compression_level=level)
        path = write(tf, tmp_path / "file", [b"a" * 1000] * 3, options)
        assert read(real_tf, path, "GZIP") == [b"a" * 1000] * 3
        sizes.append((tmp_path / "file").stat().st_size)
    assert sizes[0] > 3000 > 300 > sizes[1]


def test_wrong_use_is_refused(tmp_path):
    path = tmp_path / "file"
    with pytest.raises(ValueError, match="Not a valid compression_type"):
        tf.io.TFRecordWriter(path, "gzip")
    with pytest.raises(tf.errors.InvalidArgumentError, match="'level': 33"):
        tf.io.TFRecordWriter(path, tf.io.TFRecordOptions("GZIP", compression_level=33))
    assert not path.exists()
    with tf.io.TFRecordWriter(path) as writer, pytest.raises(TypeError, match="SerializeToString"):
        writer.write(tf.train.Example())
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"")


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_dropped_writer_finishes_its_file(compression, tmp_path):
    tf.io.TFRecordWriter(tmp_path / "file", compression).write("é")
    assert read(tf, tmp_path / "file", compression) == ["é".encode()]


def test_a_growing_file_is_followed(tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "file") as writer:
        records = tf.compat.v1.python_io.tf_record_iterator(tmp_path / "file")
        for record in RECORDS:
            assert list(records) == []
            writer.write(record)
            writer.flush()
            assert next(records) == record


def test_gzip_files_may_be_joined_and_padded(tmp_path, block_bytes):
    members = [gzip.compress(tfrecord.frame(record)) for record in RECORDS]
    (tmp_path / "file").write_bytes(b"".join(members) + bytes(40))
    assert read(tf, tmp_path / "file", "GZIP") == RECORDS


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_damage_is_reported_with_its_file_and_offset(compression, tmp_path, block_bytes, jit):
    path, generator = tmp_path / "file", random.Random(0)
    write(tf, path, options=compression)
    whole = path.read_bytes()
    for trial in range(120):
        data = bytearray(whole)
        if is_cut := trial % 2:
            del data[generator.choice([generator.randrange(1, len(data)), -1 - trial % 9]) :]
        else:
            data[generator.randrange(len(data))] ^= 1 << generator.randrange(8)
        path.write_bytes(data)
        records, message = read_until_error(path, compression)
        offset = sum(len(record) + 16 for record in records)
        assert records == RECORDS[: len(records)]
        if message is not None:
            assert f"{path} at offset {offset}" in message
        elif compression:
            assert records == RECORDS and not is_cut  # A flip in a header's time does no harm.
        else:
            assert offset == len(data) and is_cut


@pytest.mark.parametrize(
    ("written", "asked", "advice"),
    [
        ("GZIP", "", "looks like GZIP"),
        ("ZLIB", "", "looks like ZLIB"),
        ("GZIP", "ZLIB", "looks like GZIP"),
        ("", "GZIP", "does not look compressed"),
    ],
)
def test_the_wrong_compression_is_named(written, asked, advice, tmp_path):
    with pytest.raises(tf.errors.DataLossError, match=advice):
        read(tf, write(tf, tmp_path / "file", options=written), asked)


def test_neither_a_false_length_nor_a_small_archive_takes_much_memory(tmp_path):
    (tmp_path / "long").write_bytes(tfrecord._header(1 << 60) + b"abc")
    (tmp_path / "dense").write_bytes(gzip.compress(tfrecord.frame(bytes(1 << 16)) * 400, 1))
    tracemalloc.start()
    try:
        assert "truncated" in read_until_error(tmp_path / "long", "")[1]
        assert sum(1 for _ in tfrecord.tf_record_iterator(tmp_path / "dense", "GZIP")) == 400
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_native_framing_finds_records_of_every_length(monkeypatch):
    if not (llvm.host().has("crc32") or llvm.host().has("crc")):
        pytest.skip("This processor has no CRC instructions")
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    records = [random.Random(size).randbytes(size) for size in range(40)]
    data = b"".join(map(tfrecord.frame, records))
    assert framing.leading_records(data) == (records, len(data))
    assert framing.leading_records(data[:-1])[0] == records[:-1]
    assert framing.leading_records(tfrecord._header(2**64 - 1) + data) is None


@pytest.mark.parametrize("features", ["+neon,+crc", "+neon"])
def test_framing_compiles_for_arm(features):
    target = Target("aarch64-unknown-linux-gnu", "generic", features)
    assert llvm.compile_object(framing.emit(target), target)
