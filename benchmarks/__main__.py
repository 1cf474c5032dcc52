"""The one entry point: some workloads, or one of the other parts, or everything."""

import importlib
import sys

from benchmarks import steps

_PARTS_OF_ALL = ("keras-fit", "pipelines", "cold-start", "scaling", "batch-sizes")
_PARTS = (*_PARTS_OF_ALL, "models", "checkpoint", "saved-model", "standalone", "strategies", "gpu")
_EPILOG = f"""The first argument may name another part, which has a --help of its own:
  {", ".join(_PARTS)}

`all` takes the options above, and after the workloads runs
  {", ".join(_PARTS_OF_ALL)}"""


def _run_part(name, argv):
    importlib.import_module(f"benchmarks.{name.replace('-', '_')}").main(argv)


def main(argv):
    if argv and argv[0] in _PARTS:
        _run_part(argv[0], argv[1:])
    elif argv[:1] == ["all"]:
        steps.main(argv[1:], _EPILOG)
        for name in _PARTS_OF_ALL:
            print(flush=True)
            _run_part(name, [])
    else:
        steps.main(argv, _EPILOG)


if __name__ == "__main__":
    main(sys.argv[1:])
