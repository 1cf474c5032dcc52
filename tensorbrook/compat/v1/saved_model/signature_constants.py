"""The names of methods, inputs and outputs in signatures."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.saving.models.constants import (
        CLASSIFY_INPUTS as CLASSIFY_INPUTS,
        CLASSIFY_METHOD_NAME as CLASSIFY_METHOD_NAME,
        CLASSIFY_OUTPUT_CLASSES as CLASSIFY_OUTPUT_CLASSES,
        CLASSIFY_OUTPUT_SCORES as CLASSIFY_OUTPUT_SCORES,
        DEFAULT_SERVING_SIGNATURE_DEF_KEY as DEFAULT_SERVING_SIGNATURE_DEF_KEY,
        PREDICT_INPUTS as PREDICT_INPUTS,
        PREDICT_METHOD_NAME as PREDICT_METHOD_NAME,
        PREDICT_OUTPUTS as PREDICT_OUTPUTS,
        REGRESS_INPUTS as REGRESS_INPUTS,
        REGRESS_METHOD_NAME as REGRESS_METHOD_NAME,
        REGRESS_OUTPUTS as REGRESS_OUTPUTS,
    )


__getattr__, __dir__ = lazy_exports(__name__)
