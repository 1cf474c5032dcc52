"""A custom device that prints each op, and leaves the work to the CPU."""

import tensorbrook as tf
from tensorbrook import extend


class LoggingDevice(extend.CustomDevice):
    """Its handles are ordinary tensors."""

    def copy_to_device(self, tensor: tf.Tensor) -> tf.Tensor:
        return tensor

    def copy_from_device(self, handle: tf.Tensor) -> tf.Tensor:
        return handle

    def execute(self, op: extend.DeviceOp, handles: list[tf.Tensor]) -> list[tf.Tensor]:
        given = ", ".join(f"{each.dtype.name}{each.shape.as_list()}" for each in handles)
        print(f"{op.type}({given})")
        return op.run(handles)


def register() -> None:
    extend.register_custom_device("/device:LOG:0", LoggingDevice())
