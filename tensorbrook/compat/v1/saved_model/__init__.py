"""tf.saved_model as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.saved_model import *

    # isort: split
    import tensorbrook as v2
    import tensorbrook._src.compat.v1.saved_model as _saved_model
    from tensorbrook._src.compat.v1.saved_model import (
        load as load,
        main_op_with_restore as main_op_with_restore,
        simple_save as simple_save,
    )
    from tensorbrook._src.compat.v1.signature_defs import (
        build_signature_def as build_signature_def,
        build_tensor_info as build_tensor_info,
        classification_signature_def as classification_signature_def,
        get_tensor_from_tensor_info as get_tensor_from_tensor_info,
        is_valid_signature as is_valid_signature,
        predict_signature_def as predict_signature_def,
        regression_signature_def as regression_signature_def,
    )
    from tensorbrook._src.saving.models.constants import (
        LEGACY_INIT_OP_KEY as LEGACY_INIT_OP_KEY,
        MAIN_OP_KEY as MAIN_OP_KEY,
    )
    from tensorbrook._src.saving.models.files import contains_saved_model as contains_saved_model
    from tensorbrook.compat.v1.saved_model import (
        builder as builder,
        constants as constants,
        loader as loader,
        main_op as main_op,
        signature_constants as signature_constants,
        signature_def_utils as signature_def_utils,
        tag_constants as tag_constants,
        utils as utils,
    )

    Builder = _saved_model.SavedModelBuilder
    load_v2 = v2.saved_model.load
    maybe_saved_model_directory = contains_saved_model
    del LoadOptions

__getattr__, __dir__ = lazy_exports(__name__)
