"""What published packages need of TensorFlow besides its public names."""

import pytest


@pytest.mark.parametrize(
    "name",
    [
        "private_names_of_functions",
        "nests_up_to_a_shallow_one",
        "specs_through_decorators",
        "gauges_and_counters",
        "a_registered_spec",
        "a_class_that_copies_the_operators",
        "a_subclass_of_an_operator",
        "gradient_in_the_graph_entered_again",
        "the_private_copy_of_keras",
        "a_module_that_hides_its_helpers",
    ],
)
def test_program_gives_what_it_gives_on_tensorflow(name, ours, theirs):
    name = f"programs_of_libraries.{name}"
    assert ours(name) == theirs(name)


def test_the_alias_has_a_version_for_those_who_detect_tensorflow_by_it(ours):
    assert ours("programs_of_libraries.installed_version") == "2.22.0"
