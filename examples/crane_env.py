"""Importing this registers Crane-v0: carry the load to a goal."""

import crane_equations

import lagrange_envs
from lagrange_envs.tasks import Reach


class Carry(Reach):
    """From rest, bring the load to the goal and leave it hanging still."""

    tolerance = 0.05
    cost_weights = {"distance": 10.0, "velocity": 1.0, "effort": 0.1}  # noqa: RUF012

    def random_pose(self, p, random):
        """Hanging straight down, with room on the rail to catch the swing."""
        return [random.uniform(-0.8, 0.8) * p.rail_limit, random.uniform(p.cable_min, p.cable_max), 0.0]


lagrange_envs.register("Crane-v0", lagrange_envs.System(crane_equations, {"carry": Carry}))
