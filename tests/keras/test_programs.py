"""Stock Keras on tensorbrook against the same on TensorFlow."""

import numpy as np
import pytest

import tensorbrook as tf

slow = pytest.mark.slow


def assert_close(found, expected, tolerance=1e-4):
    tf.nest.assert_same_structure(found, expected)
    for ours, theirs in zip(tf.nest.flatten(found), tf.nest.flatten(expected), strict=True):
        assert ours.dtype == theirs.dtype
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("fit_evaluate_predict", 1e-4),
        ("several_steps_a_call", 1e-4),
        ("custom_training_loop", 1e-4),
        ("split_batches", 0),
        ("specs_in_older_files", 0),
        ("mixed_precision", 5e-3),
        pytest.param("copies", 1e-4, marks=slow),
        pytest.param("float8_training", 2e-2, marks=slow),
        pytest.param("from_a_generator", 1e-4, marks=slow),
        pytest.param("text_attention_and_recurrence", 1e-4, marks=slow),
    ],
)
def test_program_gives_what_it_gives_on_tensorflow(name, tolerance, ours, theirs):
    expected = theirs(name)
    for jit in ("off", "always"):
        assert_close(ours(name, jit=jit), expected, tolerance)


@slow
def test_an_application(ours, theirs):
    name = "MobileNetV3Small"
    assert_close(ours("application", name), theirs("application", name), 1e-2)


@pytest.mark.parametrize("kind", ["dense", pytest.param("text", marks=slow)])
@pytest.mark.parametrize("writer", ["ours", "theirs"])
def test_stored_models_load_in_both_libraries(kind, writer, ours, theirs, tmp_path, request):
    expected = request.getfixturevalue(writer)("store", kind, tmp_path)
    for reader in (ours, theirs):
        found = reader("load", kind, tmp_path)
        assert_close(found, dict.fromkeys(found, expected))


def test_an_archive_of_several_endpoints(ours, theirs, tmp_path):
    name = "several_endpoints"
    assert_close(ours(name, tmp_path / "ours"), theirs(name, tmp_path / "theirs"))


@slow
@pytest.mark.parametrize("writer", ["ours", "theirs"])
def test_an_export_can_be_fine_tuned(writer, ours, theirs, tmp_path, request):
    request.getfixturevalue(writer)("store", "dense", tmp_path)
    assert_close(ours("fine_tune", tmp_path), theirs("fine_tune", tmp_path))
