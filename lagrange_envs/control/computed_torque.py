"""Feedback linearisation by inverse dynamics."""

import numpy as np

from lagrange_envs.control.joint_space import JointSpaceController
from lagrange_envs.control.models import joint_damping
from lagrange_envs.control.observer import Situation
from lagrange_envs.episode.servo import friction_to_meet, stoppable_speed
from lagrange_envs.runtime.model import Floats


class ComputedTorque(JointSpaceController):
    """Cancels the dynamics, friction, soil and load, so that each joint's error decays as if critically damped."""

    def decide(self, situation: Situation) -> Floats:
        return super().decide(situation) - situation.load

    def track(self, q: Floats, qd: Floats, pose: Floats, rates: Floats) -> Floats:
        model, error, bandwidth = self.model, pose - q, min(self.bandwidth, 0.4 / self.dt)
        inertia, damping = np.diagonal(model.mass_matrix(q), axis1=1, axis2=2), joint_damping(model)
        stoppable = stoppable_speed(error, model.effort_limits, inertia, damping)
        wanted = rates + (bandwidth / 2 * error).clip(-stoppable, stoppable)
        acceleration = 2 * bandwidth * (wanted - qd)
        # Damping is cancelled at the rate that the step ends with, as it can act far faster than dt.
        efforts = model.inverse_dynamics(q, qd, acceleration) + damping * acceleration * self.dt
        return efforts + friction_to_meet(model.friction, wanted) - model.contact_forces(q, wanted)
