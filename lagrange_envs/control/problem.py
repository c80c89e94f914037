"""One env's optimal control problem, and the checked way into the planners' kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.control import kernels
from lagrange_envs.control.designs import Brief
from lagrange_envs.control.operating_point import STEP, OperatingPoint, cost_curvature, moment_at
from lagrange_envs.control.relief import relief
from lagrange_envs.control.riccati import backward_pass
from lagrange_envs.errors import as_floats
from lagrange_envs.runtime.model import Floats, stacked

STEP_SIZES = np.array([0.0, 1.0, 0.6, 0.35, 0.2, 0.1, 0.03, 0.01])
LEAST_DAMPING, MOST_DAMPING = 1e-8, 1e2


class Plan(NamedTuple):
    knots: Floats
    """(T, 2n + m): each step's first state, then its efforts as fractions of their limits."""
    cost: float
    error: float
    """The largest of the task's errors after each step."""
    last_error: float


class Problem:
    """The task's cost over up to `steps` steps from a start, with its weights scaled to sum to 1.

    First guesses start from the effort that holds the operating `point`. A load moves that point, and the residuals
    count from there: or a pole that must lean into a wind would tempt each plan to run with the wind at its end.
    """

    def __init__(self, brief: Brief, steps: int, point: OperatingPoint | None = None) -> None:
        task, model, weights, drawn = brief
        if model.values.ndim > 1 or model.equations is not task.equations:
            raise ValueError("A Problem needs a model of the task's system, with one set of parameters.")
        n, m = model.sizes
        self.steps, self.size, self.driven = steps, 2 * n, m
        self.underactuated = m < n
        self._holding = np.zeros(m) if point is None else point.effort / model.effort_limits
        shares = np.array([weights[name] for name in task.cost_weights], float)
        self.scales, residuals = np.sqrt(shares / (shares.sum() or 1.0)), kernels.output_count(task) - 2 * n
        self._context = np.concatenate([self.scales, np.zeros(n), drawn, np.zeros(residuals)])
        self._load, self._excused = slice(len(shares), len(shares) + n), slice(-residuals, None)
        self._give = None if point is None else _residuals_per_load(brief, point, self.scales)
        self._start, self._targets = np.zeros(2 * n), np.zeros((steps, kernels.TARGET))
        self._model, self._task, self._outputs = model, task, kernels.output_count(task)

    def pose(self, start: ArrayLike, load: ArrayLike = 0.0) -> None:
        """Set the first state (2n,) and the load (n,)."""
        self._start[:], self._context[self._load] = start, load
        if self._give is not None:
            self._context[self._excused] = self._context[self._load] @ self._give

    def aim(self, goals: ArrayLike, velocities: ArrayLike) -> None:
        """Set the goal (T, 2) and its velocity at the end of each step."""
        self._targets[:, :2], self._targets[:, 2:] = goals, velocities

    def at_rest(self, steps: int) -> Floats:
        """Knots that stay at the start with the holding effort: a guess, which the model need not follow."""
        return np.tile(np.concatenate([self._start, self._holding]), (steps, 1))

    def trials(self, knots: Floats, changes: Floats, gains: Floats | None = None) -> tuple[Floats, Floats]:
        """Plays `knots` from the start with each of `changes` (trials, T, m) added to their efforts.

        `gains` (T, m, 2n) feed back the deviation from the knots' states. Gives each trial's knots, and the
        other fields of its `Plan`: (trials, 3).
        """
        knots, changes = self._checked(knots), as_floats("changes", changes)
        shape = (len(knots), self.driven, self.size)
        gains = np.zeros(shape) if gains is None else as_floats("gains", gains)
        if changes.shape[1:] != shape[:2] or gains.shape != shape:
            raise ValueError(f"These knots need changes of shape (trials, *{shape[:2]}) and gains of shape {shape}.")
        tried, results = np.empty((len(changes), *knots.shape)), np.empty((len(changes), 3))
        call, arrays = self._model.bound(kernels.trial_kernel(self._task, self._model.unused)), self._given(knots)
        arrays |= {"start": self._start, "gains": gains.reshape(len(knots), -1), "changes": changes}
        call(len(changes), len(knots), tried=tried, results=results, **arrays)
        return tried, results

    def newton_step(self, knots: Floats, damping: float) -> tuple[Floats, Floats]:
        """The changes (T, m) and gains (T, m, 2n) that minimise the cost's Gauss–Newton model about `knots`."""
        knots = self._checked(knots)
        steps, width = knots.shape
        values, slopes = np.empty((steps, self._outputs)), np.empty((steps, width, self._outputs))
        call = self._model.bound(kernels.expansion_kernel(self._task, self._model.unused))
        call(steps, width, values=values, slopes=slopes, **self._given(knots))
        changes, gains = np.empty((steps, self.driven)), np.empty((steps, self.driven, self.size))
        backward_pass(self.size, self.driven, self._outputs)(values, slopes, knots, damping, gains, changes)
        return changes, gains

    def optimise(self, knots: Floats, iterations: int, tolerance: float, least_damping: float = LEAST_DAMPING) -> Plan:
        """iLQR from any knots. It stops early once a full step changes the cost by under `tolerance` of it."""
        damping = least_damping
        for _ in range(max(iterations, 1)):
            changes, gains = self.newton_step(knots, damping)
            tried, results = self.trials(knots, STEP_SIZES[:, None, None] * changes, gains)
            costs = results[:, 0]
            best = costs.argmin()
            if costs[best] >= kernels.DIVERGED:
                return Plan(self.at_rest(len(knots)), *results[best].tolist())
            knots = tried[best]
            if max(costs[0], costs[1]) - costs[best] <= tolerance * costs[0] + 1e-12 or damping > MOST_DAMPING:
                break
            damping = max(damping * 10, 1e-5) if STEP_SIZES[best] < 0.2 else max(damping / 10, least_damping)
        return Plan(knots, *results[best].tolist())

    def _given(self, knots: Floats) -> dict[str, Floats]:
        return {"context": self._context, "targets": self._targets[: len(knots)], "knots": knots}

    def _checked(self, knots: Floats) -> Floats:
        knots = np.require(knots, float, ["C", "A", "W", "E"])
        if knots.shape[1:] != (self.size + self.driven,) or not 0 < len(knots) <= self.steps:
            raise ValueError(
                f"knots must have shape (1 to {self.steps}, {self.size + self.driven}), not {knots.shape}."
            )
        return knots


def _residuals_per_load(brief: Brief, point: OperatingPoint, scales: Floats) -> Floats:
    """(n, residuals), by central differences about the point."""
    n = brief.model.sizes[0]
    ways = relief(brief.model, point, cost_curvature(brief, point)).T
    sizes = STEP / (
        np.abs(ways[:, :n]).sum(axis=1) + np.abs(ways[:, n:] / brief.model.effort_limits).sum(axis=1) + 1e-30
    )
    shifts = np.multiply.outer([1, -1], sizes[:, None] * ways)
    q = point.state[:n] + shifts[..., :n]
    now = moment_at(brief, q, np.zeros_like(q), point.effort + shifts[..., n:])
    ahead, behind = stacked(kernels.planned_residuals(brief.task, now, list(scales)), (2, n))
    return (ahead - behind) / (2 * sizes[:, None])


def extended(knots: Floats, steps: int) -> Floats:
    """Repeats the last knot until there are `steps`."""
    return knots.take(np.arange(steps), axis=0, mode="clip")
