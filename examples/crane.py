"""An overhead crane: a trolley on a rail, and a winch on it that hoists a swinging load.

The masses and the winch are those of run_overheadcrane_exas.py in github.com/highlando/holo-servo-opt. The stops
and the largest forces are ours. The cable is massless and never goes slack.
"""

import sympy as sp

from lagrange_envs.derivation import Mechanism, direction, point

mechanism = Mechanism()
parameter = mechanism.parameter

rail_limit = parameter("rail_limit", 3.0, "m")
cable_range = parameter("cable_min", 1.0, "m"), parameter("cable_max", 4.0, "m")
x = mechanism.slide("trolley", max_effort=parameter("trolley_max_force", 200, "N"), stops=(-rail_limit, rail_limit))
cable = mechanism.slide("hoist", max_effort=parameter("hoist_max_force", 1500, "N"), stops=cable_range)
sway = mechanism.hinge("sway", travel=(-0.3, 0.3))

trolley = point(x, 0)
mechanism.tip = trolley + cable * direction(sway - sp.pi / 2)
mechanism.body("trolley", mass=parameter("trolley_mass", 10, "kg"), com=trolley)
mechanism.body("load", mass=parameter("load_mass", 100, "kg"), com=mechanism.tip)

winch_rate = mechanism.rate(cable) / parameter("winch_radius", 0.1, "m")
mechanism.add_energy(kinetic=parameter("winch_inertia", 0.1, "kg m²", "nonnegative") * winch_rate**2 / 2)
