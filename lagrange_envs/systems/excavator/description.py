"""The digger, with a torque and viscous damping on each joint."""

from typing import Any

from lagrange_envs.derivation import Mechanism
from lagrange_envs.systems.excavator.digger import digger

# torque, damping, speed
DRIVES = {"boom": (15000, 8000, 1), "stick": (9200, 4000, 1.5), "bucket": (4000, 1000, 3)}


def torque_drive(mechanism: Mechanism, name: str, index: str) -> dict[str, Any]:
    torque, damping, speed = DRIVES[name]
    return {
        "max_effort": mechanism.parameter(f"{name}_max_torque", torque, "N m"),
        "damping": mechanism.parameter(f"{name}_damping", damping, "N m s", "nonnegative", symbol=f"b{index}"),
        "speed": speed,
    }


mechanism = digger(torque_drive)
