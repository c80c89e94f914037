"""The cart-pole of the DeepMind Control Suite (Tassa et al., 2018), from the parameters that its model compiles to.

Its stop is MuJoCo's soft constraint, written as a force: it takes most of the motor's push, and brakes the cart as a
critically damped spring would. The pole's small pull on the cart is left out of it.
"""

import sympy as sp

from lagrange_envs.derivation import Mechanism, point

RAIL, STOP_SECONDS, IMPEDANCE = 1.8, 0.08, 0.95

mechanism = Mechanism()
parameter = mechanism.parameter

x = mechanism.slide("cart", damping=5e-4, travel=(-RAIL, RAIL))
angle = mechanism.hinge("pole", damping=2e-6)
cart_mass, hinge, upward = parameter("cart_mass", 1.0, "kg"), point(x, 0), point(sp.sin(angle), sp.cos(angle))
mechanism.tip = hinge + upward
mechanism.body("cart", mass=cart_mass, com=hinge)
mechanism.body(
    "pole",
    mass=parameter("pole_mass", 0.1, "kg"),
    inertia=parameter("pole_inertia", 0.0094246, "kg m²"),
    com=hinge + 0.5 * upward,
    angle=-angle,
    pivot=hinge,
)

motor = mechanism.input("cart_force", 10, "N")
mechanism.add_force(x, motor)
for side in (-1, 1):
    beyond, speed = side * x - RAIL, side * mechanism.rate(x)
    braking = cart_mass * (2 * speed / STOP_SECONDS + beyond / STOP_SECONDS**2)
    mechanism.add_force(x, -side * sp.Heaviside(beyond) * sp.Max(braking + IMPEDANCE * side * motor, 0))
