"""Loading and saving whole models."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.saving.models.constants import (
        ASSETS_DIRECTORY as ASSETS_DIRECTORY,
        ASSETS_KEY as ASSETS_KEY,
        CLASSIFY_INPUTS as CLASSIFY_INPUTS,
        CLASSIFY_METHOD_NAME as CLASSIFY_METHOD_NAME,
        CLASSIFY_OUTPUT_CLASSES as CLASSIFY_OUTPUT_CLASSES,
        CLASSIFY_OUTPUT_SCORES as CLASSIFY_OUTPUT_SCORES,
        DEBUG_DIRECTORY as DEBUG_DIRECTORY,
        DEBUG_INFO_FILENAME_PB as DEBUG_INFO_FILENAME_PB,
        DEFAULT_SERVING_SIGNATURE_DEF_KEY as DEFAULT_SERVING_SIGNATURE_DEF_KEY,
        GPU as GPU,
        PREDICT_INPUTS as PREDICT_INPUTS,
        PREDICT_METHOD_NAME as PREDICT_METHOD_NAME,
        PREDICT_OUTPUTS as PREDICT_OUTPUTS,
        REGRESS_INPUTS as REGRESS_INPUTS,
        REGRESS_METHOD_NAME as REGRESS_METHOD_NAME,
        REGRESS_OUTPUTS as REGRESS_OUTPUTS,
        SAVED_MODEL_FILENAME_PB as SAVED_MODEL_FILENAME_PB,
        SAVED_MODEL_FILENAME_PBTXT as SAVED_MODEL_FILENAME_PBTXT,
        SAVED_MODEL_SCHEMA_VERSION as SAVED_MODEL_SCHEMA_VERSION,
        SERVING as SERVING,
        TPU as TPU,
        TRAINING as TRAINING,
        VARIABLES_DIRECTORY as VARIABLES_DIRECTORY,
        VARIABLES_FILENAME as VARIABLES_FILENAME,
    )
    from tensorbrook._src.saving.models.exporting import save as save
    from tensorbrook._src.saving.models.files import contains_saved_model as contains_saved_model
    from tensorbrook._src.saving.models.loading import load as load
    from tensorbrook._src.saving.models.options import (
        LoadOptions as LoadOptions,
        SaveOptions as SaveOptions,
    )
    from tensorbrook._src.state.asset import Asset as Asset
    from tensorbrook.saved_model import experimental as experimental

__getattr__, __dir__ = lazy_exports(__name__)
