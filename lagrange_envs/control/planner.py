"""What the receding-horizon controllers share."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from lagrange_envs.control.base import Controller
from lagrange_envs.control.designs import Brief, Designs, Indices
from lagrange_envs.control.models import middle_pose
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.operating_point import OperatingPoint, operating_point
from lagrange_envs.control.problem import Problem, extended
from lagrange_envs.errors import check_integer, check_number
from lagrange_envs.runtime.model import Floats, Model

LEAST_STEPS, MOST_STEPS = 4, 10_000


class Planner(Controller):
    """Minimises the task's cost over the next `horizon` seconds.

    It takes a moving goal to keep its velocity, or with `preview`, asks the env where the goal will go.
    An env's random draws start again from `seed` with each episode, which is therefore the same alone and in a batch.
    """

    swings: ClassVar[float]
    """The default horizon of a system with a free joint, in periods of its slowest swing."""
    seconds: ClassVar[float]
    """The default horizon of any other."""
    stretch: ClassVar[int] = 1
    """How many times as far it may look on such a system."""

    def __init__(
        self, env: Any, horizon: float | None = None, seed: int = 0, preview: bool = False, **common: Any
    ) -> None:
        super().__init__(env, **common)
        self.seed = check_integer("seed", seed, 0, 2**63)
        if horizon is not None:
            check_number("horizon, in seconds,", horizon, self.dt, MOST_STEPS * self.dt)
        if not isinstance(preview, bool):
            raise ValueError(f"preview must be True or False, not {preview!r}.")
        self.horizon, self.preview = horizon, preview and self.task.goal_moves
        # Each env's entries are set when its episode begins.
        self.problems: list[Any] = [None] * self.count
        self.plans: list[Any] = [None] * self.count
        """For each env, the states ahead and their efforts as fractions of the limits: (steps, 2n + m)."""
        self._randoms: list[Any] = [None] * self.count
        self._designs = Designs[Problem](self._connection)

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        problems = self._designs.of(envs, self.model, situation.drawn, self._problem)
        for env, problem in zip(envs, problems, strict=True):
            self.problems[env], self._randoms[env] = problem, np.random.default_rng(self.seed)

    def posed(self, situation: Situation, envs: Iterable[int]) -> Iterator[tuple[int, Problem]]:
        """Each env's number and problem. Envs with the same parameters share one, so use each before the next."""
        paths = self._paths() if self.preview else None
        for env in envs:
            problem = self.problems[env]
            problem.pose(situation.state[env], situation.load[env])
            if paths is not None:
                path = paths[env, : problem.steps + 2]
                problem.aim(path[1:-1], (path[2:] - path[:-2]) / (2 * self.dt))
            elif self.task.route_size:
                times, velocity = self.dt * np.arange(1, problem.steps + 1)[:, None], situation.goal_velocity[env]
                problem.aim(situation.goal[env] + times * velocity, velocity)
            yield env, problem

    def _paths(self) -> Floats:
        """(envs, steps + 2, 2): the goal when the next action takes effect, and after each step from then."""
        steps = np.arange(max(problem.steps for problem in self.problems if problem) + 2)
        delay = sum(self.env.options.delays) // 2
        return self.env.goal_ahead((delay + steps) * self.dt).reshape(self.count, -1, 2)

    def next_efforts(self) -> Floats:
        """Takes the first step off each plan, and gives its efforts (envs, m)."""
        fractions = np.array([plan[0, self.problems[0].size :] for plan in self.plans])
        self.plans = [extended(plan, len(plan) + 1)[1:] for plan in self.plans]
        return fractions * self.model.effort_limits

    def _problem(self, brief: Brief) -> Problem:
        n, m = brief.model.sizes
        if m >= n:
            return Problem(brief, self._steps(self.seconds) * self.stretch)
        middle = OperatingPoint(np.concatenate([middle_pose(brief.model), np.zeros(n)]), np.zeros(m))
        point = operating_point(brief)
        return Problem(
            brief, self._steps(self.swings * slowest_swing(brief.model, point or middle) or self.seconds), point
        )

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
