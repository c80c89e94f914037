"""A pole hinged on a cart. θ = 0 is upright, and a positive θ leans left."""

import sympy as sp

from lagrange_envs.derivation import Mechanism, point

mechanism = Mechanism()
parameter = mechanism.parameter

cart_mass = parameter("cart_mass", 1.0, "kg", symbol="m₁")
pole_mass = parameter("pole_mass", 0.1, "kg", symbol="m₂")
pole_length = parameter("pole_length", 0.5, "m", symbol="l")
pole_inertia = parameter("pole_inertia", 0.0, "kg m²", "nonnegative", symbol="I")
rail_limit = parameter("rail_limit", 2.4, "m")

x = mechanism.slide(
    "cart",
    damping=parameter("cart_damping", 0.0, "N s/m", "nonnegative", symbol="b₁"),
    friction=parameter("cart_friction", 0.0, "N", "nonnegative", optional=True),
    max_effort=parameter("cart_max_force", 10.0, "N"),
    travel=(-rail_limit, rail_limit),
    speed=5,
    symbol="x",
)
theta = mechanism.hinge(
    "pole",
    damping=parameter("pole_damping", 0.0, "N m s", "nonnegative", symbol="b₂"),
    friction=parameter("pole_friction", 0.0, "N m", "nonnegative", optional=True),
    symbol="θ",
)

hinge = point(x, 0)
mechanism.tip = hinge + pole_length * point(-sp.sin(theta), sp.cos(theta))
mechanism.body("cart", mass=cart_mass, com=hinge)
mechanism.body("pole", mass=pole_mass, com=mechanism.tip, inertia=pole_inertia, angle=theta, pivot=hinge)
