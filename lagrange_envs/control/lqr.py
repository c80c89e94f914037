"""The discrete linear-quadratic regulator."""

from typing import Any

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from lagrange_envs.control.base import Controller
from lagrange_envs.control.designs import Brief, Designs, Indices
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.operating_point import OperatingPoint, cost_curvature, operating_point
from lagrange_envs.control.relief import relief
from lagrange_envs.ops import wrap
from lagrange_envs.runtime.model import Floats, Model

LEAST_REACH = 1e-10
"""A mode that full effort moves by less than this in a step counts as out of the motors' reach."""


class LQR(Controller):
    """Holds the equilibrium that minimises the task's cost, at the least of that cost near there.

    The effort is `holding` (envs, m) − `gain` (envs, m, 2n) @ the deviation from `setpoint` (envs, 2n).
    Under a load, both move to the equilibrium whose pose costs least.
    """

    def __init__(self, env: Any, **common: Any) -> None:
        super().__init__(env, **common)
        if self.task.route_size:
            raise ValueError(f"{type(self).__name__} needs a task without a goal. Use computed_torque or ilqr.")
        n, m = self.model.sizes
        self.setpoint, self.holding = np.zeros((self.count, 2 * n)), np.zeros((self.count, m))
        self.gain = np.zeros((self.count, m, 2 * n))
        self._periodic = np.pad(self._connection.periodic, (0, n))
        self._relief = np.zeros((self.count, n + m, n))
        self._designs = Designs[tuple[Floats, ...]](self._connection)
        if not self.task.drawn_names:
            self._tune(np.arange(self.count), np.zeros((self.count, 0)))

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        self._tune(envs, situation.drawn)

    def decide(self, situation: Situation) -> Floats:
        return self._feedback(self.deviation(situation.state), situation.load)

    def deviation(self, state: Floats) -> Floats:
        """From the setpoint, the short way round each periodic joint."""
        deviation = state - self.setpoint
        return np.where(self._periodic, wrap(deviation), deviation)

    def _feedback(self, deviation: Floats, load: Floats) -> Floats:
        model, n = self.model, load.shape[1]
        shift = (self._relief @ load[..., None])[..., 0]
        # A step of Newton's method, for what the linear model leaves unbalanced there.
        q = self.setpoint[:, :n] + shift[:, :n]
        drift = model.derivative(np.hstack([q, 0 * q]), self.holding + shift[:, n:])[:, n:, None]
        shift += (self._relief @ (model.mass_matrix(q) @ drift + load[..., None]))[..., 0]
        deviation = np.hstack([deviation[:, :n] - shift[:, :n], deviation[:, n:]])
        return self.holding + shift[:, n:] - (self.gain @ deviation[..., None])[..., 0]

    def _tune(self, envs: Indices, drawn: Floats) -> None:
        designs = self._designs.of(envs, self.model, drawn, self._design)
        self.gain = self.gain.copy()  # a caller may have kept the old one
        self.setpoint[envs], self.holding[envs], self.gain[envs], self._relief[envs] = zip(*designs, strict=True)

    def _design(self, brief: Brief) -> tuple[Floats, ...]:
        point = self._operating_point(brief)
        curvature = cost_curvature(brief, point)
        gain = regulator_gain(brief.model, point, curvature)
        return point.state, point.effort, gain, relief(brief.model, point, curvature)

    def _operating_point(self, brief: Brief) -> OperatingPoint:
        point = operating_point(brief)
        if point is None:
            raise ValueError(
                f"{type(self).__name__} needs an equilibrium, and found none within the stops and the limits of "
                "the efforts and the task. Use ilqr or mppi."
            )
        return point


def regulator_gain(model: Model, point: OperatingPoint, curvature: Floats) -> Floats:
    """K (m, 2n), for a cost with this curvature in the state that a step ends in, and in its effort."""
    # From the smooth dynamics, as a joint that friction holds would not answer to any small effort.
    slopes = np.hstack(model.linearize(*point, continuous=True))
    size, m = len(point.state), len(point.effort)
    step = expm(np.pad(slopes, ((0, m), (0, 0))) * model.dt)
    a, b = step[:size, :size], step[:size, size:]
    cost = step.T @ curvature @ step
    cost = (cost + cost.T) / 2 + 1e-9 * cost.max() * np.eye(size + m)  # weights of zero would leave no solution
    q, r, cross = cost[:-m, :-m], cost[-m:, -m:], cost[:-m, -m:]
    refusal = ValueError(
        f"No linear feedback stabilises this system at q = {point.state[: size // 2].round(4).tolist()} with these "
        "parameters and weights: the motors cannot reach some motion that does not die away by itself."
    )
    if not _is_stabilisable(a, b * model.effort_limits):
        raise refusal
    try:
        value = solve_discrete_are(a, b, q, r, s=cross)
        gain = np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a + cross.T)
    except ValueError:  # which includes NumPy's LinAlgError
        raise refusal from None
    # Close to an unreachable mode, the solver returns a wrong answer and no error.
    if np.abs(np.linalg.eigvals(a - b @ gain)).max() >= 1:
        raise refusal
    return gain


def _is_stabilisable(a: Floats, b: Floats) -> bool:
    """The Hautus test."""
    lasting = [root for root in np.linalg.eigvals(a) if abs(root) > 1 - LEAST_REACH]
    pencils = (np.hstack([a - root * np.eye(len(a)), b]) for root in lasting)
    return all(np.linalg.svd(pencil, compute_uv=False)[-1] > LEAST_REACH for pencil in pencils)
