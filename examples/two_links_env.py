"""Importing this registers FrictionAcrobot-v0 and FrictionPendubot-v0: swing both links up."""

import math

import acrobot_equations
import pendubot_equations

import lagrange_envs
from lagrange_envs import ops
from lagrange_envs.tasks import Start, Task, away_from_upright


class SwingUp(Task):
    """From hanging, swing both links up and balance them."""

    tolerance = 0.1
    cost_weights = {"angles": 2.0, "velocity": 0.02, "effort": 1.0}  # noqa: RUF012

    def start(self, p, random):
        return Start(q=[math.pi + random.uniform(-0.1, 0.1), random.uniform(-0.1, 0.1)], qd=[0.0, 0.0])

    def residuals(self, now):
        shoulder, elbow = now.q
        angles = [*away_from_upright(shoulder), *away_from_upright(shoulder + elbow)]
        return {"angles": angles, "velocity": now.qd, "effort": now.effort}

    def error(self, now):
        shoulder, elbow = now.q
        return ops.maximum(abs(ops.wrap(shoulder)), abs(ops.wrap(shoulder + elbow)))


# "Acrobot-v0" would count as an old version of Gymnasium's own Acrobot-v1.
lagrange_envs.register("FrictionAcrobot-v0", lagrange_envs.System(acrobot_equations, {"swingup": SwingUp}))
lagrange_envs.register("FrictionPendubot-v0", lagrange_envs.System(pendubot_equations, {"swingup": SwingUp}))
