"""Feature columns, through the layers that take them."""

import numpy as np
import pytest

import tensorbrook

FEATURES = {
    "size": [[0.5, 3.0], [-1.0, 1.0], [2.0, 0.0]],
    "age": [3, 40, 18],
    "words": [["a", "zebra"], ["b", "b"], ["", ""]],
    "weights": [[1.0, 2.0], [0.5, 0.25], [0.0, 0.0]],
    "code": np.array([[1, 7], [2, -1], [0, 0]]),
}


@pytest.fixture
def both(real_tf):
    return tensorbrook.compat.v1, real_tf.compat.v1


def categorical_columns(tf, vocabulary):
    columns = tf.feature_column
    buckets = columns.bucketized_column(columns.numeric_column("size", 2), [0, 1.5])
    listed = columns.categorical_column_with_vocabulary_list("words", ["b", "a"])
    return {
        "buckets": buckets,
        "listed": listed,
        "filed": columns.categorical_column_with_vocabulary_file("words", vocabulary, None, 2),
        "numbers": columns.categorical_column_with_vocabulary_list("code", [7, 2], default_value=0),
        "hashed": columns.categorical_column_with_hash_bucket("code", 5, tf.int64),
        "identity": columns.categorical_column_with_identity("code", 3, default_value=1),
        "crossed": columns.crossed_column([buckets, "words"], 11),
        "weighted": columns.weighted_categorical_column(
            columns.categorical_column_with_hash_bucket("words", 4), "weights"
        ),
    }


@pytest.mark.parametrize(
    "kind", ["buckets", "listed", "filed", "numbers", "hashed", "identity", "crossed", "weighted"]
)
def test_layers(agree, tmp_path, kind):
    (vocabulary := tmp_path / "words.txt").write_text("a\nb\n")

    def program(tf, session):
        columns = tf.feature_column
        features = {key: tf.constant(value) for key, value in FEATURES.items()}
        ids = categorical_columns(tf, str(vocabulary))[kind]
        age = columns.numeric_column("age", default_value=1, normalizer_fn=lambda x: x * 2)
        vectors = columns.embedding_column(ids, 2, "sqrtn", tf.random_normal_initializer(seed=1))
        dense = [age, vectors, ids if kind == "buckets" else columns.indicator_column(ids)]
        rows, sums = (
            columns.input_layer(features, dense),
            columns.linear_model(features, [ids, age]),
        )
        step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(sums) + rows)
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        session.run(step)
        spec = {key: repr(x) for key, x in columns.make_parse_example_spec(dense).items()}
        variables = {each.name: each for each in tf.model_variables()}
        return session.run([rows, sums, variables]), spec

    agree(program)


def test_eagerly_and_with_a_missing_feature():
    columns = tensorbrook.compat.v1.feature_column
    words = columns.indicator_column(columns.categorical_column_with_vocabulary_list("words", "ab"))
    assert columns.input_layer(FEATURES, [words]).numpy().tolist() == [[1, 0], [0, 2], [0, 0]]
    with pytest.raises(ValueError, match="'words' is not among"):
        columns.input_layer({"age": [1]}, [words])
