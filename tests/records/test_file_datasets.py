"""The datasets that read files, against TensorFlow's."""

import codecs
import csv
import gzip
import io
import random

import numpy as np
import pytest

import tensorbrook as tf
from tests.records.test_tfrecord import block_bytes as block_bytes, write
from tests.samples.io_records import example


@pytest.fixture
def file(tmp_path):
    def make(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return make


def plain(tf, element):
    return tf.nest.map_structure(lambda x: np.array(x.numpy(), object).tolist(), element)


def outcomes(tf, make, limit=40):
    """The elements, with the names of errors among them."""
    found = []
    try:
        iterator = iter(make(tf))
    except (tf.errors.OpError, TypeError, ValueError) as error:
        return [type(error).__name__]
    while len(found) < limit:
        try:
            found.append(plain(tf, next(iterator)))
        except StopIteration:
            break
        except tf.errors.OpError as error:
            found.append(type(error).__name__)
    return found


@pytest.fixture
def agree(real_tf):
    def check(make, limit=40):
        expected = outcomes(real_tf, make, limit)
        assert outcomes(tf, make, limit) == expected
        return expected

    return check


@pytest.mark.parametrize("content", [b"", b"\n", b"a\r\nb\rc\n\n\r\nlast\r", b"a\n\r", b"x" * 50])
def test_lines(content, file, agree, block_bytes):
    agree(lambda tf: tf.data.TextLineDataset(file(content)))
    agree(lambda tf: tf.data.TextLineDataset(file(gzip.compress(content)), "GZIP"))


def test_text_loses_its_byte_order_mark_and_is_not_an_archive(file):
    lines = tf.data.TextLineDataset(file(codecs.BOM_UTF8 + b"a\nb"))
    assert list(lines.as_numpy_iterator()) == [b"a", b"b"]
    with pytest.raises(tf.errors.DataLossError, match="looks like GZIP"):
        list(tf.data.TextLineDataset(file(gzip.compress(b"a"))))


def test_ways_to_name_files(file, agree, tmp_path):
    paths = [file(b"a\nb\nc", "1"), file(b"d", "2"), file(b"", "3"), file(b"e\nf", "4")]
    for names in ([], [paths[:2], paths[2:]], tmp_path / "1", [tmp_path / "2"], 3):
        agree(lambda tf, names=names: tf.data.TextLineDataset(names))
    agree(lambda tf: tf.data.TextLineDataset(paths, num_parallel_reads=2))
    agree(lambda tf: tf.data.TextLineDataset(tf.data.Dataset.from_tensor_slices(paths)))
    agree(lambda tf: tf.data.TextLineDataset(tf.data.Dataset.range(2)))
    agree(lambda tf: tf.data.TextLineDataset(paths[0] + "?"), limit=1)
    agree(lambda tf: tf.data.TextLineDataset(paths, "gzip"), limit=1)
    agree(
        lambda tf: tf.data.Dataset.from_tensor_slices(paths).interleave(
            lambda path: tf.data.TextLineDataset(path).skip(1), cycle_length=2
        )
    )


def test_reading_goes_on_with_the_file_after_a_damaged_one(file, agree, tmp_path):
    whole = write(tf, tmp_path / "whole", [b"a", b"b"])
    cut = file((tmp_path / "whole").read_bytes()[:-1])
    found = agree(lambda tf: tf.data.TFRecordDataset([cut, whole]))
    assert found == [b"a", "DataLossError", b"a", b"b"]


@pytest.mark.parametrize("content", [b"HHaaabbbF", b"HHF", b"HHaaabF", b"H"])
def test_fixed_length_records(content, file, agree, block_bytes):
    limit = 1 if len(content) % 3 else 5  # TensorFlow repeats its refusal for ever.
    agree(lambda tf: tf.data.FixedLengthRecordDataset(file(content), 3, 2, 1), limit)
    if len(content) > 1:
        packed = file(gzip.compress(content))
        agree(lambda tf: tf.data.FixedLengthRecordDataset(packed, 3, 2, 1, None, "GZIP"))


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("kind", ["records", "lines", "fixed", "csv"])
def test_iterators_resume_from_a_checkpoint(kind, compression, file, tmp_path, block_bytes):
    items = [b"%02d" % number for number in range(12)]
    pack = gzip.compress if compression else bytes
    text = file(pack(b"".join(item + b"\n" for item in items)))
    dataset = {
        "records": tf.data.TFRecordDataset(
            [write(tf, tmp_path / "records", items, compression)] * 2, compression
        ),
        "lines": tf.data.TextLineDataset([text] * 2, compression),
        "fixed": tf.data.FixedLengthRecordDataset([text] * 2, 3, 3, 3, None, compression),
        "csv": tf.data.experimental.CsvDataset([text] * 2, [0], compression, header=True),
    }[kind]
    expected = [plain(tf, element) for element in dataset]
    for count in (0, 1, 5, 12, 15, len(expected)):
        first, second = iter(dataset), iter(dataset)
        taken = [plain(tf, next(first)) for _ in range(count)]
        path = tf.train.Checkpoint(iterator=first).write(str(tmp_path / "state"))
        tf.train.Checkpoint(iterator=second).read(path).assert_consumed()
        assert taken + [plain(tf, element) for element in second] == expected


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"a,b\rc,d", {}),
        (b"a\nb,c,d\ne,f", {}),
        (b'a"b,c\nd,e', {}),
        (b'a"b,"c\nd,e', {"use_quote_delim": False}),
        (b'"a,b\nc,d', {}),
        (b'"",NA\n"NA"," "', {"na_value": "NA"}),
        (b'"a\r\nb","""c"\r\n,', {}),
        (b'"a\nb"\n1;2', {"header": True, "field_delim": ";"}),
        (b"a,b,c,d\ne,f,g\nh,i", {"select_cols": [0, 2]}),
        (b"a,b,c\nd,e\nf,g,h,i", {"exclude_cols": [1]}),
        (b"a,b,c\nd,e\nf,g,h,i", {"exclude_cols": [2]}),
        (b"a,b", {"select_cols": [1, 0]}),
        (b"a,b", {"select_cols": [1]}),
        (b"a,b", {"select_cols": [0, 1], "exclude_cols": [2]}),
        (b"a,b", {"field_delim": "ab"}),
    ],
)
def test_csv_rows(content, options, file, agree, block_bytes):
    agree(lambda tf: tf.data.experimental.CsvDataset(file(content), ["x", "y"], **options))


