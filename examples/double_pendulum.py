"""A double pendulum on a cart. `lagrange-envs derive examples/double_pendulum.py` writes its equations.

The links' figures are those that Kaheman et al. identified for "The Experimental Multi-Arm Pendulum on a
Cart" (arXiv:2205.06231). Angles are 0 upright, and the second is relative to the first.
"""

import sympy as sp

from lagrange_envs.derivation import Mechanism, direction, point

mechanism = Mechanism()
parameter = mechanism.parameter

rail_limit = parameter("rail_limit", 1.0, "m")
x = mechanism.slide("cart", max_effort=parameter("cart_max_force", 20, "N"), travel=(-rail_limit, rail_limit))
pivot, angle = point(x, 0), sp.pi / 2
mechanism.body("cart", mass=parameter("cart_mass", 1.0, "kg"), com=pivot)

for name, length, mass, com_distance, inertia, damping in (
    ("inner", 0.172719, 0.093844, 0.108565, 4.37529e-4, 2.37143e-4),
    ("outer", 0.23, 0.137596, 0.116779, 1.26883e-3, 1.0e-5),  # this length only places the tip
):
    angle += mechanism.hinge(name, damping=parameter(f"{name}_damping", damping, "N m s", "nonnegative"))
    mechanism.body(
        name,
        mass=parameter(f"{name}_mass", mass, "kg"),
        inertia=parameter(f"{name}_inertia", inertia, "kg m²", "nonnegative"),
        com=pivot + parameter(f"{name}_com_distance", com_distance, "m") * direction(angle),
        angle=angle,
        pivot=pivot,
    )
    pivot = pivot + parameter(f"{name}_length", length, "m") * direction(angle)

mechanism.tip = pivot
