"""The input pipelines and their files. As a program it is a worker, whose step is a whole pass."""

import functools
import shutil
import sys
from pathlib import Path

import numpy as np

from benchmarks import worker
from benchmarks.workloads import SUBJECT

_BATCH, _SHUFFLED = 128, 2000
_IMAGE_BATCH, _IMAGE_SIZE = 32, (224, 224)
_DISTINCT_RECORDS = 1000


def _example(tf, generator):
    def feature(kind, values):
        return {f"{kind}_list": {"value": values}}

    features = {
        "label": feature("int64", [generator.integers(10)]),
        "weight": feature("float", [generator.random()]),
        "name": feature("bytes", [generator.bytes(12)]),
        "tokens": feature("int64", generator.integers(30_000, size=16).tolist()),
        "embedding": feature("float", generator.normal(size=64).tolist()),
    }
    return tf.train.Example(features={"feature": features}).SerializeToString()


def _photograph(tf, generator):
    """About the size of ImageNet's files, and like them no two alike in shape."""
    size = generator.integers([300, 400], [450, 600])
    shapes = tf.image.resize(generator.uniform(0, 255, (12, 16, 3)), size, "bicubic").numpy()
    pixels = shapes + generator.normal(0, 10, (*size, 1))
    return tf.io.encode_jpeg(pixels.clip(0, 255).astype(np.uint8), quality=90).numpy()


def write_files(folder, records, images, shards):
    """Each shard holds this many records and images."""
    tf, generator = worker.engine_module(SUBJECT).tf, np.random.default_rng(0)
    first = Path(folder, "0")
    first.mkdir()
    examples = [_example(tf, generator) for _ in range(min(records, _DISTINCT_RECORDS))]
    with tf.io.TFRecordWriter(first / "examples.tfrecord") as writer:
        for index in range(records):
            writer.write(examples[index % len(examples)])
    for index in range(images):
        (first / f"{index}.jpg").write_bytes(_photograph(tf, generator))
    for shard in range(1, shards):
        shutil.copytree(first, Path(folder, str(shard)))


def _records(tf, folders, parses_batches):
    features = {
        "label": tf.io.FixedLenFeature([], tf.int64),
        "weight": tf.io.FixedLenFeature([], tf.float32),
        "name": tf.io.FixedLenFeature([], tf.string),
        "tokens": tf.io.FixedLenFeature([16], tf.int64),
        "embedding": tf.io.FixedLenFeature([64], tf.float32),
    }

    def parse(serialized):
        return tf.io.parse_example(serialized, features)

    records = tf.data.TFRecordDataset([f"{folder}/examples.tfrecord" for folder in folders])
    if parses_batches:
        return records.shuffle(_SHUFFLED, seed=0).batch(_BATCH).map(parse, tf.data.AUTOTUNE)
    return records.map(parse, tf.data.AUTOTUNE).shuffle(_SHUFFLED, seed=0).batch(_BATCH)


def _images(tf, folders):
    def load(path):
        image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
        return tf.image.resize(image, _IMAGE_SIZE)

    paths = tf.data.Dataset.list_files([f"{folder}/*.jpg" for folder in folders], seed=0)
    return paths.map(load, tf.data.AUTOTUNE).batch(_IMAGE_BATCH)


_PIPELINES = {
    "records": functools.partial(_records, parses_batches=False),
    "batches": functools.partial(_records, parses_batches=True),
    "images": _images,
}


def prepare(engine, pipeline, folder, shards):
    """A pass over some shards, and a sum of what it gives, by which the engines are compared."""
    tf = worker.engine_module(engine).tf
    folders = [f"{folder}/{shard}" for shard in range(shards)]
    dataset = _PIPELINES[pipeline](tf, folders).prefetch(tf.data.AUTOTUNE)

    def one_pass():
        parts = (batch[:, 100] if pipeline == "images" else batch["tokens"] for batch in dataset)
        return sum(float(np.sum(part.numpy(), dtype=np.float64)) for part in parts)

    return one_pass, {"results": [one_pass()]}


if __name__ == "__main__":
    worker.serve(sys.argv[1], prepare)
