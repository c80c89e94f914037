"""Boom, stick and bucket in the digging plane, and the soil, in the notation of the excavator literature.

Link figures, joint ranges and ground height are those of the electric mini-excavator in the eXactMPC
project (github.com/xuexianlim/eXactMPC).
"""

from collections.abc import Callable
from typing import Any

import sympy as sp

from lagrange_envs.derivation import Mechanism, direction, point

LINKS = (
    # name, tag, index, length, mass, inertia, COM distance and angle, stops
    ("boom", "bo", "₂", 2.05, 227.343, 67.768, 1.0946, 0.3585, -0.4737, 1.0923),
    ("stick", "st", "₃", 1.05, 130.123, 30.258, 0.3196, 0.7898, -2.5848, -0.5103),
    ("bucket", "bu", "₄", 0.567, 53, 3.021, 0.3333, 0.5214, -2.8659, 0.7839),
)


def digger(drive: Callable[[Mechanism, str, str], dict[str, Any]]) -> Mechanism:
    """`drive(mechanism, name, index)` gives each hinge's further keywords."""
    mechanism = Mechanism(first_index=2, mass_letter="D")
    parameter = mechanism.parameter
    pivot, angle = point(0, 0), 0
    for name, tag, index, length, mass, inertia, distance, offset, low, high in LINKS:
        a = parameter(f"{name}_length", length, "m", symbol=f"a{index}")
        m = parameter(f"{name}_mass", mass, "kg", symbol=f"M_{tag}")
        i = parameter(f"{name}_inertia", inertia, "kg m²", "nonnegative", symbol=f"I_{tag}")
        r = parameter(f"{name}_com_distance", distance, "m", "nonnegative", symbol=f"r{index}")
        alpha = parameter(f"{name}_com_angle", offset, "rad", "any", symbol=f"α{index}")
        angle += mechanism.hinge(
            name,
            stops=(parameter(f"{name}_min", low, "rad", "any"), parameter(f"{name}_max", high, "rad", "any")),
            friction=parameter(f"{name}_friction", 0.0, "N m", "nonnegative", optional=True),
            symbol=f"θ{index}",
            **drive(mechanism, name, index),
        )
        mechanism.body(name, mass=m, inertia=i, angle=angle, pivot=pivot, com=pivot + r * direction(angle + alpha))
        pivot = pivot + a * direction(angle)
    mechanism.tip = pivot
    _add_soil(mechanism)
    return mechanism


def _add_soil(mechanism: Mechanism) -> None:
    ground_height = mechanism.parameter("ground_height", -0.957, "m", "any")
    width = mechanism.parameter("bucket_width", 0.4, "m", "nonnegative")
    density = mechanism.parameter("soil_density", 1750, "kg/m³", "nonnegative")
    cohesion = mechanism.parameter("soil_cohesion", 2000, "Pa", "nonnegative")
    friction_angle = mechanism.parameter("soil_friction_angle", 0.6, "rad", "nonnegative", maximum=1.5)

    def rankine_passive_force(x: sp.Expr, y: sp.Expr) -> sp.Expr:
        depth = sp.Max(ground_height - y, 0)
        root_k = sp.tan(sp.pi / 4 + friction_angle / 2)
        weight = density * sp.Abs(mechanism.gravity)
        return width * depth * root_k * (weight * depth * root_k / 2 + 2 * cohesion)

    mechanism.resistance = rankine_passive_force
