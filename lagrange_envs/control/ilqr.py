"""Model-predictive control by iterative LQR."""

from typing import Any

import numpy as np

from lagrange_envs.control.base import Situation
from lagrange_envs.control.planner import Planner, smooth_noise
from lagrange_envs.control.problem import Problem
from lagrange_envs.errors import check_integer
from lagrange_envs.physics.model import Floats

TOLERANCE = 1e-3
FRESH_ITERATIONS, CANDIDATES = 10, 8


class ILQR(Planner):
    """Improves the last plan by up to `iterations` Gauss–Newton steps at each decision.

    iLQR finds a local minimum. So an episode begins with the best of `starts` plans, and while the plan ends
    outside the task's tolerance, fresh random ones challenge it.
    """

    swings, seconds = 2.0, 0.64

    def __init__(self, env: Any, iterations: int = 4, starts: int = 4, **common: Any) -> None:
        super().__init__(env, **common)
        self.iterations = check_integer("iterations", iterations, 1, 10_000)
        self.starts = check_integer("starts", starts, 1, 10_000)

    def begin(self, situation: Situation) -> None:
        super().begin(situation)
        self._randoms = [np.random.default_rng(self.seed) for _ in range(self.count)]
        self._decisions = 0
        self.plans: list[Floats] = []
        """For each env, the states ahead and their efforts as fractions of the limits: (steps, 2n + m)."""
        for index, problem in self.posed(situation):
            state = situation.state[index]
            still = np.tile(np.concatenate([state, np.zeros(problem.driven)]), (problem.steps, 1))
            found = [problem.optimise(still, FRESH_ITERATIONS, TOLERANCE)]
            found += [self._fresh(index, problem, state) for _ in range(self.starts - 1)]
            self.plans.append(min(found, key=lambda result: result[1])[0])

    def decide(self, situation: Situation) -> Floats:
        fractions = []
        for index, problem in self.posed(situation):
            plan, cost, error = problem.optimise(self.plans[index], self.iterations, TOLERANCE)
            if error > self.task.tolerance and self._decisions % 5 == 4:
                rival, rival_cost, _ = self._fresh(index, problem, situation.state[index])
                plan = rival if rival_cost < cost else plan
            fractions.append(plan[0, problem.size :])
            self.plans[index] = np.concatenate([plan[1:], plan[-1:]])
        self._decisions += 1
        return np.array(fractions) * self.model.effort_limits

    def _fresh(self, index: int, problem: Problem, state: Floats) -> tuple[Floats, float, float]:
        efforts = smooth_noise(self._randoms[index], CANDIDATES, problem.steps, problem.driven, 4).clip(-1, 1)
        best = efforts[problem.sample(efforts).argmin()]
        states = problem.model.rollout(state, best * problem.model.effort_limits)
        return problem.optimise(np.hstack([states[:-1], best]), FRESH_ITERATIONS, TOLERANCE)
