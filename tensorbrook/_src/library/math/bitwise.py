"""Functions of the bits of integers."""

from tensorbrook._src.library.math.wrapping import binary, unary

bitwise_and = binary("bitwise_and", "BitwiseAnd", "The bits that are set in both `x` and `y`.")
bitwise_or = binary("bitwise_or", "BitwiseOr", "The bits that are set in `x` or `y`.")
bitwise_xor = binary("bitwise_xor", "BitwiseXor", "The bits in which `x` and `y` differ.")
invert = unary("invert", "Invert", "`x` with every bit flipped.")
left_shift = binary("left_shift", "LeftShift", "`x` shifted left by `y` bits.")
right_shift = binary(
    "right_shift", "RightShift", "`x` shifted right by `y` bits, keeping its sign."
)
