"""The digger, moved by three electric screw actuators that share one supply. Figures are the eXactMPC project's."""

import sympy as sp

from lagrange_envs.derivation import direction, point
from lagrange_envs.systems.excavator.digger import digger
from lagrange_envs.systems.mini_excavator import pins

mechanism = digger(lambda mechanism, name, index: {})
parameter = mechanism.parameter
boom, stick, bucket = (coordinate.value for coordinate in mechanism.coordinates)

gearing = parameter("gearing", 2444.16, "rad/m")
efficiency = parameter("efficiency", 0.64, "1", maximum=1)
motor_speed = parameter("motor_max_speed", 471.24, "rad/s")
motor_torque = parameter("motor_max_torque", 60, "N m")
lag = parameter("actuator_lag", 0.02, "s")
mechanism.power_limit = efficiency * parameter("max_power", 8250, "W")


def turned(pin: tuple[float, float], angle: sp.Expr) -> sp.Matrix:
    return pin[0] * direction(angle) + pin[1] * direction(angle + sp.pi / 2)


def distance(first: sp.Matrix, second: sp.Matrix) -> sp.Expr:
    return sp.sqrt((first - second).dot(first - second))


rocker, ear = point(*pins.ROCKER_PIVOT), turned(pins.BUCKET_EAR, bucket)
across = ear - rocker
knuckle = (rocker + ear) / 2 + sp.sqrt(pins.LINK_LENGTH**2 / across.dot(across) - 0.25) * point(-across[1], across[0])

for name, joint, foot, eye in (
    ("boom", boom, pins.BOOM_FOOT, turned(pins.BOOM_EYE, boom)),
    ("stick", stick, pins.STICK_FOOT, turned(pins.STICK_EYE, stick)),
    ("bucket", bucket, pins.BUCKET_FOOT, knuckle),
):
    mechanism.actuator(
        f"{name}_actuator_speed",
        joint,
        length=distance(point(*foot), eye),
        max_speed=motor_speed / gearing,
        max_force=efficiency * gearing * motor_torque,
        lag=lag,
    )
