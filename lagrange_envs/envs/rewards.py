"""Rewards, termination and success, from the true state after a step."""

from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.lanes import rounded_to_float32
from lagrange_envs.envs.options import REWARDS
from lagrange_envs.envs.scope import Scope
from lagrange_envs.ops import Number, Vector, dot, maximum, sqrt, where
from lagrange_envs.physics.equations import Params
from lagrange_envs.physics.vectors import minus
from lagrange_envs.tasks import Moment, Task

DENSE, SPARSE, QUADRATIC = range(len(REWARDS))


class Outcome(NamedTuple):
    reward: Number
    terminated: Any
    cost_terms: Vector
    within_tolerance: Any


def assess(scope: Scope, now: Moment) -> Outcome:
    task, settings, weights = scope.task, scope.settings, scope.tuning.weights
    terms = task.cost_terms(now, weights)
    cost = sum(terms)
    within = task.error(now) < task.tolerance
    terminated = reduce(or_, (abs(value) > bound for value, bound in task.limits(now)), False)

    def quadratic() -> Number:
        steps_left = maximum(settings.episode_steps - scope.episode.steps, 0.0)
        return -cost - where(terminated, termination_charge(task, now.p, weights, cost, steps_left), 0.0)

    def other() -> Number:
        return where(settings.reward == SPARSE, where(within, 1.0, 0.0), quadratic())

    reward = when(settings.reward != DENSE, other, task.dense_reward(now, cost))
    if task.has_goal_mode:
        # From the goals as they are returned, so that `compute_reward` agrees even at the tolerance's edge.
        returned = [[rounded_to_float32(entry) for entry in point] for point in (now.tip, now.goal)]
        weight = weights[list(task.cost_weights).index("distance")]
        reward = when(settings.goal_dict > 0, lambda: goal_reward(task, settings.reward, weight, *returned), reward)
    return Outcome(reward, terminated, terms, within)


def termination_charge(task: Task, p: Params, weights: Vector, cost: Number, steps_left: Number) -> Number:
    """A bound on what the rest of an episode could have cost, so that ending it early never pays."""
    bounds = task.residual_bounds(p)
    bound = dot(weights, [bounds.get(name, 0.0) ** 2 for name in task.cost_weights])
    return steps_left * maximum(bound, cost)


def goal_reward(task: Task, kind: Number, weight: Number, achieved: Vector, desired: Vector) -> Number:
    """The reward of goal mode, whose cost is the distance term alone."""
    error = minus(achieved, desired)
    squared = dot(error, error)
    sparse = where(sqrt(squared) < task.tolerance, 1.0, 0.0)
    return where(kind == DENSE, 1 / sqrt(1 + weight * squared), where(kind == SPARSE, sparse, -weight * squared))


def updated_score(scope: Scope, within: Any) -> Number:
    """Steps within tolerance: all since the grace period for a moving goal, else the latest run of them."""
    episode = scope.episode
    if scope.task.goal_moves:
        return episode.score + where(within & (episode.steps > scope.settings.grace_steps), 1.0, 0.0)
    return where(within, episode.score + 1, 0.0)
