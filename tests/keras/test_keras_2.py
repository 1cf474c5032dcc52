"""Stock Keras 2 (`tf-keras`) on tensorbrook against the same on TensorFlow."""

import pytest

from tests.keras.test_programs import assert_close

slow = pytest.mark.slow


@pytest.mark.parametrize(
    "name",
    [
        "fit_evaluate_predict",
        "functions_of_symbolic_tensors",
        "preprocessing",
        pytest.param("feature_columns", marks=slow),
        pytest.param("layers_and_cells_of_tensorflow_1", marks=slow),
        pytest.param("fit_in_a_graph", marks=slow),
        pytest.param("older_optimizers", marks=slow),
        pytest.param("convolutions_from_a_dataset", marks=slow),
        pytest.param("text_attention_and_recurrence", marks=slow),
        pytest.param("metrics_and_a_sequence", marks=slow),
        pytest.param("a_subclass_and_a_training_loop", marks=slow),
    ],
)
def test_program_gives_what_it_gives_on_tensorflow(name, ours, theirs):
    name = f"programs_of_keras_2.{name}"
    assert_close(ours(name), theirs(name))


@slow
@pytest.mark.parametrize("kind", ["functions", "recurrent"])
@pytest.mark.parametrize("writer", ["ours", "theirs"])
def test_stored_models_load_in_both_libraries(kind, writer, ours, theirs, tmp_path, request):
    expected = request.getfixturevalue(writer)("programs_of_keras_2.store", kind, tmp_path)
    for reader in (ours, theirs):
        found = reader("programs_of_keras_2.load", kind, tmp_path)
        assert_close(found, dict.fromkeys(found, expected))
