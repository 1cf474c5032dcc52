"""Files, and the formats of records, images and tensors."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.producers import match_filenames_once as match_filenames_once
    from tensorbrook._src.formats.records.tfrecord import (
        TFRecordOptions as TFRecordOptions,
        TFRecordWriter as TFRecordWriter,
    )
    from tensorbrook._src.library.image.codecs import (
        decode_and_crop_jpeg as decode_and_crop_jpeg,
        decode_bmp as decode_bmp,
        decode_gif as decode_gif,
        decode_image as decode_image,
        decode_jpeg as decode_jpeg,
        decode_png as decode_png,
        decode_webp as decode_webp,
        encode_jpeg as encode_jpeg,
        encode_png as encode_png,
        extract_jpeg_shape as extract_jpeg_shape,
        is_jpeg as is_jpeg,
    )
    from tensorbrook._src.library.io.decoding import (
        decode_base64 as decode_base64,
        decode_compressed as decode_compressed,
        decode_csv as decode_csv,
        decode_json_example as decode_json_example,
        decode_proto as decode_proto,
        decode_raw as decode_raw,
        deserialize_many_sparse as deserialize_many_sparse,
        encode_base64 as encode_base64,
        encode_proto as encode_proto,
        parse_tensor as parse_tensor,
        serialize_many_sparse as serialize_many_sparse,
        serialize_sparse as serialize_sparse,
        serialize_tensor as serialize_tensor,
    )
    from tensorbrook._src.library.io.examples import (
        parse_example as parse_example,
        parse_sequence_example as parse_sequence_example,
        parse_single_example as parse_single_example,
        parse_single_sequence_example as parse_single_sequence_example,
    )
    from tensorbrook._src.library.io.features import (
        FixedLenFeature as FixedLenFeature,
        FixedLenSequenceFeature as FixedLenSequenceFeature,
        RaggedFeature as RaggedFeature,
        SparseFeature as SparseFeature,
        VarLenFeature as VarLenFeature,
    )
    from tensorbrook._src.library.io.files import (
        matching_files as matching_files,
        read_file as read_file,
        write_file as write_file,
    )
    from tensorbrook._src.saving.graphs.files import write_graph as write_graph
    from tensorbrook.io import gfile as gfile

__getattr__, __dir__ = lazy_exports(__name__)
