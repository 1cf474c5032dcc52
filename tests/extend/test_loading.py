import gc
import os
import subprocess
import sys
import textwrap
import types

import pytest

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.core import named_gradients, plugins, registry

# A plug-in that registers one thing of each kind, and then does what a test adds.
WHOLE = """
import fsspec
import tensorbrook as tf
from tensorbrook import extend

INTERFACE_VERSION = 1


def register():
    extend.define_op("AddOne", "x: T -> y: T", "T: numbers", kernel=lambda x: x + 1)
    assert tf.raw_ops.AddOne(x=1) == 2
    extend.register_kernel("AddV2", lambda x, y: x + y, device="TOY")
    extend.register_pass("nothing", lambda graph, preserve: None)
    extend.register_filesystem("mine", lambda: fsspec.filesystem("memory"))
    extend.register_tracing_engine("mine", extend.TracingEngine)
    tf.RegisterGradient("Named")(lambda op, grad: grad)
    tf.RegisterGradient("Floor")(lambda op, grad: grad)
"""


@pytest.fixture(scope="module")
def everything_registered():
    registry.all_ops()
    for name in dir(extend):
        getattr(extend, name)
    registries = [each for each in gc.get_objects() if type(each) is plugins.Registry]
    assert len(registries) >= 5
    return lambda: (
        [each.all() for each in registries],
        dict(named_gradients.BY_NAME),
        registry.find("Floor").gradient,
        extend.list_plugins(),
        [name for name in sys.modules if name.startswith("_tensorbrook_plugin")],
    )


def adding(line):
    return f"{WHOLE}    {line}\n"


def defining(*arguments):
    return adding(f"extend.define_op({', '.join(arguments)})")


NEW_OP = "'New'", "'x: float32 -> y: float32'"
REFUSED = [
    (WHOLE.replace("VERSION = 1", "VERSION = 2"), "for interface version 2.*has version 1"),
    (WHOLE.replace("VERSION = 1", "VERSION = '1'"), "for interface version '1'"),
    (WHOLE.replace("VERSION = 1", "VERSION = 0") + "register()", "for interface version 0"),
    (WHOLE.replace("INTERFACE_VERSION = 1", ""), "must state `INTERFACE_VERSION = 1`"),
    (WHOLE.replace("register()", "setup()"), r"no `register\(\)`"),
    (WHOLE + "def (", "SyntaxError"),
    (adding("import no_such_package"), "ModuleNotFoundError"),
    (adding("raise SystemExit(3)"), "SystemExit"),
    (adding("extend.register_filesystem('', dict)"), "scheme is ''. It must not be empty"),
    (adding("extend.register_filesystem('a://', dict)"), "without '://'"),
    (adding("extend.register_filesystem('ram', dict)"), "scheme 'ram' is already registered"),
    (adding("extend.register_filesystem('new', None)"), "needs a class or function"),
    (adding("extend.register_pass('', print)"), "name of the pass is ''"),
    (adding("extend.register_pass('nothing', print)"), "already registered by plug-in 'bad'"),
    (adding("extend.register_pass('remapping', print)"), "as an optimizer option is"),
    (adding("extend.register_tracing_engine('graph', dict)"), "'graph' is already registered"),
    (adding("extend.register_kernel('AddOne', abs)"), "'AddOne on CPU' is already registered"),
    (adding("extend.register_kernel('Abs', abs)"), "built in"),
    (adding("extend.register_kernel('Nope', abs)"), "no op named 'Nope'"),
    (adding("extend.register_kernel('Abs', abs, device='/toy:0')"), "type of device"),
    (adding("extend.register_kernel('AddOne', abs, dtypes=['int32', 'real'])"), "dtypes"),
    (defining("'Cholesky'", NEW_OP[1]), "op 'Cholesky' is already registered"),
    (defining("'new op'", NEW_OP[1]), "name of an op"),
    (defining("'New'", "'x: T -> y: T'"), "Cannot read the signature"),
    (defining("'New'", "'x: int32'"), "Cannot read the signature"),
    (defining("'New'", "'x: int32, x: int32 -> y: int32'"), "named 'x'"),
    (defining("'New'", "'x: N * int32 -> y: int32'"), "needs 'N'"),
    (defining(*NEW_OP, "'f: func'"), "cannot hold a function"),
    (defining(*NEW_OP, "kernel=lambda x, *, scale: x"), "kernel of New must take.*'scale'"),
    (defining(*NEW_OP, "shape=lambda: []"), "shape rule of New must take"),
    (defining(*NEW_OP, "constants=['z']"), "not inputs of New"),
]


