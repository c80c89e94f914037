"""Feedback linearisation by inverse dynamics."""

import numpy as np

from lagrange_envs.control.joint_space import JointSpaceController
from lagrange_envs.control.wiring import joint_damping
from lagrange_envs.physics.model import Floats


class ComputedTorque(JointSpaceController):
    """Cancels the dynamics and the soil, so that each joint's error decays as if critically damped."""

    def track(self, q: Floats, qd: Floats, pose: Floats, rates: Floats) -> Floats:
        model, error, bandwidth = self.model, pose - q, min(self.bandwidth, 0.4 / self.dt)
        # Close no faster than a third of the effort limit, with the damping's help, can stop.
        inertia = np.diagonal(model.mass_matrix(q), axis1=1, axis2=2)
        room = np.abs(error) / inertia
        stoppable = np.sqrt(room * model.effort_limits * (2 / 3)) + room * joint_damping(model)
        wanted = rates + (bandwidth / 2 * error).clip(-stoppable, stoppable)
        acceleration = 2 * bandwidth * (wanted - qd)
        # Damping is cancelled at the rate that the step ends with, as it can act far faster than dt.
        efforts = model.inverse_dynamics(q, qd, acceleration) + joint_damping(model) * acceleration * self.dt
        return efforts - model.contact_forces(q, wanted)
