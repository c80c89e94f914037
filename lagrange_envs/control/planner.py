"""What the receding-horizon controllers share."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from lagrange_envs.control.base import Controller
from lagrange_envs.control.designs import Designs, Indices
from lagrange_envs.control.models import middle_pose
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.operating_point import OperatingPoint, operating_point
from lagrange_envs.control.problem import Problem, extended
from lagrange_envs.errors import check_integer, check_number
from lagrange_envs.runtime.model import Floats, Model

LEAST_STEPS, MOST_STEPS = 4, 10_000


class Planner(Controller):
    """Minimises the task's cost over the next `horizon` seconds, taking the goal to keep its velocity.

    An env's random draws start again from `seed` with each episode, which is therefore the same alone and in a batch.
    """

    swings: ClassVar[float]
    """The default horizon of a system with a free joint, in periods of its slowest swing."""
    seconds: ClassVar[float]
    """The default horizon of any other."""

    def __init__(self, env: Any, horizon: float | None = None, seed: int = 0, **common: Any) -> None:
        super().__init__(env, **common)
        self.seed = check_integer("seed", seed, 0, 2**63)
        if horizon is not None:
            check_number("horizon, in seconds,", horizon, self.dt, MOST_STEPS * self.dt)
        self.horizon = horizon
        # Each env's entries are set when its episode begins.
        self.problems: list[Any] = [None] * self.count
        self.plans: list[Any] = [None] * self.count
        """For each env, the states ahead and their efforts as fractions of the limits: (steps, 2n + m)."""
        self._randoms: list[Any] = [None] * self.count
        self._designs = Designs[Problem](self.count)

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        problems = self._designs.of(envs, self.model, self.env.options.cost_weights, self._problem)
        for env, problem in zip(envs, problems, strict=True):
            self.problems[env], self._randoms[env] = problem, np.random.default_rng(self.seed)

    def posed(self, situation: Situation, envs: Iterable[int]) -> Iterator[tuple[int, Problem]]:
        """Each env's number and problem. Envs with the same parameters share one, so use each before the next."""
        for env in envs:
            problem, velocity = self.problems[env], situation.goal_velocity[env]
            times = self.dt * np.arange(1, problem.steps + 1)[:, None]
            problem.pose(situation.state[env], situation.goal[env] + times * velocity, velocity)
            yield env, problem

    def next_efforts(self) -> Floats:
        """Takes the first step off each plan, and gives its efforts (envs, m)."""
        fractions = np.array([plan[0, self.problems[0].size :] for plan in self.plans])
        self.plans = [extended(plan, len(plan) + 1)[1:] for plan in self.plans]
        return fractions * self.model.effort_limits

    def _problem(self, model: Model, weights: Mapping[str, float]) -> Problem:
        n, m = model.sizes
        if m >= n:
            return Problem(self.task, model, weights, self._steps(self.seconds))
        middle = OperatingPoint(np.concatenate([middle_pose(model), np.zeros(n)]), np.zeros(m))
        point = operating_point(self.task, model, weights) or middle
        steps = self._steps(self.swings * slowest_swing(model, point) or self.seconds)
        return Problem(self.task, model, weights, steps, point.effort)

    def _steps(self, default_horizon: float) -> int:
        if self.horizon is not None:
            return round(self.horizon / self.dt)
        return min(max(round(default_horizon / self.dt), LEAST_STEPS), MOST_STEPS)


def slowest_swing(model: Model, point: OperatingPoint) -> float:
    """The period in seconds of the slowest swing or fall about the point; zero if there is none."""
    a, _ = model.linearize(*point, continuous=True)
    n = len(a) // 2
    frequencies = np.sqrt(np.abs(np.linalg.eigvals(a[n:, :n])))
    return float(2 * np.pi / frequencies[frequencies > 0.1].min(initial=np.inf))


def smooth_noise(random: np.random.Generator, samples: int, steps: int, size: int, corners: int) -> Floats:
    """(samples, steps, size): straight lines between evenly spaced standard normal draws."""
    basis = np.maximum(1 - np.abs(np.linspace(0, corners - 1, steps)[:, None] - np.arange(corners)), 0)
    return basis @ random.standard_normal((samples, corners, size))
