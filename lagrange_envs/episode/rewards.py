"""Rewards, from the true state after a step."""

from typing import NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.graph import apply
from lagrange_envs.episode.state import Setup, State
from lagrange_envs.ops import Boolean, Number, Vector, dot, maximum, sqrt, where
from lagrange_envs.physics.equations import Params
from lagrange_envs.physics.vectors import minus
from lagrange_envs.tasks import Moment, Task


class Judgement(NamedTuple):
    """What the task makes of a moment."""

    cost_terms: Vector
    within_tolerance: Boolean
    is_out_of_limits: Boolean


def reward(setup: Setup, state: State, now: Moment, judgement: Judgement) -> Number:
    task, kind, weights = setup.task, setup.structure.reward, state.conditions.weights
    if kind is None:
        return 0.0
    if setup.structure.is_goal_mode:
        # From the goals as they are returned, so that `compute_reward` agrees even at the tolerance's edge.
        achieved, desired = ([apply("to_float32", entry) for entry in point] for point in (now.tip, now.goal))
        return goal_reward(task, kind, weights, achieved, desired)
    if kind == "sparse":
        return where(judgement.within_tolerance, 1.0, 0.0)
    cost = sum(judgement.cost_terms, 0.0)
    if kind == "dense":
        return task.dense_reward(now, cost)

    def charged() -> Number:
        steps_left = maximum(setup.settings.episode_steps - state.steps, 0)
        return -cost - termination_charge(task, now.p, weights, cost, steps_left)

    return when(judgement.is_out_of_limits, charged, -cost)


def termination_charge(task: Task, p: Params, weights: Vector, cost: Number, steps_left: Number) -> Number:
    """A bound on what the rest of an episode could have cost, so that ending it early never pays."""
    bounds = task.residual_bounds(p)
    bound = dot(weights, [bounds.get(name, 0.0) ** 2 for name in task.cost_weights])
    return steps_left * maximum(bound, cost)


def goal_reward(task: Task, kind: str, weights: Vector, achieved: Vector, desired: Vector) -> Number:
    """The reward of goal mode, whose cost is the distance term alone."""
    error = minus(achieved, desired)
    squared, weight = dot(error, error), weights[list(task.cost_weights).index("distance")]
    if kind == "sparse":
        return where(sqrt(squared) < task.tolerance, 1.0, 0.0)
    return 1 / sqrt(1 + weight * squared) if kind == "dense" else -weight * squared
