"""Each kind of save, of numbers that all equal a version, so that a mix shows."""

import numpy as np

import tensorbrook as tf
from tensorbrook._src.formats import filesystems, gfile, staging
from tensorbrook._src.formats.checkpoints import bundle


def save_prefix(folder, version):
    bundle.write_bundle(f"{folder}/c", {name: np.full(9, version) for name in "ab"})


def save_merged(folder, version):
    for name in "ab":
        bundle.write_bundle(f"{folder}/parts/{name}", {name: np.full(9, version)})
    sources = [f"{folder}/parts/{name}" for name in "ab"]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=sources, destination_prefix=f"{folder}/c")


def load_prefix(folder, module=tf):
    return {int(n) for name in "ab" for n in module.train.load_variable(f"{folder}/c", name)}


def save_managed(folder, version):
    checkpoint = tf.train.Checkpoint(v=tf.Variable([version] * 9))
    tf.train.CheckpointManager(checkpoint, folder, max_to_keep=1).save(version)


def load_managed(folder, module=tf):
    return set(module.train.load_variable(str(folder), "v/.ATTRIBUTES/VARIABLE_VALUE").tolist())


def save_folder(folder, version):
    with staging.replacing_folder(str(folder), "main", obsolete=["sub/part-*"]) as staged:
        gfile.makedirs(f"{staged}/sub")
        for name in ("main", "sub/data", f"sub/part-{version}"):
            with filesystems.open_file(f"{staged}/{name}", "wb") as file:
                file.write(b"%d" % version)


def load_folder(folder, module=tf):
    current = staging.current_folder(str(folder))
    if module is not tf and not gfile.exists(f"{folder}/main"):
        folder = current  # Other programs see either no version, or a whole one.
    folder = current if module is tf else folder
    paths = [f"{folder}/main", *gfile.glob(f"{folder}/sub/*")]
    assert len(paths) == 3
    return {int(filesystems.read_bytes(path)) for path in paths}


STORES = [
    (save_prefix, load_prefix),
    (save_merged, load_prefix),
    (save_managed, load_managed),
    (save_folder, load_folder),
]
