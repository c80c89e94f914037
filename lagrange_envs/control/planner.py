"""What the receding-horizon controllers share."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from lagrange_envs.control.base import Controller, Situation
from lagrange_envs.control.problem import Problem, extended
from lagrange_envs.control.wiring import each_env
from lagrange_envs.errors import check_integer, check_number
from lagrange_envs.physics.model import Floats, Model

LEAST_STEPS, MOST_STEPS = 4, 10_000


class Planner(Controller):
    """Minimises the task's cost over the next `horizon` seconds, taking the goal to keep its velocity.

    Random draws start again from `seed` at each reset, so an episode is the same alone and in a batch.
    """

    swings: ClassVar[float]
    """The default horizon of a system with a free joint, in periods of its slowest swing."""
    seconds: ClassVar[float]
    """The default horizon of any other."""
    plans: list[Floats]
    """For each env, the states ahead and their efforts as fractions of the limits: (steps, 2n + m)."""

    def __init__(self, env: Any, horizon: float | None = None, seed: int = 0, **common: Any) -> None:
        super().__init__(env, **common)
        self.seed = check_integer("seed", seed, 0, 2**63)
        if horizon is not None:
            check_number("horizon, in seconds,", horizon, self.dt, MOST_STEPS * self.dt)
        self.horizon = horizon

    def begin(self, situation: Situation) -> None:
        weights = self.env.options.cost_weights
        problems = [Problem(self.task, model, weights, self.steps(model)) for model in each_env(self.model)]
        self.problems = problems * (self.count // len(problems))
        self._times = self.dt * np.arange(1, 1 + max(problem.steps for problem in problems))[:, None]

    def steps(self, model: Model) -> int:
        """The length of a plan."""
        if self.horizon is not None:
            return round(self.horizon / self.dt)
        period = slowest_swing(model)
        return min(max(round((self.swings * period or self.seconds) / self.dt), LEAST_STEPS), MOST_STEPS)

    def posed(self, situation: Situation) -> Iterator[tuple[int, Problem]]:
        """Each env's number and problem. Envs with the same parameters share one, so use each before the next."""
        for index, (problem, state, goal, velocity) in enumerate(zip(self.problems, *situation, strict=True)):
            problem.pose(state, goal + self._times[: problem.steps] * velocity, velocity)
            yield index, problem

    def next_efforts(self) -> Floats:
        """Takes the first step off each plan, and gives its efforts (envs, m)."""
        fractions = np.array([plan[0, self.problems[0].size :] for plan in self.plans])
        self.plans = [extended(plan, len(plan) + 1)[1:] for plan in self.plans]
        return fractions * self.model.effort_limits


def slowest_swing(model: Model) -> float:
    """The period in seconds of the slowest swing or fall about q = 0; zero if there is none or no joint is free."""
    n, m = model.actuation_matrix.shape
    if n == m:
        return 0.0
    a, _ = model.linearize(np.zeros(2 * n), np.zeros(m), continuous=True)
    frequencies = np.sqrt(np.abs(np.linalg.eigvals(a[n:, :n])))
    return float(2 * np.pi / frequencies[frequencies > 0.1].min(initial=np.inf))


def smooth_noise(random: np.random.Generator, samples: int, steps: int, size: int, corners: int) -> Floats:
    """(samples, steps, size): straight lines between evenly spaced standard normal draws."""
    basis = np.maximum(1 - np.abs(np.linspace(0, corners - 1, steps)[:, None] - np.arange(corners)), 0)
    return basis @ random.standard_normal((samples, corners, size))
