"""SignatureDef messages."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.signature_defs import (
        build_signature_def as build_signature_def,
        classification_signature_def as classification_signature_def,
        is_valid_signature as is_valid_signature,
        predict_signature_def as predict_signature_def,
        regression_signature_def as regression_signature_def,
    )


__getattr__, __dir__ = lazy_exports(__name__)
