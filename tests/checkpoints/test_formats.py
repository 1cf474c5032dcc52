"""Files of tensors: exchanged with TensorFlow, damaged, and kept from earlier versions."""

import io
import itertools
import random
import re

import cramjam
import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import dtypes
from tensorbrook._src.formats.checkpoints import bundle, sorted_table
from tensorbrook._src.formats.checkpoints.legacy import write_legacy
from tensorbrook._src.formats.checkpoints.parts import Part
from tensorbrook._src.formats.checksums import masked_crc32c
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.varints import encode_varints

WORDS = np.array([[b"", b"a\0"], [b"x" * 200, b"\xff"]], object)
GRID = np.arange(12, dtype=np.float32).reshape(3, 4)
TENSORS = {d.name: GRID.astype(d.numpy) for d in dtypes.ALL if d.is_numeric or d.is_bool} | {
    "words": WORDS,
    "scalar": np.array(1.5),
    "empty": np.zeros((0, 3), np.int32),
    "transposed/é": GRID.T,
    "broadcast": np.broadcast_to(np.float32(7), (300_000,)),
}
IN_BOTH_FORMATS = ["float32", "float64", "int32", "int64", "uint8", "bool", "complex64", "words"]


@pytest.fixture(params=["ours to theirs", "theirs to ours"])
def pair(request, real_tf):
    return (tf, real_tf) if request.param == "ours to theirs" else (real_tf, tf)


def save(module, prefix, names, tensors, specs=None, op="SaveV2"):
    specs, tensors = specs or [""] * len(names), list(map(module.constant, tensors))
    if op == "SaveV2":
        module.raw_ops.SaveV2(
            prefix=prefix, tensor_names=names, shape_and_slices=specs, tensors=tensors
        )
    else:
        module.raw_ops.SaveSlices(
            filename=prefix, tensor_names=names, shapes_and_slices=specs, data=tensors
        )
    return prefix


def read_all(module, prefix):
    reader = module.train.load_checkpoint(str(prefix))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_every_dtype_is_exchanged(pair, tmp_path):
    writer, reader = pair
    prefix = save(writer, f"{tmp_path}/all", list(TENSORS), TENSORS.values())
    assert_same(read_all(reader, prefix), TENSORS)
    ours, theirs = (module.train.load_checkpoint(prefix) for module in pair)
    assert sorted(ours.debug_string().split()) == sorted(theirs.debug_string().split())


def test_arrays_of_any_layout_are_written(real_tf, tmp_path):
    bundle.write_bundle(f"{tmp_path}/all", TENSORS)
    assert_same(read_all(real_tf, tmp_path / "all"), TENSORS)


def test_first_format_is_exchanged(pair, tmp_path):
    writer, reader = pair
    tensors = [TENSORS[name] for name in IN_BOTH_FORMATS]
    path = save(writer, f"{tmp_path}/old", IN_BOTH_FORMATS, tensors, op="SaveSlices")
    for name, array in zip(IN_BOTH_FORMATS, tensors, strict=True):
        dtype = reader.constant(array).dtype
        found = reader.raw_ops.Restore(file_pattern=path, tensor_name=name, dt=dtype)
        np.testing.assert_array_equal(found.numpy(), array, strict=True)


@pytest.mark.parametrize("op", ["SaveV2", "SaveSlices"])
def test_shards_of_a_partitioned_tensor_are_exchanged(pair, op, tmp_path):
    writer, reader = pair
    whole, cuts = np.arange(20_000, dtype=np.int32).reshape(-1, 2), [0, 63, 64, 8192, 10_000]
    shards = [
        save(writer, f"{tmp_path}/s-{a}", ["w"], [whole[a:b]], [f"10000 2 {a},{b - a}:-"], op)
        for a, b in itertools.pairwise(cuts)
    ]
    prefix = f"{tmp_path}/all" if op == "SaveV2" else f"{tmp_path}/s-*"
    if op == "SaveV2":
        writer.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=shards, destination_prefix=prefix)
        names = [f"all.data-0000{shard}-of-00004" for shard in range(4)]
        assert sorted(path.name for path in tmp_path.iterdir()) == [*names, "all.index"]
    found = reader.raw_ops.RestoreV2(
        prefix=prefix,
        tensor_names=["w", "w"],
        shape_and_slices=["", "10000 2 60,9000:1,1"],
        dtypes=[reader.int32] * 2,
    )
    np.testing.assert_array_equal(found[0], whole)
    np.testing.assert_array_equal(found[1], whole[60:9060, 1:])


