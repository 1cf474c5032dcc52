"""A Keras model whose `call` takes `*inputs` offers a default signature that cannot be traced."""

import pytest

import tensorbrook as tf


class Model(tf.Module):
    @property
    def _default_save_signature(self):
        return tf.function(lambda inputs: inputs, input_signature=())

    @tf.function(input_signature=[tf.TensorSpec([])])
    def double(self, x):
        return 2 * x


def test_the_rest_of_the_model_is_saved(tmp_path):
    with pytest.warns(UserWarning, match="'_default_save_signature' is not saved"):
        tf.saved_model.save(Model(), str(tmp_path))
    assert tf.saved_model.load(str(tmp_path)).double(3.0) == 6
