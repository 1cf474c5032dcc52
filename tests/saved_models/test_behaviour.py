"""What saving and loading do, apart from the exchange with TensorFlow."""

import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tensorbrook._src.saving.models.files import read_saved_model
from tests.saved_models.models import MODELS, X, assert_same, export, gradients, traced

FIXTURES = Path(__file__).parent.parent / "fixtures" / "saved_models"


def reloaded(obj, folder, **options):
    tf.saved_model.save(obj, folder, **options)
    return tf.saved_model.load(folder)


def built(name, folder):
    module = tf.Module()
    return module, MODELS[name](tf, module, folder)


@pytest.mark.parametrize("name", ["tables", "custom_gradients", "loop"])
def test_files_of_version_0_1_still_load(name, tmp_path):
    module, observe = built(name, tmp_path)
    assert_same(tf, observe(tf, tf.saved_model.load(FIXTURES / name)), tf, observe(tf, module))


@pytest.mark.parametrize("name", ["loop", "branches", "custom_gradients"])
def test_loaded_functions_train_inside_a_traced_step(name, jit, tmp_path):
    module, _ = built(name, tmp_path)

    def train(model):
        @tf.function
        def step(x):
            _, (_, grad) = gradients(tf, model.f, X, model.w)
            return model.w.assign_sub(0.01 * grad)

        return [step(X) for _ in range(3)]

    assert_same(tf, train(reloaded(module, tmp_path)), tf, train(module))


def test_a_custom_gradient_inside_a_branch_or_loop_is_kept(tmp_path):
    @traced(tf, [2, 2])
    def f(x):
        outside = x * 3

        @tf.custom_gradient
        def odd(y):
            return y + outside, lambda grad: grad * outside * y

        for _ in tf.range(2):
            x = tf.cond(x[0, 0] > 0, lambda x=x: odd(x), lambda x=x: -x)
        return x

    assert_same(tf, gradients(tf, reloaded(f, tmp_path), X), tf, gradients(tf, f, X))


def test_an_unsaved_custom_gradient_is_an_error_and_not_another_gradient(tmp_path):
    module, _ = built("custom_gradients", tmp_path)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    loaded = reloaded(module, tmp_path, options=options)
    np.testing.assert_allclose(loaded.f(X), module.f(X))
    with pytest.raises(LookupError, match="CustomGradient"):
        gradients(tf, loaded.f, X)


def test_functions_are_converted_on_first_use(tmp_path, monkeypatch):
    export(tf, "overloads", tmp_path)
    converted, convert = [], FunctionLibrary.function
    monkeypatch.setattr(FunctionLibrary, "function", lambda *a: converted.append(a) or convert(*a))
    loaded = tf.saved_model.load(tmp_path / "export")
    assert not converted
    with ThreadPoolExecutor(4) as pool:
        assert [float(y) for y in pool.map(loaded.f, [tf.constant(2.0)] * 8, [True] * 8)] == [6] * 8
    assert len(converted) == 1


def test_deleting_a_model_frees_its_variables_at_once(tmp_path):
    export(tf, "dense", tmp_path)
    loaded = tf.saved_model.load(tmp_path / "export")
    variable = weakref.ref(loaded.w)
    gc.disable()
    try:
        del loaded
        assert variable() is None
    finally:
        gc.enable()


def test_two_loads_share_nothing_and_leave_nothing(tmp_path):
    export(tf, "own_state", tmp_path)
    first, second = (tf.saved_model.load(tmp_path / "export") for _ in range(2))
    first.counter._restore_from_tensors({"count": tf.constant(1), "twice": tf.constant(2)})
    assert (int(first.f()), int(second.f())) == (1, 4)
    table = weakref.ref(first.counter.resource_handle._value)
    del first
    gc.collect()
    assert table() is None


def test_a_signature_outlives_its_model(tmp_path):
    module, _ = built("dense", tmp_path)
    serve = reloaded(module, tmp_path).signatures["serving_default"]
    gc.collect()
    np.testing.assert_allclose(serve(x=X)["output_0"], module.__call__(X), rtol=1e-6)
    assert serve.structured_input_signature == ((), {"x": tf.TensorSpec([None, 2], name="x")})
    assert [variable.name for variable in serve.trainable_variables] == ["w:0"]


def test_a_loaded_model_is_checkpointed_like_the_original(tmp_path):
    module, observe = built("tables", tmp_path)
    loaded = reloaded(module, tmp_path / "export")
    module.seen.insert(["bad"], tf.constant([3], "int64"))
    tf.train.Checkpoint(m=loaded).read(tf.train.Checkpoint(m=module).write(str(tmp_path / "c")))
    assert observe(tf, loaded)["seen"].numpy().tolist() == [3, 9, -1]


