"""Importing this registers DoublePendulum-v0: keep both links upright, or swing them up."""

import math

import double_pendulum_equations

import lagrange_envs
from lagrange_envs import ops
from lagrange_envs.tasks import Start, Task, away_from_upright


class Balance(Task):
    duration = 5.0
    tolerance = 0.1
    cost_weights = {"angles": 2.0, "position": 1.0, "velocity": 0.02, "effort": 0.1}  # noqa: RUF012

    def start(self, p, random):
        return Start(q=[random.uniform(-0.1, 0.1) for _ in range(3)], qd=[0.0, 0.0, 0.0])

    def residuals(self, now):
        x, inner, outer = now.q
        angles = [*away_from_upright(inner), *away_from_upright(inner + outer)]
        return {"angles": angles, "position": [x], "velocity": now.qd, "effort": now.effort}

    def error(self, now):
        _, inner, outer = now.q
        return ops.maximum(abs(ops.wrap(inner)), abs(ops.wrap(inner + outer)))

    def limits(self, now):
        return [(now.q[0], now.p.rail_limit)]


class SwingUp(Balance):
    """From hanging, swing both links up and balance them, without leaving the rail."""

    duration = 10.0

    def start(self, p, random):
        (x, inner, outer), qd, _ = super().start(p, random)
        return Start([x, math.pi + inner, outer], qd)


tasks = {"balance": Balance, "swingup": SwingUp}
lagrange_envs.register("DoublePendulum-v0", lagrange_envs.System(double_pendulum_equations, tasks))
