"""The discrete linear-quadratic regulator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import solve_discrete_are

from lagrange_envs.compiler.dual import slope_of
from lagrange_envs.control.base import Controller, Situation
from lagrange_envs.control.wiring import each_env
from lagrange_envs.ops import wrap
from lagrange_envs.physics.formulas import seeded
from lagrange_envs.physics.model import Floats, Model
from lagrange_envs.tasks import Task


class LQR(Controller):
    """Holds the state at zero, which for the cart is upright, at the least of the task's cost near there."""

    def __init__(self, env: Any, **common: Any) -> None:
        super().__init__(env, **common)
        joints = self.model.equations.JOINTS
        if self.task.route_size or np.abs(self.model.gravity_forces(np.zeros(len(joints)))).max() > 1e-9:
            raise ValueError(
                f"{type(self).__name__} needs a task without a goal, on a system that can rest at q = 0. "
                "Use computed_torque or ilqr."
            )
        self._turning = [index for index, joint in enumerate(joints) if joint.is_free_hinge]
        self._tune()

    def begin(self, situation: Situation) -> None:
        self._tune()

    def decide(self, situation: Situation) -> Floats:
        return -(self.gain @ self.deviation(situation.state)[..., None])[..., 0]

    def deviation(self, state: Floats) -> Floats:
        """The state with whole turns taken off."""
        deviation = state.copy()
        deviation[:, self._turning] = wrap(state[:, self._turning])
        return deviation

    def _tune(self) -> None:
        weights = self.env.options.cost_weights
        self.gain = np.array([regulator_gain(self.task, model, weights) for model in each_env(self.model)])
        """K in effort = −K state: (1, m, 2n), or one for each env if their parameters differ."""


def regulator_gain(task: Task, model: Model, weights: Mapping[str, float]) -> Floats:
    n, m = model.actuation_matrix.shape
    size = 2 * n + m
    a, b = model.linearize(np.zeros(2 * n), np.zeros(m))
    point = seeded([0.0] * size, np.arange(size))
    now = task.moment(model.p, point[:n], point[n:-m], point[-m:])
    slopes = np.array(
        [
            np.sqrt(weights[name]) * slope_of(entry) * np.ones(size)
            for name, entries in task.residuals(now).items()
            for entry in entries
        ]
    )
    # A step is charged at the state that it ends in.
    slopes = slopes @ np.block([[a, b], [np.zeros((m, 2 * n)), np.eye(m)]])
    cost = slopes.T @ slopes
    cost += 1e-9 * cost.max() * np.eye(size)  # weights of zero would leave no solution
    q, r, cross = cost[:-m, :-m], cost[-m:, -m:], cost[:-m, -m:]
    try:
        value = solve_discrete_are(a, b, q, r, s=cross)
    except np.linalg.LinAlgError:
        raise ValueError("No linear feedback holds this system at q = 0 with these parameters.") from None
    return np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a + cross.T)
