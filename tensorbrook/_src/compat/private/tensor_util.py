"""Stands in for `tensorflow.python.framework.tensor_util`."""

from tensorbrook._src.formats.protos.tensors import (
    make_ndarray,
    make_tensor_proto as make_tensor_proto,
)
from tensorbrook._src.library.inspection import get_static_value, is_tensor as is_tensor

MakeNdarray = make_ndarray
constant_value = get_static_value
is_tf_type = is_tensor
