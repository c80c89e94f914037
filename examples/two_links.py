"""The two links of the acrobot and the pendubot, which differ only in where the motor is.

The figures are those of DFKI's double_pendulum project (github.com/dfki-ric-underactuated-lab/double_pendulum),
design C.1, model 1.0. Angles are 0 upright, and the elbow's is relative to the first link.
"""

import sympy as sp

from lagrange_envs.derivation import Mechanism, direction, point


def two_links(motor):
    """`motor` is "shoulder" or "elbow"."""
    mechanism = Mechanism()
    parameter = mechanism.parameter
    pivot, angle = point(0, 0), sp.pi / 2

    for joint, link, length, mass, com_distance, inertia_about_joint, friction in (
        ("shoulder", "inner", 0.2, 0.52346, 0.2, 0.031887, 0.16),
        ("elbow", "outer", 0.3, 0.62557, 0.25569, 0.050870, 0.12),
    ):
        angle += mechanism.hinge(
            joint,
            damping=parameter(f"{joint}_damping", 0.001, "N m s", "nonnegative"),
            friction=parameter(f"{joint}_friction", friction, "N m", "nonnegative"),
            max_effort=parameter("max_torque", 10, "N m") if joint == motor else None,
        )
        inertia = round(inertia_about_joint - mass * com_distance**2, 6)
        mechanism.body(
            link,
            mass=parameter(f"{link}_mass", mass, "kg"),
            inertia=parameter(f"{link}_inertia", inertia, "kg m²", "nonnegative"),
            com=pivot + parameter(f"{link}_com_distance", com_distance, "m") * direction(angle),
            angle=angle,
            pivot=pivot,
        )
        pivot = pivot + parameter(f"{link}_length", length, "m") * direction(angle)

    mechanism.tip = pivot
    return mechanism