def test_an_index_of_many_blocks_is_exchanged(pair, tmp_path):
    writer, reader = pair
    tensors = {f"{number:x}/{'layer' * 200}": np.int32(number) for number in range(600)}
    prefix = save(writer, f"{tmp_path}/many", list(tensors), tensors.values())
    assert read_all(reader, prefix) == tensors


def test_a_missing_slice_is_noticed(tmp_path):
    bundle.write_bundle(f"{tmp_path}/c", [("w", GRID[:2], Part.parse("3 4 0,2:-"))])
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not cover"):
        read_all(tf, tmp_path / "c")


def test_an_iterator_of_tensorflow_is_refused_clearly(real_tf, tmp_path):
    iterator = iter(real_tf.data.Dataset.range(3))
    prefix = real_tf.train.Checkpoint(it=iterator).write(f"{tmp_path}/c")
    assert len(tf.train.list_variables(prefix)) == 2
    with pytest.raises(tf.errors.UnimplementedError, match="variant"):
        read_all(tf, prefix)


def test_one_file_of_a_checkpoint_is_not_taken_for_it(tmp_path):
    bundle.write_bundle(f"{tmp_path}/c", {"w": GRID})
    for path in tmp_path.iterdir():
        with pytest.raises(tf.errors.NotFoundError, match=f"prefix instead: {tmp_path}/c$"):
            tf.train.load_checkpoint(path)


@pytest.mark.parametrize("write", [bundle.write_bundle, write_legacy])
def test_every_cut_and_flip_is_noticed_or_harmless(write, tmp_path):
    tensors, rng = {"grid": GRID, "words": WORDS}, random.Random(0)
    write(f"{tmp_path}/c", tensors)
    for path in list(tmp_path.iterdir()):
        data = path.read_bytes()
        for place in range(len(data)):
            path.write_bytes(data[:place])
            with pytest.raises(tf.errors.DataLossError, match=re.escape(str(path))):
                read_all(tf, tmp_path / "c")
            flipped = bytes([data[place] ^ 1 << rng.randrange(8)])
            path.write_bytes(data[:place] + flipped + data[place + 1 :])
            try:
                assert_same(read_all(tf, tmp_path / "c"), tensors)
            except tf.errors.DataLossError as error:
                assert str(path) in error.message
        path.write_bytes(data)


def rewrite_table(path, change):
    """Alters a table's items, and gives it valid checksums again."""
    with sorted_table.open_table(str(path)) as table:
        items = dict(table)
    change(items)
    with path.open("wb") as file:
        sorted_table.write_table(file, sorted(items.items()))


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"shard_id": -1}, tf.errors.DataLossError),
        ({"shard_id": 1}, tf.errors.DataLossError),
        ({"offset": -4}, tf.errors.DataLossError),
        ({"size": 2**60}, tf.errors.DataLossError),
        ({"shape": {"dim": [{"size": -1}]}}, tf.errors.DataLossError),
        ({"shape": {"dim": [{"size": 2**26}]}, "size": 48 * 2**26}, tf.errors.OpError),
        ({"shape": {"dim": [{"size": 2**50}]}}, tf.errors.ResourceExhaustedError),
        ({"dtype": 11}, tf.errors.UnimplementedError),
    ],
)
def test_an_absurd_entry_is_refused(fields, error, tmp_path):
    def change(items):
        items[b"w"] += pb.BundleEntryProto(**fields).SerializeToString()

    bundle.write_bundle(f"{tmp_path}/c", {"w": GRID})
    rewrite_table(tmp_path / "c.index", change)
    with pytest.raises(error, match=str(tmp_path)):
        read_all(tf, tmp_path / "c")


