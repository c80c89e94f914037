"""Turns `Options` into the choices and the numbers that `reset` and `step` read."""

import itertools
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from lagrange_envs.compiler.lookup import packed
from lagrange_envs.episode.distributions import segments
from lagrange_envs.episode.features import Selection, select_features
from lagrange_envs.episode.options import Options, split_keywords
from lagrange_envs.episode.reference import Spline, last_row
from lagrange_envs.episode.servo import LONGEST_TICK
from lagrange_envs.episode.state import Conditions, Lookups, Plant, Settings, Setup, Structure
from lagrange_envs.physics.equations import state_names
from lagrange_envs.physics.parameters import default_values, parameter_names, updated_values
from lagrange_envs.physics.substeps import needed_substeps
from lagrange_envs.system import System
from lagrange_envs.tasks import Task

HOLD_SECONDS, GRACE_SECONDS, TRACKED_SHARE = 1.0, 2.0, 0.9
ENDLESS = 2**62
"""In steps."""


def setup_for(system: System, **keywords: Any) -> Setup:
    """From the keywords of `gym.make`, with nothing compiled."""
    options, params = split_keywords(system, keywords, batched=False)
    equations, task = system.equations, system.task(options.task)
    p = equations.Params(*updated_values(equations, default_values(equations), params, None))
    nominal = Plant(p, float(options.substeps) if options.substeps else needed_substeps(equations, p, options.dt))
    settings = settings_for(task, options, stages_needed(options))
    selection = select_features(task, options.observation, options.history, {*(params or ()), *options.randomize})
    lookups = Lookups(*map(packed, lookups_for(task, options)))
    return Setup(task, structure_for(options, selection), settings, nominal, conditions_for(task, options), lookups)


def structure_for(options: Options, selection: Selection) -> Structure:
    shortest, longest = options.delays
    return Structure(
        action=options.action,
        is_delayed=shortest > 0,
        delay_span=longest - shortest,
        has_reference=options.reference is not None,
        reward=None if callable(options.reward) else options.reward,
        is_goal_mode=options.observation == "goal_dict",
        observed=selection.components,
        columns=selection.columns,
    )


def lookups_for(task: Task, options: Options) -> Lookups:
    """As plain arrays, not yet `packed`."""
    drawn = [each for each in _segments(task, options) if each is not None]
    steps = np.unique([options.steps_in(time) + 1 for time in (options.push or {}).get("at", ())])
    return Lookups(
        segments=np.concatenate(drawn) if drawn else [],
        reference=Spline(options.reference).rows(options.dt) if options.reference else [],
        push_steps=np.append(steps, 0.0),
    )


def _segments(task: Task, options: Options) -> list[Any]:
    """For each parameter and then each component of the start, those of its draw, or None."""
    draws = [options.randomize.get(name) for name in parameter_names(task.equations)]
    draws += [options.start.get(name) for name in state_names(task.equations)]
    return [None if draw is None else segments(draw) for draw in draws]


def conditions_for(task: Task, options: Options) -> Conditions:
    push = options.push or {}
    return Conditions(
        weights=[options.cost_weights[name] for name in task.cost_weights],
        sensor_noise=[options.sensor_noise.get(name, 0.0) for name in state_names(task.equations)],
        action_noise=options.action_noise,
        push_force=push.get("force", 0.0),
        push_duration=push.get("duration", 0.0),
        push_chance=push.get("rate", 0.0) * options.dt,
        push_bearing=math.pi / 2 - push["direction"] if "direction" in push else 0.0,
        push_spread=0.0 if "direction" in push else math.tau,
    )


def stages_needed(options: Options) -> frozenset[str]:
    """The flags of `Settings` that these options turn on."""
    reasons = {
        "has_sensor_noise": options.sensor_noise,
        "has_action_noise": options.action_noise,
        "has_pushes": options.push,
        "renews_plant": options.randomize,
    }
    return frozenset(name for name, reason in reasons.items() if reason)


def settings_for(task: Task, options: Options, stages: Collection[str]) -> Settings:
    steps = int(min(options.steps_in(options.duration), ENDLESS))
    # An episode too short for its grace period is judged on its last step.
    grace = int(min(options.steps_in(GRACE_SECONDS), steps - 1))
    if task.goal_moves:
        needed_score = math.ceil(TRACKED_SHARE * (steps - grace) - 1e-9)
    else:
        needed_score = int(min(options.steps_in(HOLD_SECONDS), steps))
    counts = [0.0 if each is None else float(len(each)) for each in _segments(task, options)]
    return Settings(
        dt=options.dt,
        fixed_substeps=float(options.substeps or 0),
        ticks=float(math.ceil(options.dt / LONGEST_TICK - 1e-9)),
        episode_steps=steps,
        step_limit=min(steps, options.max_episode_steps or ENDLESS),
        grace_steps=grace,
        needed_score=needed_score,
        action_levels=float(options.action_levels or 0),
        action_delay=options.delays[0],
        last_reference_row=last_row(options.reference, options.dt) if options.reference else 0.0,
        has_sensor_noise="has_sensor_noise" in stages,
        has_action_noise="has_action_noise" in stages,
        has_pushes="has_pushes" in stages,
        renews_plant="renews_plant" in stages,
        renews_conditions="renews_conditions" in stages,
        is_drawn=[count > 0 for count in counts],
        first_segment=[0.0, *itertools.accumulate(counts[:-1])],
        segment_count=counts,
    )
