"""Inverse kinematics inside the joint ranges."""

import numpy as np

from lagrange_envs.control.wiring import joint_ranges
from lagrange_envs.ops import wrap
from lagrange_envs.physics.model import Floats, Model

STARTS, SEARCH_STEPS, FOLLOW_STEPS = 16, 25, 2
DAMPING = 0.02
"""Of the least-squares steps, as a fraction of the Jacobian's size."""


class InverseKinematics:
    """Keeps a pose (envs, n) whose tip is on the goal, or as close as the joint ranges allow.

    It follows the goal with small steps, and searches the whole range when they leave it `tolerance` short.
    """

    def __init__(self, model: Model, q: Floats, tolerance: float) -> None:
        self.model, self.pose, self.tolerance = model, q, tolerance
        self._low, self._high = np.moveaxis(model.joint_limits, -1, 0)
        low, high = joint_ranges(model)
        self._span = high - low
        self._turning = np.array([joint.is_free_hinge for joint in model.equations.JOINTS])
        fractions = np.random.default_rng(0).random((STARTS, 1, q.shape[1]))
        self._starts = np.broadcast_to(low + fractions * self._span, (STARTS, *q.shape))
        self._searched = np.full((len(q), 2), np.inf)

    def follow(self, q: Floats, goal: Floats, goal_velocity: Floats) -> tuple[Floats, Floats]:
        """The pose, and the rates that keep it on the moving goal. Of distant poses, the nearest to `q` wins."""
        pose = self._descend(self.pose, goal, FOLLOW_STEPS)
        # A goal that a search has failed on is out of reach until it moves.
        lost = (self._miss(pose, goal) > self.tolerance) & (_length(goal - self._searched) > self.tolerance)
        if lost.any():
            pose = np.where(lost[:, None], self._search(q, pose, goal), pose)
            self._searched[lost] = goal[lost]
        self.pose = pose = self._near(pose, q)
        return pose, self._motion(pose, goal_velocity * self.model.dt) / self.model.dt

    def _search(self, q: Floats, pose: Floats, goal: Floats) -> Floats:
        poses = self._descend(np.concatenate([[pose], self._starts]), goal, SEARCH_STEPS)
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
        return np.where(self._turning, q + wrap(poses - q), poses)


def _length(vectors: Floats) -> Floats:
    return np.linalg.norm(vectors, axis=-1)
