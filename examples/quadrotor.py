"""A quadrotor in a vertical plane. Each of its two thrusts stands for a pair of rotors.

The figures are the Crazyflie 2's, from cf2x.urdf in github.com/utiasDSL/safe-control-gym. Its thrust of 2.25 times
its weight is 0.298 N a pair. The room to fly in is ours, and so is leaving out drag and the motors' lag.
"""

import sympy as sp

from lagrange_envs.derivation import Mechanism, direction, point

mechanism = Mechanism()
parameter = mechanism.parameter

centre = point(mechanism.slide("x", travel=(-0.3, 0.3)), mechanism.slide("y", travel=(-0.2, 0.2)))
pitch = mechanism.hinge("pitch")
mass, inertia = parameter("mass", 0.027, "kg"), parameter("inertia", 1.4e-5, "kg m²")
mechanism.body("frame", mass=mass, inertia=inertia, com=centre, angle=pitch)
mechanism.tip = centre

arm, max_thrust = parameter("arm_length", 0.028, "m"), parameter("max_thrust", 0.298, "N")
for name, side in (("left", -1), ("right", 1)):
    # An input's range is symmetric and a rotor only pushes, so the input is the excess over half of full thrust.
    thrust = max_thrust / 2 + mechanism.input(name, max_thrust / 2, "N")
    mechanism.add_point_force(centre + side * arm * direction(pitch), thrust * direction(pitch + sp.pi / 2))
