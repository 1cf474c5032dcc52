"""tf.data.Options. None of them can change the elements of a dataset, or their order."""

from __future__ import annotations

import enum
from typing import Any, ClassVar, Self


class AutoShardPolicy(enum.IntEnum):
    """How a distribution strategy divides a dataset among workers."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class ExternalStatePolicy(enum.Enum):
    """What to do about state that is not a dataset's own, when the dataset is serialized."""

    WARN = 0
    IGNORE = 1
    FAIL = 2


class AutotuneAlgorithm(enum.Enum):
    """The methods by which TensorFlow tunes a pipeline."""

    DEFAULT = 0
    HILL_CLIMB = 1
    GRADIENT_DESCENT = 2
    MAX_PARALLELISM = 3
    STAGE_BASED = 4


class _Group:
    """Options by name and type. One whose type is a group holds such a group."""

    _types: ClassVar[dict[str, type]]
    _defaults: ClassVar[dict[str, Any]] = {}
    _older_names: ClassVar[dict[str, str]] = {}
    _is_frozen = False

    def __init__(self) -> None:
        for name, kind in self._types.items():
            vars(self)[name] = kind() if issubclass(kind, _Group) else self._defaults.get(name)

    def __getattr__(self, name: str) -> Any:
        if name not in self._older_names:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}.")
        return getattr(self, self._older_names[name])

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_frozen:
            raise ValueError(
                "The options of a dataset cannot be changed. Pass new ones to `with_options`."
            )
        getattr(self, name)
        name = self._older_names.get(name, name)
        if not isinstance(value, self._types[name]):
            raise TypeError(f"`{name}` must be a {self._types[name].__name__}, but is {value!r}.")
        vars(self)[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._older_names]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            getattr(self, name) == getattr(other, name) for name in self._types
        )

    def _merged(self, other: Self, *, frozen: bool) -> Self:
        result = type(self)()
        for name in self._types:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, _Group):
                theirs = mine._merged(theirs, frozen=frozen)
            vars(result)[name] = mine if theirs == self._defaults.get(name) else theirs
        vars(result)["_is_frozen"] = frozen
        return result


class AutotuneOptions(_Group):
    """Budgets for tuning a pipeline."""

    _types: ClassVar = {
        "enabled": bool,
        "autotune_algorithm": AutotuneAlgorithm,
        **dict.fromkeys(
            ["cpu_budget", "ram_budget", "initial_parallelism", "min_parallelism"], int
        ),
    }


class DistributeOptions(_Group):
    """What a distribution strategy should know."""

    _types: ClassVar = {"auto_shard_policy": AutoShardPolicy, "num_devices": int}
    _defaults: ClassVar = {"auto_shard_policy": AutoShardPolicy.AUTO}


class OptimizationOptions(_Group):
    """Switches for TensorFlow's rewrites of a pipeline."""

    _types: ClassVar = dict.fromkeys(
        [
            "apply_default_optimizations",
            "filter_fusion",
            "filter_parallelization",
            "inject_prefetch",
            "map_and_batch_fusion",
            "map_and_filter_fusion",
            "map_fusion",
            "map_parallelization",
            "noop_elimination",
            "parallel_batch",
            "seq_interleave_prefetch",
            "shuffle_and_repeat_fusion",
        ],
        bool,
    )


class ServiceOptions(_Group):
    """Options of TensorFlow's data service."""

    _types: ClassVar = {"pinned": bool}


class ThreadingOptions(_Group):
    """The sizes of TensorFlow's thread pools."""

    _types: ClassVar = {"max_intra_op_parallelism": int, "private_threadpool_size": int}


class Options(_Group):
    """The options of a whole pipeline, which `Dataset.with_options` attaches."""

    _types: ClassVar = {
        "autotune": AutotuneOptions,
        "dataset_name": str,
        "deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_external_state_policy": ExternalStatePolicy,
        "experimental_optimization": OptimizationOptions,
        "experimental_service": ServiceOptions,
        "experimental_slack": bool,
        "experimental_symbolic_checkpoint": bool,
        "experimental_warm_start": bool,
        "framework_type": list,
        "threading": ThreadingOptions,
    }
    _older_names: ClassVar = {
        "experimental_deterministic": "deterministic",
        "experimental_threading": "threading",
    }

    def merge(self, options: Options) -> Options:
        """A copy of these options, in which those that `options` sets prevail."""
        if not isinstance(options, Options):
            raise TypeError(f"`options` must be a tf.data.Options, but is {options!r}.")
        return self._merged(options, frozen=False)


def frozen(options: Options | None) -> Options:
    return Options()._merged(options or Options(), frozen=True)
