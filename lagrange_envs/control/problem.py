"""One env's optimal control problem, and the checked way into the planners' kernels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.control import kernels
from lagrange_envs.control.riccati import backward_pass
from lagrange_envs.errors import as_floats
from lagrange_envs.runtime.model import Floats, Model
from lagrange_envs.tasks import Task

STEP_SIZES = np.array([0.0, 1.0, 0.6, 0.35, 0.2, 0.1, 0.03, 0.01])
LEAST_DAMPING, MOST_DAMPING = 1e-8, 1e2


class Plan(NamedTuple):
    knots: Floats
    """(T, 2n + m): each step's first state, then its efforts as fractions of their limits."""
    cost: float
    error: float
    """The largest of the task's errors after each step."""


class Problem:
    """The task's cost over up to `steps` steps from a start, with its weights scaled to sum to 1.

    `holding` (m,), in SI units, is the effort that first guesses start from.
    """

    def __init__(
        self, task: Task, model: Model, weights: Mapping[str, float], steps: int, holding: Floats | float = 0.0
    ) -> None:
        if model.values.ndim > 1 or model.equations is not task.equations:
            raise ValueError("A Problem needs a model of the task's system, with one set of parameters.")
        n, m = model.sizes
        self.steps, self.size, self.driven = steps, 2 * n, m
        self.underactuated = m < n
        self._holding = holding / model.effort_limits
        shares = np.array([weights[name] for name in task.cost_weights], float)
        self.scales = np.sqrt(shares / (shares.sum() or 1.0))
        self._start, self._targets = np.zeros(2 * n), np.zeros((steps, kernels.TARGET))
        self._model, self._task, self._outputs = model, task, kernels.output_count(task)

    def pose(self, start: ArrayLike, goals: ArrayLike, goal_velocities: ArrayLike) -> None:
        """Set the first state (2n,), and the goal (steps, 2) and its velocity at the end of each step."""
        self._start[:], self._targets[:, :2], self._targets[:, 2:] = start, goals, goal_velocities

    def at_rest(self, steps: int) -> Floats:
        """Knots that stay at the start with the holding effort: a guess, which the model need not follow."""
        return np.tile(np.concatenate([self._start, self._holding]), (steps, 1))

    def trials(self, knots: Floats, changes: Floats, gains: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Plays `knots` from the start with each of `changes` (trials, T, m) added to their efforts.

        `gains` (T, m, 2n) feed back the deviation from the knots' states. Gives the fields of a `Plan` for each.
        """
        knots, changes = self._checked(knots), as_floats("changes", changes)
        shape = (len(knots), self.driven, self.size)
        gains = np.zeros(shape) if gains is None else as_floats("gains", gains)
        if changes.shape[1:] != shape[:2] or gains.shape != shape:
            raise ValueError(f"These knots need changes of shape (trials, *{shape[:2]}) and gains of shape {shape}.")
        tried, results = np.empty((len(changes), *knots.shape)), np.empty((len(changes), 2))
        call, arrays = self._model.bound(kernels.trial_kernel(self._task, self._model.unused)), self._given(knots)
        arrays |= {"start": self._start, "gains": gains.reshape(len(knots), -1), "changes": changes}
        call(len(changes), len(knots), tried=tried, results=results, **arrays)
        return tried, results[:, 0], results[:, 1]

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

    def optimise(self, knots: Floats, iterations: int, tolerance: float) -> Plan:
        """iLQR from any knots. It stops early once a full step changes the cost by under `tolerance` of it."""
        damping = LEAST_DAMPING
        for _ in range(max(iterations, 1)):
            changes, gains = self.newton_step(knots, damping)
            tried, costs, errors = self.trials(knots, STEP_SIZES[:, None, None] * changes, gains)
            best = costs.argmin()
            knots = tried[best]
            if max(costs[0], costs[1]) - costs[best] <= tolerance * costs[0] + 1e-12 or damping > MOST_DAMPING:
                break
            damping = max(damping * 10, 1e-5) if STEP_SIZES[best] < 0.2 else max(damping / 10, LEAST_DAMPING)
        return Plan(knots, costs[best], errors[best])

    def _given(self, knots: Floats) -> dict[str, Floats]:
        return {"scales": self.scales, "targets": self._targets[: len(knots)], "knots": knots}

    def _checked(self, knots: Floats) -> Floats:
        knots = np.require(knots, float, ["C", "A", "W", "E"])
        if knots.shape[1:] != (self.size + self.driven,) or not 0 < len(knots) <= self.steps:
            raise ValueError(
                f"knots must have shape (1 to {self.steps}, {self.size + self.driven}), not {knots.shape}."
            )
        return knots


def extended(knots: Floats, steps: int) -> Floats:
    """Repeats the last knot until there are `steps`."""
    return knots.take(np.arange(steps), axis=0, mode="clip")
