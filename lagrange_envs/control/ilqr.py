"""Model-predictive control by iterative LQR."""

from typing import Any

import numpy as np

from lagrange_envs.control.designs import Indices
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.planner import Planner, smooth_noise
from lagrange_envs.control.problem import LEAST_DAMPING, Plan, Problem, extended
from lagrange_envs.errors import check_integer
from lagrange_envs.runtime.model import Floats

TOLERANCE = 1e-3
FRESH_ITERATIONS, CANDIDATES, CORNERS = 6, 16, 4
CHALLENGE_INTERVAL = 5
"""In decisions."""
AGREEMENT, CONFIRMATIONS = 0.01, 2
"""A plan that arrives is left in peace once this many others have come within this share of its cost."""
CAUTION = 0.02
"""The weight on changing the plan, where the delay or the model is unsure. Full gain would ring there."""
STUCK = 0.8
"""A plan gets nowhere if it ends with this share of its largest error."""


class ILQR(Planner):
    """Improves the last plan by up to `iterations` Gauss–Newton steps at each decision.

    iLQR finds a local minimum. So an episode begins with the best of `starts` plans, and while the plan is
    outside the task's tolerance, fresh random ones challenge it. A plan that gets nowhere is made longer.
    """

    swings, seconds, stretch = 2.0, 0.64, 4

    def __init__(self, env: Any, iterations: int = 4, starts: int | None = None, **common: Any) -> None:
        super().__init__(env, **common)
        self.iterations = check_integer("iterations", iterations, 1, 10_000)
        n, m = self.model.sizes
        usual = 4 if m >= n else 10
        self.starts = check_integer("starts", usual if starts is None else starts, 1, 10_000)
        self._dampings = np.zeros(self.count)
        self._decisions, self._confirmations = np.zeros((2, self.count), int)

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        super().begin_envs(situation, envs)
        self._decisions[envs], self._dampings[envs] = 0, CAUTION if self._may_mispredict() else LEAST_DAMPING
        for index, problem in self.posed(situation, envs):
            steps = self._usual_steps(problem)
            found = [problem.optimise(problem.at_rest(steps), FRESH_ITERATIONS, TOLERANCE)]
            found += [self._fresh(index, problem, steps) for _ in range(self.starts - 1)]
            best = min(found, key=lambda plan: plan.cost)
            self.plans[index], self._confirmations[index] = best.knots, sum(_agree(best, plan) for plan in found) - 1

    def decide(self, situation: Situation) -> Floats:
        self._decisions += 1
        for index, problem in self.posed(situation, range(self.count)):
            plan = problem.optimise(self.plans[index], self.iterations, TOLERANCE, self._dampings[index])
            if self._decisions[index] % CHALLENGE_INTERVAL == 0:
                plan = self._challenged(index, problem, plan)
            self.plans[index] = plan.knots
        return self.next_efforts()

    def _may_mispredict(self) -> bool:
        """Whether the state at the delay's end is unsure."""
        (shortest, longest), choice = self.env.options.delays, self._connection.choice
        is_exact = choice == "true" or (choice == "nominal" and not self.env.options.randomize)
        return shortest < longest or (longest > 0 and not is_exact)

    def _usual_steps(self, problem: Problem) -> int:
        return problem.steps if problem.underactuated else problem.steps // self.stretch

    def _challenged(self, index: int, problem: Problem, plan: Plan) -> Plan:
        steps, usual, tolerance = len(plan.knots), self._usual_steps(problem), self.task.tolerance
        if plan.error <= tolerance:
            self._confirmations[index] = 0
            return plan._replace(knots=plan.knots[:usual])
        if plan.last_error <= tolerance and self._confirmations[index] >= CONFIRMATIONS:
            return plan
        is_stuck = plan.last_error > max(tolerance, STUCK * plan.error)
        if is_stuck and steps < problem.steps and not self.task.goal_moves:
            steps += usual
            plan = problem.optimise(extended(plan.knots, steps), FRESH_ITERATIONS, TOLERANCE)
        fresh = self._fresh(index, problem, steps)
        if _agree(plan, fresh):
            self._confirmations[index] += 1
        elif fresh.cost < plan.cost:
            self._confirmations[index] = 0
        if steps > usual:  # to stay just short of the goal may cost less than any way round
            return min(plan, fresh, key=lambda plan: (plan.last_error > tolerance, plan.cost))
        return min(plan, fresh, key=lambda plan: plan.cost)

    def _fresh(self, index: int, problem: Problem, steps: int) -> Plan:
        """From the best of a few random efforts."""
        # An unstable system makes a long plan chaotic, so its first half is solved first.
        first = (steps + 1) // 2 if problem.underactuated else steps
        efforts = smooth_noise(self._randoms[index], CANDIDATES, first, problem.driven, CORNERS)
        tried, results = problem.trials(problem.at_rest(first), efforts)
        knots = tried[results[:, 0].argmin()]
        if problem.underactuated:
            knots = extended(problem.optimise(knots, 3 * FRESH_ITERATIONS, TOLERANCE).knots, steps)
        return problem.optimise(knots, FRESH_ITERATIONS, TOLERANCE)


def _agree(first: Plan, second: Plan) -> bool:
    return abs(first.cost - second.cost) <= AGREEMENT * first.cost
