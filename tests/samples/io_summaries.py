"""The ops that make summaries, and those that write them."""

import tempfile

import numpy as np

from tests.conformance import integers, normal, rejects, sample
from tests.samples._composites import text

SCALAR = b"\n\x08\n\x01a\x15\x00\x00\x80?"  # A Summary in which "a" is 1.


def written(tf, values, summary):
    with tempfile.TemporaryDirectory() as folder:
        writer = {"writer": tf.raw_ops.SummaryWriter(shared_name=folder)}
        settings = {"max_queue": 1, "flush_millis": 1, "filename_suffix": ".v2"}
        tf.raw_ops.CreateSummaryFileWriter(**writer, logdir=folder, **settings)
        tf.raw_ops.WriteSummary(**writer, step=1, tensor=values, tag="a", summary_metadata="")
        tf.raw_ops.WriteRawProtoSummary(**writer, step=2, tensor=summary)
        tf.raw_ops.WriteGraphSummary(**writer, step=3, tensor="")
        tf.raw_ops.FlushSummaryWriter(**writer)
        tf.raw_ops.CloseSummaryWriter(**writer)
        (path,) = tf.io.gfile.glob(f"{folder}/*")
        _, *events = tf.compat.v1.train.summary_iterator(path)
    return [(tf.constant(e.step), tf.constant(e.summary.SerializeToString())) for e in events]


def first_image(tf, images):
    summary = tf.raw_ops.ImageSummary(tag="a", tensor=images, max_images=1)
    message = tf.compat.v1.Summary.FromString(summary.numpy())
    return tf.io.decode_png(message.value[0].image.encoded_image_string)


NOT_EAGER = "TensorFlow runs this op only in a graph."
DESCRIBED = {"tag": text("a"), "serialized_summary_metadata": text("\x12\x01b")}

SAMPLES = [
    sample(written, integers(2, 3), text([SCALAR, SCALAR])).options(traced=False),
    rejects(written, integers(2), text(b"\xff")).options(traced=False),
    sample(first_image, np.float32([[[[-1], [0.5], [np.inf]]]])).options(
        traced=False, gradient=False, expected=np.uint8([[[1], [191], [255]]]), why=NOT_EAGER
    ),
    rejects("raw_ops.ImageSummary", tag=text("a"), tensor=normal(1, 2, 2, 2)).options(
        expected="InvalidArgumentError", why=NOT_EAGER
    ),
    sample("raw_ops.TensorSummaryV2", tensor=integers(2, 2), **DESCRIBED),
    sample(
        "raw_ops.AudioSummaryV2", tag=text("a"), tensor=normal(4, 3), sample_rate=np.float32(8000)
    ),
]
