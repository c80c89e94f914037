"""Importing this registers Quadrotor-v0: fly to a goal."""

import quadrotor_equations

import lagrange_envs
from lagrange_envs.tasks import Reach


class Fly(Reach):
    """From rest at a tilt of up to 1 rad, fly to the goal and hover there."""

    duration = 4.0
    tolerance = 0.01
    cost_weights = {"distance": 100.0, "velocity": 0.02, "effort": 0.5}  # noqa: RUF012

    def random_pose(self, p, random):
        return [random.uniform(-0.25, 0.25), random.uniform(-0.15, 0.15), random.uniform(-1.0, 1.0)]


lagrange_envs.register("Quadrotor-v0", lagrange_envs.System(quadrotor_equations, {"fly": Fly}))
