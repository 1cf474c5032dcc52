"""Raw bytes, CSV, base64, compression, serialized tensors, summaries and files."""

import gzip
import os
import zlib

import numpy as np
from google.protobuf import descriptor_pb2

from tests.conformance import integers, normal, rejects, sample
from tests.samples._composites import on, sparse, text

BYTES = text([bytes(range(16)), bytes(range(32, 48))])
MATRIX = sparse([[0, 1, 0], [0, 0, 0], [2, 0, 3]])
REQUIRED = np.zeros(0, "int32")
TENSORS = text([b"\x08\x01\x12\x04\x12\x02\x08\x02\x3a\x02\x05\x06", b"", b"\x3a\x01\x09"])
TENSOR_FIELDS = (
    "tensorflow.TensorProto",
    ["int_val", "dtype", "tensor_shape"],
    ["int32", "int32", "string"],
)


def through_string(tf, x):
    return tf.io.parse_tensor(tf.io.serialize_tensor(x), x.dtype)


def rows_and_back(tf, x, **options):
    return tf.io.deserialize_many_sparse(tf.io.serialize_many_sparse(x), x.dtype, **options)


def through_strings(tf, x):
    parts = tf.io.serialize_sparse(x)
    return tf.raw_ops.DeserializeSparse(serialized_sparse=parts, dtype=x.dtype)


def merged_summaries(tf, *tags):
    summaries = [tf.raw_ops.ScalarSummary(tags=tag, values=1.0) for tag in tags]
    return tf.raw_ops.MergeSummary(inputs=summaries)


def described_inline():
    files = descriptor_pb2.FileDescriptorSet()
    message = files.file.add(name="point.proto").message_type.add(name="Point")
    message.field.add(name="x", number=1, type="TYPE_SINT32", default_value="7")
    return b"bytes://" + files.SerializeToString()


def fields_and_back(tf, messages):
    sizes, values = tf.io.decode_proto(messages, *TENSOR_FIELDS)
    return tf.io.encode_proto(sizes, values, TENSOR_FIELDS[1], TENSOR_FIELDS[0])


def discarded(tf, contents):
    tf.io.write_file(os.devnull, contents)
    return tf.io.read_file(os.devnull)


ANSWERED = [
    *(
        sample("io.decode_raw", BYTES, dtype, little_endian=little)
        for dtype in ("uint8", "int16", "int64", "float16", "float32", "complex64")
        for little in (True, False)
    ),
    sample("io.decode_raw", text(b"\0\1"), "bool"),
    sample("io.decode_raw", text([b"", b""]), "int32"),
    sample("io.decode_raw", text([[b"a", b"abcdef"]]), "uint16", fixed_length=4),
    sample("io.decode_raw", text([b"ab", b"abcdef"]), "int16", False, np.int32(4)),
    sample("io.decode_csv", text(["1,2.5,a", ",,", " -3 ,1e3, b "]), [7, 0.5, "none"]),
    sample("io.decode_csv", text('"a,""b""","1",""'), [[""], [0], ["x"]]),
    sample("io.decode_csv", text([['"two\nlines",nan', "é,-inf"]]), ["", np.float64(0)]),
    sample("io.decode_csv", text(['a";NA;9']), ["", 1, np.int64(0)], ";", False, "NA"),
    sample("io.decode_csv", text(["0,1,2,3,4", '0,"1",2,3']), [REQUIRED, 0], select_cols=[1, 3]),
    sample("io.decode_csv", text(["1|2", '"3"|']), [0, 5], "|"),
    sample("io.decode_csv", BYTES[:0], [0, ""]),
    *(sample("io.encode_base64", text([b"", b"\xfb\xff", b"a"]), pad) for pad in (False, True)),
    sample("io.decode_base64", text(["", "-_8", "-_8=", "YQ==", "YWJj"])),
    sample(
        "io.decode_compressed",
        text([zlib.compress(b"a" * 99), zlib.compress(b"b") + b"junk"]),
        "ZLIB",
    ),
    sample("io.decode_compressed", text(gzip.compress(b"a") + gzip.compress(b"b")), "GZIP"),
    sample("io.decode_compressed", BYTES),
    *(
        sample(target, value)
        for target in ("io.serialize_tensor", through_string)
        for value in (normal(2, 3), integers(), normal(0, 2), BYTES, normal(2) > 0)
    ),
    sample(through_string, normal(2, dtype="bfloat16")),
    sample(on("io.serialize_sparse"), MATRIX),
    sample(on("io.serialize_many_sparse"), MATRIX),
    sample(on(rows_and_back), MATRIX, rank=2),
    sample(on(rows_and_back), sparse([[["a", ""]], [["", "b"]]], "string")),
    sample(on(through_strings), MATRIX),
    sample("raw_ops.ScalarSummary", tags=text(["a", "b"]), values=integers(2)),
    sample("raw_ops.HistogramSummary", tag=text("h"), values=np.float32([0, -1.5, 2, 2, 1e-3])),
    sample("raw_ops.HistogramSummary", tag=text("h"), values=normal(0)),
    sample(merged_summaries, text("a"), text("b")),
    sample("io.decode_proto", TENSORS, *TENSOR_FIELDS),
    sample("io.decode_proto", text("int_val: 3"), *TENSOR_FIELDS, message_format="text"),
    sample(
        "io.decode_proto", text([b"", b"\x08\x01"]), "Point", ["x"], ["int64"], described_inline()
    ),
    sample(fields_and_back, TENSORS),
    sample("io.read_file", text(__file__)),
    sample("io.matching_files", text([__file__.replace("decoding", "*"), "no such file"])),
    sample(discarded, text("lost")),
]

SAMPLES = [
    *(each.options(gradient=False) for each in ANSWERED),
    rejects("io.decode_raw", text([b"ab", b"abcd"]), "int16"),
    rejects("io.decode_raw", text(b"abc"), "int16"),
    rejects("io.decode_raw", BYTES, "int16", fixed_length=3),
    *(
        rejects("io.decode_csv", text([line]), [REQUIRED, 0])
        for line in (
            "",
            "1",
            "1,2,3",
            ",2",
            "1.5,2",
            "3000000000,2",
            '"1,2',
            '1,2"',
            '"1"x,2',
            "1,2\r",
        )
    ),
    rejects("io.decode_csv", text("1,2"), [0, 0], select_cols=[1, 0]),
    rejects("io.decode_csv", text("1,2"), [0, 0], field_delim=", "),
    rejects("io.decode_csv", text("1"), [[0, 0]]),
    *(rejects("io.decode_base64", text(wrong)) for wrong in ("a", "+/8=", "YQ=", "Y Q=")),
    rejects("io.decode_compressed", BYTES, "GZIP"),
    rejects("io.decode_compressed", BYTES, "LZMA"),
    rejects("io.parse_tensor", text(b"junk"), "float32"),
    rejects(lambda tf, x: tf.io.parse_tensor(tf.io.serialize_tensor(x), "int32"), normal(2)),
    rejects("raw_ops.HistogramSummary", tag=text("h"), values=np.float32([np.nan])),
    rejects(merged_summaries, text("a"), text("a")),
    rejects("io.decode_proto", text(b"\x3a\x05"), *TENSOR_FIELDS),
    rejects("io.decode_proto", TENSORS, "tensorflow.TensorProto", ["absent"], ["int32"]),
    rejects("io.decode_proto", TENSORS, "tensorflow.TensorProto", ["dtype"], ["float32"]),
    rejects("io.read_file", text("no such file")),
    rejects("io.read_file", text([__file__])),
]
