"""Streams of dropout and of the samplers across calls of a traced function."""

import numpy as np
import pytest

import tensorbrook

TRUE = np.int64([[1], [1], [4]])
DRAWS = {
    "dropout": lambda tf: tf.nn.dropout(tf.ones([4, 8]), 0.4),
    "dropout with a seed": lambda tf: tf.nn.dropout(tf.ones([32]), 0.5, seed=3),
    "log_uniform": lambda tf: tf.random.log_uniform_candidate_sampler(TRUE, 1, 5, True, 50)[0],
    "learned": lambda tf: tf.random.learned_unigram_candidate_sampler(TRUE, 1, 9, False, 5)[2],
}


@pytest.mark.parametrize("name", DRAWS)
def test_successive_calls_draw_what_tensorflow_draws(real_tf, name):
    def calls(tf):
        tf.random.set_seed(11)
        function = tf.function(lambda: DRAWS[name](tf), autograph=False)
        return [function().numpy() for _ in range(3)]

    np.testing.assert_allclose(calls(tensorbrook), calls(real_tf), rtol=1e-6)


def test_weights_are_read_from_a_vocabulary_file(real_tf, tmp_path):
    path = tmp_path / "vocabulary.csv"
    path.write_text("the,50\nof,20\na,b,7\n\ncat,3\ndog,1\n")

    def draw(tf):
        tf.random.set_seed(2)
        return tf.random.fixed_unigram_candidate_sampler(TRUE, 1, 20, False, 5, str(path))

    for got, wanted in zip(draw(tensorbrook), draw(real_tf), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


def test_more_distinct_classes_than_have_any_weight_are_refused():
    with pytest.raises(tensorbrook.errors.InvalidArgumentError, match="3 different classes from 2"):
        tensorbrook.random.fixed_unigram_candidate_sampler([[1]], 1, 3, True, 3, unigrams=[0, 1, 1])