@pytest.mark.parametrize(("write", "name"), [(bundle.write_bundle, "c.index"), (write_legacy, "c")])
def test_scrambled_entries_give_only_op_errors(write, name, tmp_path):
    def scramble(items):
        key = rng.choice(list(items))
        value = bytearray(items[key])
        value[rng.randrange(len(value))] = rng.choice([0, 1, 2, 7, 127, rng.randrange(256)])
        items[key] = bytes(value)

    halves = [("g", GRID[:1], Part.parse("3 4 0,1:-")), ("g", GRID[1:], Part.parse("3 4 1,2:-"))]
    write(f"{tmp_path}/c", [*halves, ("words", WORDS[:1], None)])
    rng, original, refused = random.Random(0), (tmp_path / name).read_bytes(), 0
    for _ in range(600):
        (tmp_path / name).write_bytes(original)
        rewrite_table(tmp_path / name, scramble)
        try:
            read_all(tf, tmp_path / "c")
        except tf.errors.OpError:
            refused += 1
    assert refused > 300


def test_a_big_endian_checkpoint_is_read(tmp_path):
    def mark(items):
        items[b""] += pb.BundleHeaderProto(endianness="BIG").SerializeToString()

    tensors = {name: TENSORS[name] for name in ("float32", "complex64", "bfloat16", "int16")}
    bundle.write_bundle(f"{tmp_path}/c", {name: x.byteswap() for name, x in tensors.items()})
    rewrite_table(tmp_path / "c.index", mark)
    assert_same(read_all(tf, tmp_path / "c"), tensors)


def table_of(block, compression):
    """A table whose one data block is stored as given."""
    blocks = [block + bytes([compression])]
    index = [(b"\xff", encode_varints([0, len(block)]))]
    blocks.append(sorted_table._encode_block(index, 1) + b"\0")
    places = encode_varints([0, 0, len(block) + 5, len(blocks[1]) - 1])
    body = b"".join(each + masked_crc32c(each).to_bytes(4, "little") for each in blocks)
    return sorted_table.Table(io.BytesIO(body + places.ljust(40, b"\0") + sorted_table.MAGIC), "t")


def test_snappy_blocks_are_read_within_a_limit():
    items = [(b"a", b"1" * 500), (b"ab", b"")]
    packed = bytes(cramjam.snappy.compress_raw(sorted_table._encode_block(items, 16)))
    assert list(table_of(packed, 1)) == items
    with pytest.raises(tf.errors.DataLossError, match="claims to hold"):
        list(table_of(encode_varints([2**31]) + packed[2:], 1))


def test_random_blocks_give_only_data_loss():
    rng, refused = random.Random(0), 0
    for _ in range(2000):
        block = bytes(rng.choices([0, 0, 0, 1, 2, 5, 128, 255], k=rng.randrange(24)))
        try:
            list(table_of(block + bytes(4) * rng.randrange(2), rng.randrange(3)))
        except tf.errors.DataLossError:
            refused += 1
    assert refused > 1000


def test_random_tables_read_back():
    rng = random.Random(0)
    for _ in range(50):
        keys = {
            bytes(rng.choices(b"\0a\xff", k=rng.randrange(7))) for _ in range(rng.randrange(60))
        }
        items = [(key, rng.randbytes(rng.choice([0, 3, 200, 90_000]))) for key in sorted(keys)]
        sorted_table.write_table(file := io.BytesIO(), items)
        table = sorted_table.Table(file, "t")
        assert list(table) == items
        assert all(table.get(key) == value for key, value in items)
        assert table.get(b"b") is None


def test_files_of_the_first_release_open(pytestconfig):
    folder = pytestconfig.rootpath / "tests/fixtures/checkpoints"
    assert_same(read_all(tf, folder / "v1.ckpt"), {"grid": GRID, "words": WORDS})
    checkpoint = tf.train.Checkpoint(
        layers=[tf.Variable(0 * GRID)], named={"words": tf.Variable(WORDS[::-1])}
    )
    checkpoint.restore(tf.train.latest_checkpoint(folder)).assert_consumed()
    np.testing.assert_array_equal(checkpoint.layers[0], GRID)
    np.testing.assert_array_equal(checkpoint.named["words"].numpy(), WORDS)
