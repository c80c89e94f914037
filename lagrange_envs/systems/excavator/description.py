"""Boom, stick and bucket in the digging plane, in the notation of the excavator literature.

Link figures, joint ranges and ground height are those of the electric mini-excavator in the eXactMPC
project (github.com/xuexianlim/eXactMPC).
"""

import sympy as sp

from lagrange_envs.derivation import Mechanism, direction, point

mechanism = Mechanism(first_index=2, mass_letter="D")
parameter = mechanism.parameter

LINKS = (
    # name, tag, index, length, mass, inertia, COM distance and angle, stops, torque, damping, speed
    ("boom", "bo", "₂", 2.05, 227.343, 67.768, 1.0946, 0.3585, -0.4737, 1.0923, 15000, 8000, 1),
    ("stick", "st", "₃", 1.05, 130.123, 30.258, 0.3196, 0.7898, -2.5848, -0.5103, 9200, 4000, 1.5),
    ("bucket", "bu", "₄", 0.567, 53, 3.021, 0.3333, 0.5214, -2.8659, 0.7839, 4000, 1000, 3),
)

pivot, angle = point(0, 0), 0
for name, tag, index, length, mass, inertia, distance, offset, low, high, torque, damping, speed in LINKS:
    a = parameter(f"{name}_length", length, "m", symbol=f"a{index}")
    m = parameter(f"{name}_mass", mass, "kg", symbol=f"M_{tag}")
    i = parameter(f"{name}_inertia", inertia, "kg m²", "nonnegative", symbol=f"I_{tag}")
    r = parameter(f"{name}_com_distance", distance, "m", "nonnegative", symbol=f"r{index}")
    alpha = parameter(f"{name}_com_angle", offset, "rad", "any", symbol=f"α{index}")
    angle += mechanism.hinge(
        name,
        stops=(parameter(f"{name}_min", low, "rad", "any"), parameter(f"{name}_max", high, "rad", "any")),
        max_effort=parameter(f"{name}_max_torque", torque, "N m"),
        damping=parameter(f"{name}_damping", damping, "N m s", "nonnegative", symbol=f"b{index}"),
        speed=speed,
        symbol=f"θ{index}",
    )
    mechanism.body(name, mass=m, inertia=i, angle=angle, pivot=pivot, com=pivot + r * direction(angle + alpha))
    pivot = pivot + a * direction(angle)
mechanism.tip = pivot

ground_height = parameter("ground_height", -0.957, "m", "any")
width = parameter("bucket_width", 0.4, "m", "nonnegative")
density = parameter("soil_density", 1750, "kg/m³", "nonnegative")
cohesion = parameter("soil_cohesion", 2000, "Pa", "nonnegative")
friction_angle = parameter("soil_friction_angle", 0.6, "rad", "nonnegative", maximum=1.5)


def rankine_passive_force(x: sp.Expr, y: sp.Expr) -> sp.Expr:
    depth = sp.Max(ground_height - y, 0)
    root_k = sp.tan(sp.pi / 4 + friction_angle / 2)
    weight = density * sp.Abs(mechanism.gravity)
    return width * depth * root_k * (weight * depth * root_k / 2 + 2 * cohesion)


mechanism.resistance = rankine_passive_force
