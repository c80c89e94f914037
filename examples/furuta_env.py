"""Importing this registers Furuta-v0: swing the pendulum up."""

import math

import furuta_equations
from furuta_scene import FurutaScene

import lagrange_envs
from lagrange_envs import ops
from lagrange_envs.tasks import Start, Task, away_from_upright


class SwingUp(Task):
    """From hanging, swing the pendulum up and balance it, with the arm less than half a turn from the middle."""

    duration = 5.0
    tolerance = 0.1
    cost_weights = {"pendulum": 2.0, "arm": 0.5, "velocity": 0.005, "effort": 0.1}  # noqa: RUF012

    def start(self, p, random):
        return Start(q=[random.uniform(-0.2, 0.2), math.pi + random.uniform(-0.2, 0.2)], qd=[0.0, 0.0])

    def residuals(self, now):
        arm, pendulum = now.q
        return {"pendulum": away_from_upright(pendulum), "arm": [arm], "velocity": now.qd, "effort": now.effort}

    def error(self, now):
        return abs(ops.wrap(now.q[1]))

    def limits(self, now):
        return [(now.q[0], math.pi)]


lagrange_envs.register("Furuta-v0", lagrange_envs.System(furuta_equations, {"swingup": SwingUp}, FurutaScene))
