import atexit
import os
import shutil
import tempfile

import numpy as np

from tests.conformance import integers, normal, rejects, sample

FOLDER = tempfile.mkdtemp()
atexit.register(shutil.rmtree, FOLDER)
WORDS = np.array([[b"", b"a\0"], [b"x" * 200, b"\xff"]], object)


def path(tf, name):
    return os.path.join(FOLDER, f"{tf.__name__}-{name}")


def save(tf, name, names, specs, tensors):
    prefix = path(tf, name)
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=specs, tensors=tensors)
    return prefix


def restore(tf, prefix, name, spec, dtype):
    (tensor,) = tf.raw_ops.RestoreV2(
        prefix=prefix, tensor_names=[name], shape_and_slices=[spec], dtypes=[dtype]
    )
    return tensor


def round_trip(name="x", spec="", dtype=None):
    def saved_and_restored(tf, x):
        return restore(tf, save(tf, "whole", ["x"], [""], [x]), name, spec, dtype or x.dtype)

    return saved_and_restored


def merged(tf, top, bottom):
    shards = [
        save(tf, "top", ["x"], ["5 3 0,2:-"], [top]),
        save(tf, "bottom", ["x"], ["5 3 2,3:-"], [bottom]),
    ]
    prefix = path(tf, "merged")
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=shards, destination_prefix=prefix)
    return [restore(tf, prefix, "x", spec, top.dtype) for spec in ("", "5 3 1,3:1,2")]


def first_format(tf, x):
    name = path(tf, "first")
    tf.raw_ops.Save(filename=name, tensor_names=["x"], data=[x])
    return tf.raw_ops.Restore(file_pattern=name, tensor_name="x", dt=x.dtype)


def first_format_in_slices(tf, left, right):
    name, specs = path(tf, "slices"), ["2 5 -:0,2", "2 5 -:2,3"]
    tf.raw_ops.SaveSlices(
        filename=name, tensor_names=["x", "x"], shapes_and_slices=specs, data=[left, right]
    )
    return tf.raw_ops.RestoreSlice(
        file_pattern=name, tensor_name="x", shape_and_slice="2 5 1,1:1,3", dt=left.dtype
    )


SAMPLES = [
    *(sample(round_trip(), x) for x in (integers(2, 3), integers(), integers(0, 2), WORDS)),
    sample(round_trip(spec="4 3 1,2:-"), integers(4, 3)),
    sample(merged, integers(2, 3), integers(3, 3)),
    sample(first_format, integers(2, 3)),
    sample(first_format_in_slices, integers(2, 2), integers(2, 3)),
    sample("raw_ops.ShardedFilename", basename="a/b", shard=np.int32(3), num_shards=np.int32(12)),
    sample("raw_ops.ShardedFilespec", basename="a/b", num_shards=np.int32(12)),
    rejects(round_trip(name="y"), normal(2)),
    rejects(round_trip(dtype="int32"), normal(2)),
    rejects(round_trip(spec="3 0,2"), normal(2)),
    rejects(lambda tf: restore(tf, path(tf, "absent"), "x", "", "int32")),
    rejects(lambda tf, x: save(tf, "twice", ["x", "x"], ["", ""], [x, x]), normal(2)),
    rejects(lambda tf, x: save(tf, "misfit", ["x"], ["4 0,3"], [x]), normal(2)),
]
