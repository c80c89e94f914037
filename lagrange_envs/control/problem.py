"""One env's optimal control problem, and the checked way into the planners' kernels."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.control import kernels
from lagrange_envs.control.riccati import backward_pass
from lagrange_envs.errors import as_floats
from lagrange_envs.physics.model import Floats, Model
from lagrange_envs.tasks import Task

STEP_SIZES = np.array([0.0, 1.0, 0.6, 0.35, 0.2, 0.1, 0.03, 0.01])
LEAST_DAMPING, MOST_DAMPING = 1e-8, 1e2


class Problem:
    """The task's cost over `steps` steps from `start`, with its weights scaled to sum to 1.

    Efforts are fractions of their limits. A plan is an array of knots (steps, 2n + m), as in `kernels`.
    """

    def __init__(self, task: Task, model: Model, weights: Mapping[str, float], steps: int) -> None:
        if model.values.ndim > 1 or model.equations is not task.equations:
            raise ValueError("A Problem needs a model of the task's system, with one set of parameters.")
        n, m = model.actuation_matrix.shape
        self.model, self.steps, self.size, self.driven = model, steps, 2 * n, m
        shares = np.array([weights[name] for name in task.cost_weights], float)
        self.scales = np.sqrt(shares / (shares.sum() or 1.0))
        self._start, self._targets = np.zeros(2 * n), np.zeros((steps, kernels.TARGET))
        self._arrays = (model.table.memory, self.scales, self._targets)
        self._identity = task.equations, type(task)

        p = model.equations.Params(*model.values)
        with np.errstate(all="ignore"):
            now = kernels.moment_of(task, p, list(self._start), list(np.zeros(m)), list(self._targets[0]))
            outputs = 2 * n + len(kernels.planned_residuals(task, now, list(self.scales)))
        self._expansions = np.empty((steps, 2 * n + m + 1, outputs))
        self._gains = np.empty((steps, m, 2 * n + 1))
        self._trials = np.empty((len(STEP_SIZES), steps, 2 * n + m))

    def pose(self, start: ArrayLike, targets: ArrayLike) -> None:
        """Set the first state (2n,), and the goal and its velocity (steps, 4) at the end of each step."""
        self._start[:], self._targets[:] = start, targets

    def sample(self, efforts: ArrayLike) -> Floats:
        """The cost (samples,) of each sequence of efforts (samples, steps, m) within [−1, 1]."""
        efforts = as_floats("efforts", efforts)
        if efforts.shape[1:] != (self.steps, self.driven):
            raise ValueError(f"efforts must have shape (…, {self.steps}, {self.driven}), not {efforts.shape}.")
        results = np.empty((len(efforts), 2))
        arrays = (*self._arrays, self._start, efforts, results)
        kernels.sampling_kernel(*self._identity)(arrays, 0, len(efforts), self.steps)
        return results[:, 0]

    def optimise(self, guess: ArrayLike, iterations: int, tolerance: float) -> tuple[Floats, float, float]:
        """iLQR from any knots, until an iteration saves under `tolerance` of the cost.

        Gives a plan that the model follows from `start`, its cost, and the task's error at its end.
        """
        knots = np.array(guess, float, order="C")
        if knots.shape != self._trials.shape[1:] or iterations < 1:
            raise ValueError(f"optimise needs knots of shape {self._trials.shape[1:]} and an iteration or more.")
        expand, search = kernels.expansion_kernel(*self._identity), kernels.line_search_kernel(*self._identity)
        sweep = backward_pass(self.size, self.driven, self._expansions.shape[-1])
        results, damping, best = np.empty((len(STEP_SIZES), 2)), LEAST_DAMPING, -1
        searched = (*self._arrays, self._start, knots, self._gains, STEP_SIZES, self._trials, results)
        for iteration in range(iterations):
            if best or iteration == 1:  # otherwise the last search left the knots as they were
                expand((*self._arrays, knots, self._expansions), 0, self.steps, knots.shape[1])
            sweep(self._expansions, knots, damping, self._gains)
            search(searched, 0, len(STEP_SIZES), self.steps)
            costs = results[:, 0].tolist()
            best = costs.index(min(costs))
            knots[:] = self._trials[best]
            is_flat = min(costs[1:]) < costs[0] * (1 + tolerance) and costs[best] > costs[0] * (1 - tolerance)
            if (is_flat and costs[1] < costs[0] * (1 + 10 * tolerance)) or damping > MOST_DAMPING:
                break
            damping = max(damping * 10, 1e-5) if STEP_SIZES[best] < 0.2 else max(damping / 10, LEAST_DAMPING)
        return knots, costs[best], results[best, 1]
