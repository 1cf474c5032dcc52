"""Makes `import tensorflow` give tensorbrook."""

from __future__ import annotations

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tensorbrook._src.compat.keras.recognition import make_classes_recognisable
from tensorbrook._src.version import TENSORFLOW_VERSION

# Holds a `tensorflow.py` that calls `replace_tensorflow`. Child processes find that file first.
_SEARCH_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "search_path")


class _AliasImporter:
    """Imports `tensorflow` and its submodules as the very same objects as tensorbrook's."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "keras":  # Left to the ordinary finders.
            make_classes_recognisable()
        elif name == "tf_keras":
            from tensorbrook._src.compat.keras.private_members import prepare_for_keras_2

            prepare_for_keras_2()
        if name.partition(".")[0] != "tensorflow" or (module := _module_or_stand_in(name)) is None:
            return None
        loader: Any = self
        spec = ModuleSpec(name, loader, origin=vars(module).get("__file__"), loader_state=module)
        spec.submodule_search_locations = vars(module).get("__path__")
        return spec

    def find_distributions(self, context: Any = None) -> list[Any]:
        """Only when asked for by name: a list of what is installed stays true."""
        if (getattr(context, "name", None) or "").lower() != "tensorflow":
            return []
        from tensorbrook._src.compat.distribution_record import AliasDistribution

        return [AliasDistribution()]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        # An import gives what is in sys.modules afterwards, and leaves that module's name alone.
        sys.modules[module.__name__] = module.__spec__.loader_state


def _module_or_stand_in(name: str) -> Any:
    try:
        return _counterpart(name)
    except ModuleNotFoundError as error:
        from tensorbrook._src.stand_ins import is_only_naming, stand_in

        if error.name != name or not is_only_naming(sys._getframe(2)):
            raise
        return stand_in(name, error.msg)


def _counterpart(name: str) -> ModuleType | None:
    parent_name, _, child = name.rpartition(".")
    if not parent_name:
        return importlib.import_module("tensorbrook")
    if name.split(".")[1] == "core":
        from tensorbrook._src.compat.proto_modules import proto_module

        return proto_module(name)
    if name.split(".")[1] in ("python", "compiler", "estimator", "tools"):
        from tensorbrook._src.compat.private.modules import private_module

        return private_module(name)
    parent = importlib.import_module(parent_name)
    if not isinstance(parent, ModuleType):  # A stand-in.
        raise ModuleNotFoundError(parent.__doc__, name=name)
    module = getattr(parent, child, None)
    if isinstance(module, ModuleType):
        return module
    if module is None:
        from tensorbrook._src.missing import not_implemented

        if message := not_implemented(parent.__name__, child):
            raise ModuleNotFoundError(message, name=name)
    return None


_IMPORTER = _AliasImporter()


def replace_tensorflow() -> None:
    """Makes `import tensorflow` give tensorbrook, in this process and in those that it starts.

    From then on `__version__` is that of the TensorFlow release that tensorbrook follows, since
    programs parse it. Raises RuntimeError if TensorFlow itself has already been imported.
    """
    package = importlib.import_module("tensorbrook")
    if (sys.modules.get("tensorflow") or package) is not package:
        raise RuntimeError(
            "TensorFlow has already been imported. Call tensorbrook.replace_tensorflow() before "
            "anything imports it, or start the program with `tensorbrook run`."
        )
    vars(package)["__version__"] = TENSORFLOW_VERSION
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
        if "keras" in sys.modules:  # On another backend, which can still be fed by tf.data.
            make_classes_recognisable()
    # multiprocessing gives its children sys.path; any other child reads PYTHONPATH.
    if _SEARCH_PATH not in sys.path:
        sys.path.insert(1, _SEARCH_PATH)
    inherited = os.environ.get("PYTHONPATH")
    folders = inherited.split(os.pathsep) if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([_SEARCH_PATH, *folders]))
