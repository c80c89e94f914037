"""Swing the pole up, or keep it up."""

import math
from collections.abc import Mapping
from typing import ClassVar

from lagrange_envs.ops import Number, Vector, cos, sqrt, wrap
from lagrange_envs.physics.equations import Params
from lagrange_envs.system import System
from lagrange_envs.systems.cart_pendulum import equations
from lagrange_envs.systems.cart_pendulum.scenarios import SCENARIOS
from lagrange_envs.systems.cart_pendulum.scene import CartPendulumScene
from lagrange_envs.tasks import Moment, Random, Start, Task, away_from_upright

FALLEN = math.radians(12)


class SwingUp(Task):
    """From hanging, swing the pole up and balance it, without leaving the rail."""

    tolerance = 0.1
    cost_weights: ClassVar[Mapping[str, float]] = {
        "angle": 2.0,
        "position": 0.5,
        "cart_velocity": 0.02,
        "pole_velocity": 0.05,
        "effort": 0.05,
    }

    def start(self, p: Params, random: Random) -> Start:
        q = random.uniform(-0.1, 0.1) * p.rail_limit, math.pi + random.uniform(-0.2, 0.2)
        return Start(q, (random.uniform(-0.1, 0.1), random.uniform(-0.1, 0.1)))

    def residuals(self, now: Moment) -> Mapping[str, Vector]:
        (x, angle), (speed, spin) = now.q, now.qd
        return {
            "angle": away_from_upright(angle),
            "position": [x],
            "cart_velocity": [speed],
            "pole_velocity": [spin],
            "effort": now.effort,
        }

    def error(self, now: Moment) -> Number:
        return abs(wrap(now.q[1]))

    def limits(self, now: Moment) -> list[tuple[Number, Number]]:
        return [(now.q[0], now.p.rail_limit)]

    def residual_bounds(self, p: Params) -> Mapping[str, Number]:
        """The rates are those at which one body holds the energy of a full-force run along the rail and a fall."""
        energy = 2 * p.rail_limit * p.cart_max_force + 2 * p.pole_mass * abs(p.gravity) * p.pole_length
        reduced_mass = p.cart_mass * p.pole_mass / (p.cart_mass + p.pole_mass)
        return {
            "angle": 2.0,
            "position": p.rail_limit,
            "cart_velocity": sqrt(2 * energy / p.cart_mass),
            "pole_velocity": sqrt(2 * energy / (p.pole_inertia + reduced_mass * p.pole_length**2)),
            "effort": 1.0,
        }

    def dense_reward(self, now: Moment, cost: Number) -> Number:
        """Scaled by the pole's height, so that hanging still earns nothing."""
        return (1 + cos(now.q[1])) / 2 * super().dense_reward(now, cost)


class Balance(SwingUp):
    """From near upright, keep the pole within 12° and the cart on the rail."""

    def start(self, p: Params, random: Random) -> Start:
        q = random.uniform(-0.1, 0.1) * p.rail_limit, random.uniform(-0.1, 0.1)
        return Start(q, (random.uniform(-0.1, 0.1), random.uniform(-0.1, 0.1)))

    def limits(self, now: Moment) -> list[tuple[Number, Number]]:
        return [*super().limits(now), (wrap(now.q[1]), FALLEN)]


SYSTEM = System(equations, {"swingup": SwingUp, "balance": Balance}, CartPendulumScene, SCENARIOS)