def test_a_loaded_model_can_be_part_of_another(tmp_path):
    inner, observe = built("tables", tmp_path)
    outer = tf.Module()
    outer.inner = reloaded(inner, tmp_path / "inner")
    outer.f = traced(tf, [None], dtype="string")(lambda words: outer.inner.f(words))
    tf.saved_model.save(outer, tmp_path / "outer")
    tf.io.gfile.rmtree(tmp_path / "inner")
    assert_same(tf, observe(tf, tf.saved_model.load(tmp_path / "outer")), tf, observe(tf, inner))


def test_a_model_can_be_saved_over_the_folder_that_it_came_from(tmp_path):
    observe = export(tf, "assets", tmp_path)
    loaded = reloaded(tf.saved_model.load(tmp_path / "export"), tmp_path / "export")
    assert observe(tf, loaded)[0].numpy() == b"ab"
    assert sorted(os.listdir(tmp_path / "export" / "assets")) == ["note.txt", "note.txt1"]


def test_models_go_through_any_filesystem(tmp_path):
    module, observe = built("tables", tmp_path)
    folder = f"ram://{tmp_path.name}"
    assert not tf.saved_model.contains_saved_model(folder)
    assert_same(tf, observe(tf, reloaded(module, folder)), tf, observe(tf, module))
    assert tf.saved_model.contains_saved_model(folder)
    tf.io.gfile.rmtree(folder)


def test_signature_keywords_need_not_be_identifiers(real_tf, tmp_path):
    specs = [tf.TensorSpec([], name=name) for name in ("in-1", "2nd", "A")]
    f = tf.function(lambda a, b, c: {"x/y": a - b * c}, input_signature=specs)
    tf.saved_model.save(tf.Module(), tmp_path, {"my key": f})
    for library in (tf, real_tf):
        given = {spec.name: library.constant(i + 2.0) for i, spec in enumerate(specs)}
        serve = library.saved_model.load(str(tmp_path)).signatures["my key"]
        assert float(serve(**given)["x/y"]) == -10


def test_a_loaded_model_runs_in_a_session(tmp_path):
    module = tf.Module()
    module.count = tf.Variable(0)
    module.step = tf.function(lambda: module.count.assign_add(2, read_value=False), ())
    loaded = reloaded(module, tmp_path)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(loaded.step())
    assert int(loaded.count) == 2
    assert loaded.step.get_concrete_function().function_def.signature.is_stateful


def test_a_mismatched_call_lists_the_saved_traces(tmp_path):
    module, _ = built("overloads", tmp_path)
    module.untraced = tf.function(lambda x: x)
    loaded = reloaded(module, tmp_path)
    with pytest.raises(ValueError, match=r"(?s)shape=\(2,\).*saved for.*f\(7, False"):
        loaded.f(tf.ones([2]))
    with pytest.raises(ValueError, match="before it had been called"):
        loaded.untraced(1)
    assert float(loaded.f.get_concrete_function(tf.TensorSpec([]), True)(tf.constant(1.0))) == 3


def test_what_cannot_be_saved_is_refused_before_anything_is_written(tmp_path):
    outside, module, folder = tf.Variable(1.0, name="outside"), tf.Module(), tmp_path / "export"
    for error, message, obj, signatures in [
        (ValueError, "trackable", object(), None),
        (AssertionError, "'outside:0'", module, traced(tf, [])(lambda x: x * outside)),
        (ValueError, "input signature", module, tf.function(lambda x: x)),
        (ValueError, "flat", module, traced(tf, [])(lambda x: {"a": [x]})),
        (ValueError, "tf.Variable", module, tf.function(tf.abs).get_concrete_function(outside)),
    ]:
        with pytest.raises(error, match=message):
            tf.saved_model.save(obj, folder, signatures)
    with pytest.raises(AssertionError, match="eagerly"):
        tf.function(lambda: tf.saved_model.save(module, folder))()
    module.signatures = [outside]
    with pytest.raises(ValueError, match="reserved"):
        tf.saved_model.save(module, folder)
    assert not folder.exists()


def test_a_trace_for_a_python_object_is_left_out_with_a_warning(tmp_path):
    f, marker = tf.function(lambda x, how=None: x + 1), range(3)
    f(tf.constant(1), marker), f(tf.constant(1))
    with pytest.warns(UserWarning, match="left out"):
        assert int(reloaded(f, tmp_path)(4)) == 5


