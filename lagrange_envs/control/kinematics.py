"""Inverse kinematics inside the joint ranges."""

import numpy as np

from lagrange_envs.control.connection import Flags
from lagrange_envs.control.designs import Indices
from lagrange_envs.control.models import joint_ranges, model_of
from lagrange_envs.ops import wrap
from lagrange_envs.runtime.model import Floats, Model

STARTS, SEARCH_STEPS, FOLLOW_STEPS = 16, 25, 2
DAMPING = 0.02
"""Of the least-squares steps, as a fraction of the Jacobian's size."""


class InverseKinematics:
    """Keeps a pose (envs, n) whose tip is on the goal, or as close as the joint ranges allow.

    It follows the goal with small steps, and searches the whole range when they leave it `tolerance` short.
    """

    def __init__(self, model: Model, count: int, periodic: Flags, tolerance: float) -> None:
        self.tolerance, self._periodic = tolerance, periodic
        self.pose = np.zeros((count, len(periodic)))
        self._searched = np.full((count, 2), np.inf)
        self._use(model)

    def restart(self, model: Model, q: Floats, envs: Indices) -> None:
        """Begin again from q (envs, n), for the envs with these numbers."""
        self._use(model)
        self.pose[envs], self._searched[envs] = q[envs], np.inf

    def follow(self, q: Floats, goal: Floats, goal_velocity: Floats) -> tuple[Floats, Floats]:
        """The pose, and the rates that keep it on the moving goal. Of distant poses, the nearest to `q` wins."""
        pose = self._descend(self.pose, goal, FOLLOW_STEPS)
        # A goal that a search has failed on is out of reach until it moves.
        lost = (self._miss(pose, goal) > self.tolerance) & (_length(goal - self._searched) > self.tolerance)
        if lost.any():
            few = InverseKinematics(model_of(self.model, lost), lost.sum(), self._periodic, self.tolerance)
            pose[lost] = few._search(q[lost], pose[lost], goal[lost])
            self._searched[lost] = goal[lost]
        self.pose = pose = self._near(pose, q)
        return pose, self._motion(pose, goal_velocity * self.model.dt) / self.model.dt

    def _use(self, model: Model) -> None:
        self.model = model
        self._low, self._high = np.moveaxis(model.joint_limits, -1, 0)
        self._range_start, range_end = joint_ranges(model)
        self._span = range_end - self._range_start

    def _search(self, q: Floats, pose: Floats, goal: Floats) -> Floats:
        fractions = np.random.default_rng(0).random((STARTS, 1, q.shape[1]))
        starts = np.broadcast_to(self._range_start + fractions * self._span, (STARTS, *q.shape))
        poses = self._descend(np.concatenate([[pose], starts]), goal, SEARCH_STEPS)
        travel = _length((self._near(poses, q) - q) / self._span)
        best = (travel + 10 * self._miss(poses, goal) / self.tolerance).argmin(axis=0)
        return poses[best, np.arange(len(q))]

    def _descend(self, poses: Floats, goal: Floats, steps: int) -> Floats:
        for _ in range(steps):
            motion = self._motion(poses, goal - self.model.tip_position(poses))
            longest = np.abs(motion / self._span).max(axis=-1, keepdims=True)
            poses = (poses + motion / np.maximum(10 * longest, 1.0)).clip(self._low, self._high)
        return poses

    def _motion(self, poses: Floats, shift: Floats) -> Floats:
        """The least joint motion that shifts the tip, without the joints that it would push into a stop."""
        jacobian, free = self.model.tip_jacobian(poses), np.ones_like(poses)
        damping = DAMPING**2 * np.square(jacobian).sum(axis=(-1, -2), keepdims=True) * np.eye(2)
        for _ in range(2):
            usable = (jacobian * free[..., None, :]).swapaxes(-1, -2)
            motion = (usable @ np.linalg.solve(jacobian @ usable + damping, shift[..., None]))[..., 0]
            blocked = np.where(motion > 0, poses >= self._high, poses <= self._low)
            if not blocked.any():
                break
            free = free * ~blocked
        return motion * free

    def _miss(self, poses: Floats, goal: Floats) -> Floats:
        return _length(self.model.tip_position(poses) - goal)

    def _near(self, poses: Floats, q: Floats) -> Floats:
        return np.where(self._periodic, q + wrap(poses - q), poses)


def _length(vectors: Floats) -> Floats:
    return np.linalg.norm(vectors, axis=-1)
