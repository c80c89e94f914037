"""A PID loop on each joint."""

from typing import Any

import numpy as np

from lagrange_envs.control.base import Situation
from lagrange_envs.control.joint_space import JointSpaceController
from lagrange_envs.control.wiring import joint_damping, mobility
from lagrange_envs.errors import check_number
from lagrange_envs.physics.model import Floats


class PID(JointSpaceController):
    """With gravity compensation, and gains that follow each joint's inertia in the present pose.

    `integral_rate` is the integral gain over the proportional one, as a fraction of `bandwidth`.
    """

    def __init__(self, env: Any, integral_rate: float = 0.4, **common: Any) -> None:
        super().__init__(env, **common)
        self.integral_rate = check_number("integral_rate", integral_rate)

    def begin(self, situation: Situation) -> None:
        super().begin(situation)
        self.integral = np.zeros((self.count, self.model.effort_limits.shape[-1]))
        """The integral term's efforts: (envs, m)."""

    def track(self, q: Floats, qd: Floats, pose: Floats, rates: Floats) -> Floats:
        model = self.model
        derivative_gain = 2 * self.bandwidth / np.diagonal(mobility(model, q), axis1=1, axis2=2)
        proportional = (derivative_gain + joint_damping(model)) * self.bandwidth / 2 * (pose - q)
        efforts = model.gravity_forces(q) + proportional + derivative_gain * (rates - qd) + self.integral
        # Against windup, a joint stops integrating while that would only push it further into its limit.
        winding = (np.abs(efforts) > model.effort_limits) & (efforts * proportional > 0)
        self.integral += np.where(winding, 0.0, proportional * (self.integral_rate * self.bandwidth * self.dt))
        return efforts