def test_save_options(tmp_path):
    @traced(tf, [])
    def checked(x):
        tf.debugging.Assert(x > 0, [x])
        return tf.debugging.check_numerics(1 / x, "inverse")

    options = tf.saved_model.SaveOptions(
        function_aliases={"alias": checked},
        experimental_debug_stripper=True,
        experimental_skip_saver=True,
        extra_tags=["gpu"],
    )
    tf.saved_model.save(checked, tmp_path, options=options)
    assert not read_saved_model(tmp_path).meta_graph().HasField("saver_def")
    with_aliases = tf.saved_model.LoadOptions(experimental_load_function_aliases=True)
    loaded = tf.saved_model.load(tmp_path, ["gpu", "serve"], with_aliases)
    for function in (loaded.function_aliases["alias"], loaded.function_aliases["alias"][0]):
        assert float(function(tf.constant(0.0))) == np.inf
    with pytest.raises(ValueError, match="could not be found"):
        tf.saved_model.load(tmp_path, "serve")
    with pytest.raises(NotImplementedError, match="image_format"):
        tf.saved_model.SaveOptions(experimental_image_format=True)


def test_a_checkpoint_that_lacks_a_variable(tmp_path):
    module, _ = built("dense", tmp_path)
    tf.saved_model.save(module, tmp_path)
    tf.train.Checkpoint(w=module.w).write(str(tmp_path / "variables" / "variables"))
    with pytest.raises(AssertionError, match="allow_partial_checkpoint"):
        tf.saved_model.load(tmp_path)
    loaded = tf.saved_model.load(tmp_path, options=tf.saved_model.LoadOptions(True))
    assert (bool(loaded.w.is_initialized()), bool(loaded.b.is_initialized())) == (True, False)
    tf.io.gfile.rmtree(tmp_path / "variables")
    with pytest.raises(FileNotFoundError, match="variables"):
        tf.saved_model.load(tmp_path)
    skipping = tf.saved_model.LoadOptions(experimental_skip_checkpoint=True)
    assert not tf.saved_model.load(tmp_path, options=skipping).w.is_initialized()


def test_fingerprints_follow_what_changed(real_tf, tmp_path):
    module, _ = built("dense", tmp_path)
    found = []
    for _ in range(2):
        tf.saved_model.save(module, tmp_path)
        found.append(tf.saved_model.experimental.read_fingerprint(tmp_path))
        module.w.assign_add(X)
    same = [a == b for a, b in zip(*(f.singleprint().split("/") for f in found), strict=True)]
    assert same == [True, True, True, False]
    theirs = real_tf.saved_model.experimental.read_fingerprint(str(tmp_path))
    assert theirs.singleprint() == found[1].singleprint()
    with pytest.raises(FileNotFoundError):
        tf.saved_model.experimental.read_fingerprint(tmp_path / "none")


def test_a_wrapper_of_a_variable_is_saved_as_a_variable(real_tf, tmp_path):
    class Wrapper(tf.Module):
        """As the variables of Keras 3 are."""

        def _trackable_children(self, save_type="checkpoint", **kwargs):
            return {}

        def _should_act_as_resource_variable(self):
            pass

        def __getattr__(self, name):
            if name in ("_shared_name", "shape"):
                return getattr(inner, name)
            raise AttributeError(name)

        def _serialize_to_tensors(self):
            return inner._serialize_to_tensors()

        def _restore_from_tensors(self, tensors):
            return inner._restore_from_tensors(tensors)

        def _export_to_saved_model_graph(self, object_map, tensor_map, options, **kwargs):
            resources = inner._export_to_saved_model_graph(object_map, tensor_map, options)
            object_map[self] = tf.Variable(object_map[inner])
            return resources

        def _write_object_proto(self, proto, options):
            inner._write_object_proto(proto, options)

    inner, module = tf.Variable(3.0), tf.Module()
    module.wrapper, module.f = Wrapper(), traced(tf, [])(lambda x: x * inner)
    tf.saved_model.save(module, tmp_path)
    loaded = real_tf.saved_model.load(str(tmp_path))
    loaded.wrapper.assign_add(1.0)
    assert float(loaded.f(2.0)) == 8


def test_a_signature_names_the_shape_that_it_needs(tmp_path):
    module = tf.Module()
    module.double = tf.function(lambda x: 2 * x, input_signature=[tf.TensorSpec([32, 3])])
    serve = reloaded(module, tmp_path, signatures=module.double).signatures["serving_default"]
    with pytest.raises(TypeError, match=r"shape \(100, 3\), which does not fit \(32, 3\)"):
        serve(tf.zeros([100, 3]))
