"""Classes that tensorbrook lacks, but that libraries compare their objects with as they run."""

from __future__ import annotations

from tensorbrook._src.stand_ins import StandIn, stand_in


def absent_class(name: str, advice: str = "") -> StandIn:
    message = f"{name} is part of TensorFlow, but tensorbrook does not implement it. {advice}"
    return stand_in(name, message.strip())


TPUStrategy = absent_class(
    "tf.distribute.TPUStrategy", "tf.distribute.get_strategy() gives the default strategy."
)
dtensor = absent_class("tf.experimental.dtensor")
for _name in "DTensorDataset", "DVariable":
    setattr(dtensor, _name, absent_class(f"tf.experimental.dtensor.{_name}"))
