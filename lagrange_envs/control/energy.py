"""Swing-up of a pole on a cart by pumping its energy."""

from typing import Any

import numpy as np

from lagrange_envs.control.base import Situation
from lagrange_envs.control.lqr import LQR
from lagrange_envs.control.wiring import joint_ranges, native
from lagrange_envs.errors import check_number
from lagrange_envs.physics.model import Floats

CATCH_ANGLE = 0.5
"""LQR takes over within this many radians of upright, or less if the cart is too weak to recover from there."""


class EnergyShaping(LQR):
    """Accelerates the cart until the pole has the energy of resting upright, then hands over to LQR.

    `pumping` is the gain on the missing energy, and `centring` the frequency of the spring that keeps the
    cart near the middle, as a fraction of the pole's own.
    """

    def __init__(self, env: Any, pumping: float = 15.0, centring: float = 0.36, **common: Any) -> None:
        model = native(env).nominal_model
        if [(joint.slides, joint.driven) for joint in model.equations.JOINTS] != [(True, True), (False, False)]:
            raise ValueError("EnergyShaping needs one free pole on a driven cart. Use ilqr or mppi.")
        if np.any(model.energy([0, 0], [0, 0]) <= model.energy([0, np.pi], [0, 0])):
            raise ValueError("EnergyShaping needs gravity that pulls the pole away from θ = 0. Use ilqr or mppi.")
        super().__init__(env, **common)
        self.pumping, self.centring = check_number("pumping", pumping), check_number("centring", centring)

    def begin(self, situation: Situation) -> None:
        super().begin(situation)
        model, still = self.model, np.zeros(2)
        self._summit, mass = model.energy(still, still), model.mass_matrix(still)
        self._climb = self._summit - model.energy([0, np.pi], still)
        self._frequency = np.sqrt(self._climb / 2 / mass[..., 1, 1])
        low, high = joint_ranges(model)
        # Pumping at the pole's frequency moves the cart by about acceleration / frequency².
        by_rail = 0.15 * (high - low)[..., 0] * self._frequency**2
        self._most = np.minimum(model.effort_limits[..., 0] / mass[..., 0, 0], by_rail)
        # That acceleration can just hold the pole at this lean.
        lean = np.arctan(self._most * np.abs(mass[..., 0, 1]) / (self._climb / 2))
        self._catch = np.minimum(CATCH_ANGLE, lean)

    def decide(self, situation: Situation) -> Floats:
        model, state = self.model, self.deviation(situation.state)
        x, angle, speed, spin = state.T
        q, qd = state[:, :2], state[:, 2:]
        mass, bias = model.mass_matrix(q), model.inverse_dynamics(q, qd, np.zeros_like(q))
        coupling, inertia = mass[:, 0, 1], mass[:, 1, 1]

        # The pole's energy grows at the rate −coupling · spin · acceleration.
        surplus = (model.energy(q, qd * [0, 1]) - self._summit) / self._climb
        direction = np.where(coupling * spin < 0, -1.0, 1.0)
        spring = self.centring * self._frequency
        acceleration = self._most * (self.pumping * surplus * direction).clip(-1, 1)
        acceleration -= spring * (spring * x + 1.4 * speed)
        force = bias[:, 0] + mass[:, 0, 0] * acceleration - coupling * (bias[:, 1] + coupling * acceleration) / inertia
        return np.where((np.abs(angle) < self._catch)[:, None], super().decide(situation), force[:, None])
