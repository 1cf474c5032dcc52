"""Top-level names."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import image as image
    from tensorbrook._src.library.arrays.blocks import (
        batch_to_space as batch_to_space,
        extract_volume_patches as extract_volume_patches,
        required_space_to_batch_paddings as required_space_to_batch_paddings,
        space_to_batch as space_to_batch,
    )
    from tensorbrook._src.library.arrays.indexing import (
        boolean_mask as boolean_mask,
        gather as gather,
        gather_nd as gather_nd,
        newaxis as newaxis,
        one_hot as one_hot,
        scatter_nd as scatter_nd,
        slice as slice,
        strided_slice as strided_slice,
        tensor_scatter_nd_add as tensor_scatter_nd_add,
        tensor_scatter_nd_max as tensor_scatter_nd_max,
        tensor_scatter_nd_min as tensor_scatter_nd_min,
        tensor_scatter_nd_sub as tensor_scatter_nd_sub,
        tensor_scatter_nd_update as tensor_scatter_nd_update,
        unravel_index as unravel_index,
        where as where,
    )
    from tensorbrook._src.library.arrays.initializers import (
        constant_initializer as constant_initializer,
        ones_initializer as ones_initializer,
        random_normal_initializer as random_normal_initializer,
        random_uniform_initializer as random_uniform_initializer,
        zeros_initializer as zeros_initializer,
    )
    from tensorbrook._src.library.arrays.joining import (
        concat as concat,
        dynamic_partition as dynamic_partition,
        dynamic_stitch as dynamic_stitch,
        meshgrid as meshgrid,
        pad as pad,
        parallel_stack as parallel_stack,
        repeat as repeat,
        split as split,
        stack as stack,
        tile as tile,
        unstack as unstack,
    )
    from tensorbrook._src.library.arrays.ordering import (
        argsort as argsort,
        linspace as linspace,
        reverse as reverse,
        reverse_sequence as reverse_sequence,
        roll as roll,
        searchsorted as searchsorted,
        sequence_mask as sequence_mask,
        sort as sort,
        unique as unique,
        unique_with_counts as unique_with_counts,
    )
    from tensorbrook._src.library.arrays.shaping import (
        bitcast as bitcast,
        broadcast_dynamic_shape as broadcast_dynamic_shape,
        broadcast_static_shape as broadcast_static_shape,
        broadcast_to as broadcast_to,
        ensure_shape as ensure_shape,
        expand_dims as expand_dims,
        guarantee_const as guarantee_const,
        identity as identity,
        identity_n as identity_n,
        rank as rank,
        reshape as reshape,
        shape as shape,
        shape_n as shape_n,
        size as size,
        squeeze as squeeze,
        stop_gradient as stop_gradient,
        transpose as transpose,
    )
    from tensorbrook._src.library.creation import (
        constant as constant,
        convert_to_tensor as convert_to_tensor,
        fill as fill,
        ones as ones,
        ones_like as ones_like,
        range as range,
        zeros as zeros,
        zeros_like as zeros_like,
    )

    space_to_batch_nd = space_to_batch

__getattr__, __dir__ = lazy_exports(__name__)