@pytest.mark.parametrize(("source", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_a_refusal_names_the_plugin_and_changes_nothing(
    source, reason, everything_registered, tmp_path
):
    (tmp_path / "bad.py").write_text(source)
    before = everything_registered()
    with pytest.raises(extend.PluginError, match=f"Plug-in 'bad' from .*bad.py.*{reason}"):
        extend.load_plugin(tmp_path / "bad.py")
    assert everything_registered() == before
    assert not hasattr(tf.raw_ops, "AddOne") and not hasattr(registry.ops, "AddOne")


def test_a_refused_call_outside_a_plugin_changes_nothing(install, everything_registered):
    install(extend.register_kernel, "Abs", abs, device="TOY", dtypes=["int32"])
    before = everything_registered()
    with pytest.raises(extend.PluginError, match="already registered by plug-in 'test0'"):
        extend.register_kernel("Abs", abs, device="TOY", dtypes=["float32", "int32"])
    assert everything_registered() == before


def test_load_use_and_unload(everything_registered, tmp_path):
    (tmp_path / "json").mkdir()
    (tmp_path / "json/__init__.py").write_text("from .parts import INTERFACE_VERSION, register")
    (tmp_path / "json/parts.py").write_text(WHOLE)
    before = everything_registered()
    plugin = extend.load_plugin(tmp_path / "json")
    try:
        assert plugin in extend.list_plugins() and hasattr(sys.modules["json"], "dumps")
        assert {"op 'AddOne'", "filesystem scheme 'mine'"} < set(plugin.provides)
        assert "mine" in tf.io.gfile.get_registered_schemes()
        with pytest.raises(extend.PluginError, match="of that name is already loaded"):
            extend.load_plugin(types.ModuleType("json"))
    finally:
        plugin.unload()
    assert everything_registered() == before


def test_tensorflows_own_loading_functions_take_plugins(tmp_path):
    (tmp_path / "whole.py").write_text(WHOLE)
    module = tf.load_op_library(tmp_path / "whole.py")
    try:
        assert module.add_one([1, 2]).numpy().tolist() == [2, 3]
        tf.load_library(tmp_path)
        tf.experimental.register_filesystem_plugin(str(tmp_path / "whole.py"))
    finally:
        (plugin,) = (each for each in extend.list_plugins() if each.name == "whole")
        plugin.unload()
    (tmp_path / "native.so").write_bytes(b"\x7fELF")
    with pytest.raises(tf.errors.NotFoundError, match="built for TensorFlow"):
        tf.load_op_library(tmp_path / "native.so")
    with pytest.raises(FileNotFoundError):
        tf.load_library(tmp_path / "absent.py")


def run_with_installed(folder, modules, script, **environment):
    """Runs a script beside modules that a package's metadata declares as plug-ins."""
    metadata = folder / "demo-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
    lines = ["[tensorbrook.plugins]", *(f"{name} = {name}" for name in modules)]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(source)
    path = os.pathsep.join([str(folder), *sys.path])
    process = subprocess.run(
        [sys.executable, "-c", "import sys, tensorbrook as tf\n" + textwrap.dedent(script)],
        env=os.environ | environment | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stderr


def test_installed_plugins_load_lazily_and_a_broken_one_only_warns(tmp_path):
    needs_a_later_one = (
        "from tensorbrook import extend\nINTERFACE_VERSION = 1\n"
        "def register(): extend.register_kernel('AddOne', lambda x: x + 2, dtypes=['int64'])"
    )
    modules = {"broken": "1 / 0", "dependent": needs_a_later_one, "whole": WHOLE}
    script = """
        assert tf.constant(1) + 1 == 2
        assert not {"broken", "whole", "importlib.metadata"} & set(sys.modules)
        function = tf.function(lambda x: tf.raw_ops.AddOne(x=x))
        assert function(tf.constant(1)) == 2 and function(tf.constant(1, tf.int64)) == 3
        found = {each.name: each.error is None for each in tf.extend.list_plugins()}
        assert found == {"broken": False, "dependent": True, "whole": True}
        try:
            tf.io.gfile.exists("theirs://file")
        except tf.errors.UnimplementedError as error:
            assert "mine://" in str(error) and "'broken'" in str(error)
        else:
            sys.exit("The scheme was accepted")
    """
    warnings = run_with_installed(tmp_path, modules, script)
    assert warnings.count("Plug-in 'broken' from broken was refused. ZeroDivisionError") == 1


def test_a_program_may_import_a_plugin_whose_module_runs_functions(tmp_path):
    source = WHOLE.replace("INTERFACE_VERSION", "tf.function(tf.abs)(1)\nINTERFACE_VERSION")
    script = "import whole\nassert tf.raw_ops.AddOne(x=1) == 2"
    assert run_with_installed(tmp_path, {"whole": source}, script) == ""


def test_installed_plugins_can_be_switched_off(tmp_path):
    script = "assert tf.extend.list_plugins() == []"
    run_with_installed(tmp_path, {"whole": WHOLE}, script, TENSORBROOK_PLUGINS="off")
