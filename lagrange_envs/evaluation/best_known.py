"""The least cost known for an episode."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from lagrange_envs.control.designs import Brief
from lagrange_envs.control.ilqr import ILQR
from lagrange_envs.control.problem import Problem, extended
from lagrange_envs.evaluation.episodes import make_env, play
from lagrange_envs.evaluation.report import Trajectory
from lagrange_envs.runtime.model import Floats

ITERATIONS, TOLERANCE = 40, 1e-5
IDEAL: dict[str, Any] = dict.fromkeys(
    ("observation", "history", "sensor_noise", "action", "action_levels", "reward", "precision", "render_mode")
)
"""With these at their defaults a controller sees the true state and commands efforts, in the same episode."""


def best_known_cost(spec: EnvSpec, options: Mapping[str, Any], seed: int, played: Sequence[Trajectory]) -> float:
    """That of iLQR when it knows the true state, parameters and delay, and where the goal will go.

    Unless pushes or noise on the actions would upset a plan, its trajectory and those `played` are then optimised
    as a whole. The best is replayed in the env, so the figure is one that real actions reach.
    """
    spec, options = dataclasses.replace(spec, additional_wrappers=()), {**options, **IDEAL}
    env = make_env(spec, options)
    env.reset(seed=seed)
    options["action_delay"] = delay = int(env.action_delay)
    (oracle,), (own,), _ = play(spec, options, _oracle, range(seed, seed + 1), keep=True)
    if env.options.push or env.options.action_noise or len(own.efforts) <= delay:
        return oracle["cost"]

    steps = int(env.options.steps_in(env.options.duration)) - delay
    problem = Problem(Brief(env.task.definition, env.model, env.options.cost_weights, [*env.drawn.values()]), steps)
    problem.pose(own.states[delay])
    if env.goal is not None:
        times = env.dt * np.arange(delay + 1, delay + steps + 1)
        before, goals, after = env.goal_at(np.add.outer([-1e-6, 0, 1e-6], times))
        problem.aim(goals, (after - before) / 2e-6)
    guesses = (np.hstack([each.states[:-1], each.efforts / env.model.effort_limits])[delay:] for each in (own, *played))
    plans = [problem.optimise(extended(knots, steps), ITERATIONS, TOLERANCE) for knots in guesses if len(knots)]
    actions = extended(min(plans, key=lambda plan: plan.cost).knots, steps + delay)[:, problem.size :]
    (replay,), *_ = play(spec, options, lambda env: Replay(actions), range(seed, seed + 1), keep=False)
    return min(oracle["cost"], replay["cost"])


def gap(cost: float, best: float) -> float | None:
    """The share by which a cost lies above the best known, which it is if none is lower."""
    if cost <= best:
        return 0.0
    return cost / best - 1 if best > 0 else None


def _oracle(env: Any) -> ILQR:
    return ILQR(env, model="true", preview=True)


class Replay:
    def __init__(self, actions: Floats) -> None:
        self.actions = actions

    def reset(self) -> None:
        self._remaining = iter(self.actions)

    def __call__(self, observation: Any) -> Floats:
        return next(self._remaining)
