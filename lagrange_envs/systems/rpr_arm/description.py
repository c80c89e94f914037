"""A revolute, prismatic, revolute arm with a point payload at its tip."""

from lagrange_envs.derivation import Mechanism, direction, point

mechanism = Mechanism()
parameter = mechanism.parameter

l1 = parameter("link1_length", 0.5, "m", symbol="l₁")
m1 = parameter("link1_mass", 2.0, "kg", symbol="m₁")
r1 = parameter("link1_com_distance", 0.25, "m", "any", symbol="r₁")
i1 = parameter("link1_inertia", 0.042, "kg m²", "nonnegative", symbol="I₁")
m2 = parameter("link2_mass", 1.0, "kg", symbol="m₂")
r2 = parameter("link2_com_distance", 0.25, "m", "any", symbol="r₂")
i2 = parameter("link2_inertia", 0.021, "kg m²", "nonnegative", symbol="I₂")
l3 = parameter("link3_length", 0.3, "m", symbol="l₃")
m3 = parameter("link3_mass", 0.5, "kg", symbol="m₃")
r3 = parameter("link3_com_distance", 0.15, "m", "any", symbol="r₃")
i3 = parameter("link3_inertia", 0.004, "kg m²", "nonnegative", symbol="I₃")
payload_mass = parameter("payload_mass", 0.0, "kg", "nonnegative", symbol="mₚ")
slide_angle = parameter("slide_angle", 0.0, "rad", "any", symbol="β")

base = mechanism.hinge(
    "base",
    damping=parameter("base_damping", 4.0, "N m s", "nonnegative", symbol="b₁"),
    friction=parameter("base_friction", 0.0, "N m", "nonnegative", optional=True),
    max_effort=parameter("base_max_torque", 40.0, "N m"),
    speed=5,
)
slide = mechanism.slide(
    "slide",
    damping=parameter("slide_damping", 20.0, "N s/m", "nonnegative", symbol="b₂"),
    friction=parameter("slide_friction", 0.0, "N", "nonnegative", optional=True),
    max_effort=parameter("slide_max_force", 40.0, "N"),
    stops=(parameter("slide_min", 0.0, "m", "any"), parameter("slide_max", 0.5, "m", "any")),
    speed=1,
)
wrist = mechanism.hinge(
    "wrist",
    damping=parameter("wrist_damping", 0.2, "N m s", "nonnegative", symbol="b₃"),
    friction=parameter("wrist_friction", 0.0, "N m", "nonnegative", optional=True),
    max_effort=parameter("wrist_max_torque", 3.0, "N m"),
    speed=10,
)

along_slide, along_hand = direction(base + slide_angle), direction(base + slide_angle + wrist)
link1_end = l1 * direction(base)
wrist_point = link1_end + slide * along_slide
mechanism.tip = wrist_point + l3 * along_hand

mechanism.body("link1", mass=m1, inertia=i1, angle=base, pivot=point(0, 0), com=r1 * direction(base))
mechanism.body("link2", mass=m2, inertia=i2, angle=base, pivot=link1_end, com=wrist_point - r2 * along_slide)
mechanism.body("link3", mass=m3, inertia=i3, angle=base + wrist, pivot=wrist_point, com=wrist_point + r3 * along_hand)
mechanism.body("payload", mass=payload_mass, com=mechanism.tip)
