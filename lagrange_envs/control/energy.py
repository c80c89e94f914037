"""Swing-up of a pole on a cart by pumping its energy."""

from typing import Any

import numpy as np

from lagrange_envs.control.designs import Brief, Indices
from lagrange_envs.control.lqr import LQR
from lagrange_envs.control.models import halves, joint_ranges
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.operating_point import OperatingPoint
from lagrange_envs.control.unwrapping import unwrapped_env
from lagrange_envs.errors import check_number
from lagrange_envs.runtime.model import Floats

HALF_TURN = np.array([0.0, np.pi])
CATCH_ANGLE = 0.5
"""LQR takes over within this many radians of upright, or less if the cart is too weak to recover from there."""


class EnergyShaping(LQR):
    """Accelerates the cart until the pole has the energy of resting upright, then hands over to LQR.

    `pumping` is the gain on the missing energy, and `centring` the frequency of the spring that keeps the
    cart near its setpoint, as a fraction of the pole's own.
    """

    def __init__(self, env: Any, pumping: float = 15.0, centring: float = 0.36, **common: Any) -> None:
        model = unwrapped_env(env).nominal_model
        joints = [(joint.slides, joint.driven) for joint in model.equations.JOINTS]
        if joints != [(True, True), (False, False)] or model.equations.INPUTS:
            raise ValueError("EnergyShaping needs one free pole on a cart that a force drives. Use ilqr or mppi.")
        super().__init__(env, **common)
        self.pumping, self.centring = check_number("pumping", pumping), check_number("centring", centring)

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        super().begin_envs(situation, envs)
        model, upright, still = self.model, self.setpoint[:, :2], np.zeros(2)
        self._summit, mass = model.energy(upright, still), model.mass_matrix(upright)
        self._climb = self._summit - model.energy(upright + HALF_TURN, still)
        self._frequency = np.sqrt(self._climb / 2 / mass[..., 1, 1])
        low, high = joint_ranges(model)
        # Pumping at the pole's frequency moves the cart by about acceleration / frequency².
        by_rail = 0.15 * (high - low)[..., 0] * self._frequency**2
        self._most = np.minimum(model.effort_limits[..., 0] / mass[..., 0, 0], by_rail)
        # That acceleration can just hold the pole at this lean.
        lean = np.arctan(self._most * np.abs(mass[..., 0, 1]) / (self._climb / 2))
        self._catch = np.minimum(CATCH_ANGLE, lean)

    def decide(self, situation: Situation) -> Floats:
        model, deviation = self.model, self.deviation(situation.state)
        x, angle, speed, spin = deviation.T
        q, qd = halves(self.setpoint + deviation)
        mass, bias = model.mass_matrix(q), model.inverse_dynamics(q, qd, np.zeros_like(q))
        coupling, inertia = mass[:, 0, 1], mass[:, 1, 1]

        # The pole's energy grows at the rate −coupling · spin · acceleration.
        parked = np.column_stack([self.setpoint[:, 0], q[:, 1]])
        surplus = (model.energy(parked, qd * [0, 1]) - self._summit) / self._climb
        direction = np.where(coupling * spin < 0, -1.0, 1.0)
        spring = self.centring * self._frequency
        acceleration = self._most * (self.pumping * surplus * direction).clip(-1, 1)
        acceleration -= spring * (spring * x + 1.4 * speed)
        force = bias[:, 0] + mass[:, 0, 0] * acceleration - coupling * (bias[:, 1] + coupling * acceleration) / inertia
        return np.where(
            (np.abs(angle) < self._catch)[:, None], self._feedback(deviation, situation.load), force[:, None]
        )

    def _operating_point(self, brief: Brief) -> OperatingPoint:
        if not self._connection.periodic[1]:
            raise ValueError("EnergyShaping needs a periodic pole, as it may come up on either side. Use lqr or ilqr.")
        model, point = brief.model, super()._operating_point(brief)
        q, still = halves(point.state)
        if model.energy(q, still) <= model.energy(q + HALF_TURN, still):
            raise ValueError("EnergyShaping needs gravity that pulls the pole away from its goal. Use ilqr or mppi.")
        return point