def test_csv_numbers_and_defaults(file, agree):
    path = file(b"1,2,\n1,,3\nx,2,3\n" * 3 + b" 3 ,1e2,9000000000\n" * 20)
    agree(lambda tf: tf.data.experimental.CsvDataset(path, [tf.int32, tf.float64, [2**40]]))
    agree(lambda tf: tf.data.experimental.CsvDataset(file(b"a\n\nb\n"), ["x"]))


@pytest.mark.parametrize("seed", range(12))
def test_csv_as_spreadsheets_save_it(seed, file, block_bytes):
    generator, text = random.Random(seed), io.StringIO()
    pieces = ["a", "é", ",", '"', "\n", "\r\n", " "]
    rows = [["".join(generator.choices(pieces, k=size)) for size in (3, 1, 2)] for _ in range(20)]
    quoting = generator.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(text, quoting=quoting).writerows([["name", "two\nlines", "z"], *rows])
    path = file((text.getvalue() + "\r\n" * (seed % 3)).encode("utf-8-sig"))
    (batch,) = tf.data.experimental.make_csv_dataset(path, 99, num_epochs=1, shuffle=False)
    assert list(batch) == ["name", "two\nlines", "z"]
    columns = [[field.decode() for field in column.numpy()] for column in batch.values()]
    assert list(map(list, zip(*columns, strict=True))) == rows


