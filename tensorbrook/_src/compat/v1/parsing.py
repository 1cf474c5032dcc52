"""TensorFlow 1's spellings of the functions that parse and serialize."""

from __future__ import annotations

from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.library.io import decoding, examples

decode_csv = respelled(
    decoding.decode_csv,
    "records, record_defaults, field_delim=',', use_quote_delim=True, name=None, na_value='', "
    "select_cols=None",
)
decode_raw = respelled(
    decoding.decode_raw,
    "input_bytes=None, out_type=None, little_endian=True, name=None, bytes=None",
    bytes="input_bytes",
)
_EXAMPLES = "serialized, features, name=None, example_names=None"
parse_example = respelled(examples.parse_example, _EXAMPLES)
parse_single_example = respelled(examples.parse_single_example, _EXAMPLES)
_SPARSE = "sp_input, name=None, out_type=string"
serialize_sparse = respelled(decoding.serialize_sparse, _SPARSE)
serialize_many_sparse = respelled(decoding.serialize_many_sparse, _SPARSE)
