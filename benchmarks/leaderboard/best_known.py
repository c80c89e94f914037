"""The least cost known for an episode, from optimising all of it offline."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from lagrange_envs import evaluate
from lagrange_envs.control.problem import Problem, extended
from lagrange_envs.evaluation import Report
from lagrange_envs.runtime.model import Floats

ITERATIONS, TOLERANCE = 40, 1e-5


def best_known_cost(reports: Sequence[Report], episode: int) -> float:
    """iLQR improves each report's trajectory, knowing where the goal will go and when the episode ends.

    The best result is replayed in the env, so the figure is one that real actions reach.
    """
    id, options, seed = reports[0].id, reports[0].options, reports[0].episodes[episode]["seed"]
    env: Any = gymnasium.make(id, **options).unwrapped
    env.reset(seed=seed)
    steps = int(env.options.steps_in(env.options.duration))
    times = env.dt * np.arange(1, steps + 1)
    goals = np.zeros((steps, 2)) if env.goal is None else env.goal_at(times)
    problem = Problem(env.task.definition, env.model, env.task.cost_weights, steps)
    problem.pose(env.state, goals, np.gradient(goals, times, axis=0))

    played = (report.trajectories[episode] for report in reports if report.trajectories)
    guesses = (np.hstack([each.states[:-1], each.efforts / env.model.effort_limits]) for each in played)
    plans = (problem.optimise(extended(knots, steps), ITERATIONS, TOLERANCE) for knots in guesses)
    actions = min(plans, key=lambda plan: plan.cost).knots[:, problem.size :]
    replay = evaluate(id, lambda env: Replay(actions), 1, seed, progress=False, **options).episodes[0]
    return min(record["cost"] for record in (replay, *(report.episodes[episode] for report in reports)))


class Replay:
    def __init__(self, actions: Floats) -> None:
        self.actions = actions

    def reset(self) -> None:
        self._remaining = iter(self.actions)

    def __call__(self, observation: Any) -> Floats:
        return next(self._remaining)
