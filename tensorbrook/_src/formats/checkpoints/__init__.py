"""Files of named tensors: V2 bundles, and the V1 format before them."""
