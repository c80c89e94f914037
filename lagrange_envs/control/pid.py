"""A PID loop on each joint."""

from typing import Any

import numpy as np

from lagrange_envs.control.designs import Indices
from lagrange_envs.control.joint_space import JointSpaceController
from lagrange_envs.control.models import joint_damping, mobility
from lagrange_envs.control.observer import Situation
from lagrange_envs.errors import check_number
from lagrange_envs.runtime.model import Floats

WINDOW = 0.05
"""The most of an error that is integrated, in m or rad, so that a long move winds nothing up."""


class PID(JointSpaceController):
    """With gravity compensation, and gains that follow each joint's inertia in the present pose.

    `integral_rate` is the integral gain over the proportional one, as a fraction of the rate at which
    an error closes.
    """

    def __init__(self, env: Any, integral_rate: float = 0.8, **common: Any) -> None:
        super().__init__(env, **common)
        self.integral_rate = check_number("integral_rate", integral_rate)
        self.integral = np.zeros((self.count, self.model.effort_limits.shape[-1]))
        """The integral term's efforts: (envs, m)."""

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        super().begin_envs(situation, envs)
        self.integral[envs] = 0.0

    def track(self, q: Floats, qd: Floats, pose: Floats, rates: Floats) -> Floats:
        model, damping = self.model, joint_damping(self.model)
        # A joint is lightest when the others give way, which bounds its derivative gain. It is heaviest when
        # they are held, which bounds the rate at which its error may close.
        lightest = 1 / np.diagonal(mobility(model, q), axis1=1, axis2=2)
        heaviest = np.diagonal(model.mass_matrix(q), axis1=1, axis2=2)
        derivative_gain = lightest * min(2 * self.bandwidth, 0.5 / self.dt)
        closing = np.minimum(min(self.bandwidth / 2, 0.4 / self.dt), (derivative_gain + damping) / heaviest / 3)

        error, stiffness = pose - q, (derivative_gain + damping) * closing
        feedforward = model.inverse_dynamics(q, 0 * qd, 0 * qd) + damping * rates
        efforts = feedforward + stiffness * error + derivative_gain * (rates - qd) + self.integral
        # Against windup, a joint stops integrating while that would only push it further into its limit.
        winding = (np.abs(efforts) > model.effort_limits) & (efforts * error > 0)
        counted = np.where(winding, 0.0, error.clip(-WINDOW, WINDOW))
        self.integral += stiffness * closing * self.integral_rate * counted * self.dt
        return efforts
