"""One step of an env."""

import math
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from lagrange_envs.episode.actuation import act, advance
from lagrange_envs.episode.rewards import Judgement, reward
from lagrange_envs.episode.sensing import moment, remember, sense
from lagrange_envs.episode.state import Setup, State
from lagrange_envs.ops import Boolean, Number, Vector, logical_not, minimum, where
from lagrange_envs.physics.integrator import has_diverged
from lagrange_envs.tasks import Moment, Task


class Outcome(NamedTuple):
    observation: Vector
    reward: Number
    terminated: Boolean
    truncated: Boolean
    solved: Boolean
    """Means something only where the episode has ended."""
    has_failed: Boolean
    """Whether the motion diverged, or the task gave a reward or a feature that is not finite."""
    records: dict[str, Any]
    """See `records`."""


def step(setup: Setup, state: State, action: Vector) -> tuple[State, Outcome]:
    """`action` has an entry for each driven joint, or if actions are discrete, just the one. Nothing is reset."""
    state, command = act(setup, state, action)
    state = advance(setup, state, command)
    now = moment(setup, state)
    sensed = sense(setup, state, now)
    state, observation = remember(setup, state, sensed.present)
    judgement = judge(setup, state, now)
    earned = reward(setup, state, now, judgement)
    state, truncated, solved = end(setup, state, judgement)
    has_failed = has_diverged(state.q, state.qd) | sensed.is_undefined | logical_not(abs(earned) < math.inf)
    return state, Outcome(
        observation=observation,
        reward=earned,
        terminated=judgement.is_out_of_limits,
        truncated=truncated,
        solved=solved,
        has_failed=has_failed,
        # An episode that max_episode_steps cuts short gets no verdict.
        records=records(setup, state, now, solved & (state.steps >= setup.settings.episode_steps)),
    )


def records(setup: Setup, state: State, now: Moment, is_success: Boolean = False) -> dict[str, Any]:
    """All that `extra_info` and a user's reward function may ask for. A kernel computes only those that are."""
    judgement = judge(setup, state, now)
    return {
        "state": [*state.q, *state.qd],
        "effort": state.effort,
        "goal": now.goal,
        "cost_terms": judgement.cost_terms,
        "residuals": setup.task.cost_terms(now, [1.0] * len(judgement.cost_terms)),
        "params": state.plant.params,
        "within_tolerance": judgement.within_tolerance,
        "margin": margin(setup.task, now),
        "is_success": is_success,
    }


def margin(task: Task, now: Moment) -> Number:
    """The least share of any of the task's limits that is left: 1 if it has none."""
    return reduce(minimum, [1.0, *(1 - abs(value) / bound for value, bound in task.limits(now))])


def judge(setup: Setup, state: State, now: Moment) -> Judgement:
    task = setup.task
    return Judgement(
        cost_terms=task.cost_terms(now, state.conditions.weights),
        within_tolerance=task.error(now) < task.tolerance,
        is_out_of_limits=reduce(or_, (abs(value) > bound for value, bound in task.limits(now)), False),
    )


def end(setup: Setup, state: State, judgement: Judgement) -> tuple[State, Boolean, Boolean]:
    """The state with its score brought up to date, whether time is up, and whether the task is solved if so."""
    settings, within = setup.settings, judgement.within_tolerance
    if setup.task.goal_moves:  # all the steps within tolerance since the grace period
        score = where(within & (state.steps > settings.grace_steps), state.score + 1, state.score)
    else:  # the latest run of them
        score = where(within, state.score + 1, 0)
    truncated = state.steps >= settings.step_limit
    solved = logical_not(judgement.is_out_of_limits) & (score >= settings.needed_score)
    return state._replace(score=score, ended=judgement.is_out_of_limits | truncated), truncated, solved