def test_csv_errors_name_the_cause(file):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Row 3 of .*file.*Field 1.*'x'"):
        list(tf.data.experimental.CsvDataset(file(b"a,b\n1,2\n3,x"), [0, 0], header=True))
    with pytest.raises(tf.errors.DataLossError, match="UTF-16"):
        tf.data.experimental.make_csv_dataset(file("a,b\n1,2".encode("utf-16")), 1)
    with pytest.warns(UserWarning, match="field_delim=';'"):
        tf.data.experimental.make_csv_dataset(file(b"a;b\n1;2"), 1)
    with pytest.warns(UserWarning, match="column 'a' are numbers, but b'1,200.5' is not"):
        tf.data.experimental.make_csv_dataset(file(b'a\n1\n"1,200.5"\n2'), 1)


TYPED = b"i,l,f,d,s,e,m\n1,3000000000,1.5,1e50,x,,1\n,,,,,,2.5\n3,4,5,6,7,,8\n"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"label_name": "f", "num_epochs": None},
        {"select_columns": ["s", 0], "num_epochs": 2},
        {"select_columns": [2], "column_defaults": [-1.0]},
        {"column_names": list("abcdefg"), "header": False},
        {"num_rows_for_inference": 1, "ignore_errors": True},
        {"shuffle": True, "shuffle_seed": 3, "num_epochs": 2},
        {"num_parallel_reads": 2},
        {"label_name": "z"},
        {"header": False},
        {"select_columns": [0, "i"]},
        {"column_names": list("aacdefg")},
        {"column_names": ["a"]},
    ],
)
@pytest.mark.filterwarnings("ignore:overflow encountered in cast", "ignore:Most values")
def test_make_csv_dataset(options, file, agree, real_tf):
    paths = [file(TYPED, "1"), file(TYPED.replace(b"x", b"y"), "2")]

    def make(tf):
        chosen = {"num_epochs": 1, "shuffle": False} | options
        return tf.data.experimental.make_csv_dataset(paths, 4, **chosen)

    if agree(make, limit=4) != ["ValueError"]:
        assert repr(make(tf).element_spec) == repr(make(real_tf).element_spec)


@pytest.mark.parametrize("options", [{"shuffle": False}, {"shuffle_seed": 3, "label_key": "b"}])
def test_make_batched_features_dataset(options, agree, tmp_path):
    for part in range(3):
        records = [example(a=[10 * part + row], b=[0.5]) for row in range(3)]
        strings = tf.data.Dataset.from_tensor_slices(records)
        tf.data.experimental.TFRecordWriter(str(tmp_path / f"part{part}"), "GZIP").write(strings)

    def make(tf):
        features = {
            "a": tf.io.FixedLenFeature([], "int64"),
            "b": tf.io.FixedLenFeature([], "float32"),
        }
        return tf.data.experimental.make_batched_features_dataset(
            str(tmp_path / "part*"), 4, features, reader_args=["GZIP"], num_epochs=2, **options
        )

    assert len(agree(make)) == 5


@pytest.mark.parametrize("content", [b"one\rtwo\r\rthree", b"one\rtwo\r\rthree\r"])
def test_lines_may_end_in_carriage_returns_alone(content, file, block_bytes):
    lines = tf.data.TextLineDataset([file(content), file(b"a\rb\n", "other")])
    assert list(lines.as_numpy_iterator()) == [b"one", b"two", b"", b"three", b"ab"]


def test_lines_of_utf16_come_with_a_warning(file):
    with pytest.warns(UserWarning, match="UTF-16"):
        list(tf.data.TextLineDataset(file("a\nb".encode("utf-16"))))


def test_a_line_of_spaces_is_no_row(file):
    rows = tf.data.experimental.CsvDataset(file(b"1,2\n \t \n3,4\n  "), [0, 0])
    assert list(rows.as_numpy_iterator()) == [(1, 2), (3, 4)]
