"""What controllers that chase a pose from inverse kinematics share."""

from typing import Any

from lagrange_envs.control.base import Controller
from lagrange_envs.control.designs import Indices
from lagrange_envs.control.kinematics import InverseKinematics
from lagrange_envs.control.models import halves
from lagrange_envs.control.observer import Situation
from lagrange_envs.errors import check_number
from lagrange_envs.runtime.model import Floats


class JointSpaceController(Controller):
    """`bandwidth` is the natural frequency of a joint's error in rad/s. A long dt lowers it, to stay stable."""

    def __init__(self, env: Any, bandwidth: float = 12.0, **common: Any) -> None:
        super().__init__(env, **common)
        if inputs := self.model.equations.INPUTS:
            raise ValueError(
                f"{type(self).__name__} commands joints' efforts, not inputs such as {inputs[0].name!r}. "
                "Use lqr, ilqr or mppi."
            )
        if not self.task.route_size or not all(joint.driven for joint in self.model.equations.JOINTS):
            raise ValueError(
                f"{type(self).__name__} needs a goal for the tip and a motor on every joint. Use ilqr or mppi."
            )
        self.bandwidth = check_number("bandwidth", bandwidth, 1e-3)
        self._kinematics = InverseKinematics(self.model, self.count, self._connection.periodic, self.task.tolerance / 3)

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        q, _ = halves(situation.state)
        self._kinematics.restart(self.model, q, envs)

    def decide(self, situation: Situation) -> Floats:
        q, qd = halves(situation.state)
        return self.track(q, qd, *self._kinematics.follow(q, situation.goal, situation.goal_velocity))

    def track(self, q: Floats, qd: Floats, pose: Floats, rates: Floats) -> Floats:
        """Efforts that bring q and q̇ to `pose` and `rates`. All are (envs, n)."""
        raise NotImplementedError(f"{type(self).__name__} must define track")
