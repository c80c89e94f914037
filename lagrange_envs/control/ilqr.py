"""Model-predictive control by iterative LQR."""

from typing import Any

import numpy as np

from lagrange_envs.control.designs import Indices
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.planner import Planner, smooth_noise
from lagrange_envs.control.problem import Plan, Problem, extended
from lagrange_envs.errors import check_integer
from lagrange_envs.runtime.model import Floats

TOLERANCE = 1e-3
FRESH_ITERATIONS, CANDIDATES, CORNERS = 6, 16, 4
CHALLENGE_INTERVAL = 5
"""In decisions."""


class ILQR(Planner):
    """Improves the last plan by up to `iterations` Gauss–Newton steps at each decision.

    iLQR finds a local minimum. So an episode begins with the best of `starts` plans, and while the plan is
    anywhere outside the task's tolerance, fresh random ones challenge it.
    """

    swings, seconds = 2.0, 0.64

    def __init__(self, env: Any, iterations: int = 4, starts: int | None = None, **common: Any) -> None:
        super().__init__(env, **common)
        self.iterations = check_integer("iterations", iterations, 1, 10_000)
        n, m = self.model.sizes
        usual = 4 if m >= n else 10
        self.starts = check_integer("starts", usual if starts is None else starts, 1, 10_000)
        self._decisions = np.zeros(self.count, int)

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        super().begin_envs(situation, envs)
        self._decisions[envs] = 0
        for index, problem in self.posed(situation, envs):
            found = [problem.optimise(problem.at_rest(problem.steps), FRESH_ITERATIONS, TOLERANCE)]
            found += [self._fresh(index, problem) for _ in range(self.starts - 1)]
            self.plans[index] = min(found, key=lambda plan: plan.cost).knots

    def decide(self, situation: Situation) -> Floats:
        self._decisions += 1
        for index, problem in self.posed(situation, range(self.count)):
            plan = problem.optimise(self.plans[index], self.iterations, TOLERANCE)
            if plan.error > self.task.tolerance and self._decisions[index] % CHALLENGE_INTERVAL == 0:
                plan = min(plan, self._fresh(index, problem), key=lambda plan: plan.cost)
            self.plans[index] = plan.knots
        return self.next_efforts()

    def _fresh(self, index: int, problem: Problem) -> Plan:
        """From the best of a few random efforts."""
        # An unstable system makes a long plan chaotic, so its first half is solved first.
        steps = (problem.steps + 1) // 2 if problem.underactuated else problem.steps
        efforts = smooth_noise(self._randoms[index], CANDIDATES, steps, problem.driven, CORNERS)
        tried, costs, _ = problem.trials(problem.at_rest(steps), efforts)
        knots = tried[costs.argmin()]
        if problem.underactuated:
            knots = extended(problem.optimise(knots, 3 * FRESH_ITERATIONS, TOLERANCE).knots, problem.steps)
        return problem.optimise(knots, FRESH_ITERATIONS, TOLERANCE)
