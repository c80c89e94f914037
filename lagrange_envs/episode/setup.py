"""Turns `Options` into the choices and the numbers that `reset` and `step` read."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from lagrange_envs.episode.features import select_features
from lagrange_envs.episode.options import Options, parse_options
from lagrange_envs.episode.servo import LONGEST_TICK
from lagrange_envs.episode.state import Conditions, Plant, Settings, Setup, Structure
from lagrange_envs.physics.equations import state_names
from lagrange_envs.physics.parameters import default_values, parameter_names, updated_values
from lagrange_envs.physics.substeps import needed_substeps
from lagrange_envs.system import System
from lagrange_envs.tasks import Task

HOLD_SECONDS, GRACE_SECONDS, TRACKED_SHARE = 1.0, 2.0, 0.9
ENDLESS = 2**62
"""In steps."""


def setup_for(system: System, params: Mapping[str, Any] | None = None, **keywords: Any) -> Setup:
    """From the keywords of `gym.make`, with nothing compiled."""
    equations, options = system.equations, parse_options(system, keywords, batched=False)
    task = system.tasks[options.task](equations)
    p = equations.Params(*updated_values(equations, default_values(equations), params, None))
    nominal = Plant(p, float(options.substeps) if options.substeps else needed_substeps(equations, p, options.dt))
    settings = settings_for(task, options, stages_needed(options))
    structure = structure_for(task, options, {*(params or ()), *options.randomize})
    return Setup(task, structure, settings, nominal, conditions_for(task, options))


def structure_for(task: Task, options: Options, named: Collection[str]) -> Structure:
    """`named` are the parameters in `params` and `randomize` when the env was made."""
    return Structure(
        action=options.action,
        is_delayed=options.action_delay > 0,
        reward=None if callable(options.reward) else options.reward,
        is_goal_mode=options.observation == "goal_dict",
        observed=select_features(task, options.observation, named).components,
    )


def conditions_for(task: Task, options: Options) -> Conditions:
    push = options.push or {}
    return Conditions(
        weights=[options.cost_weights[name] for name in task.cost_weights],
        sensor_noise=[options.sensor_noise.get(name, 0.0) for name in state_names(task.equations)],
        action_noise=options.action_noise,
        push_force=push.get("force", 0.0),
        push_duration=push.get("duration", 0.0),
        push_chance=push.get("rate", 0.0) * options.dt,
    )


def stages_needed(options: Options) -> frozenset[str]:
    """The flags of `Settings` that these options turn on."""
    reasons = {
        "has_sensor_noise": options.sensor_noise,
        "has_action_noise": options.action_noise,
        "has_pushes": options.push,
        "renews_conditions": options.push,
        "renews_plant": options.randomize,
    }
    return frozenset(name for name, reason in reasons.items() if reason)


def settings_for(task: Task, options: Options, stages: Collection[str]) -> Settings:
    names, steps = parameter_names(task.equations), int(min(options.steps_in(options.duration), ENDLESS))
    # An episode too short for its grace period is judged on its last step.
    grace = int(min(options.steps_in(GRACE_SECONDS), steps - 1))
    if task.goal_moves:
        needed_score = math.ceil(TRACKED_SHARE * (steps - grace) - 1e-9)
    else:
        needed_score = int(min(options.steps_in(HOLD_SECONDS), steps))
    lowest, highest = np.array([options.randomize.get(name, (0.0, 0.0)) for name in names]).T.tolist()
    return Settings(
        dt=options.dt,
        fixed_substeps=float(options.substeps or 0),
        ticks=float(math.ceil(options.dt / LONGEST_TICK - 1e-9)),
        episode_steps=steps,
        step_limit=min(steps, options.max_episode_steps or ENDLESS),
        grace_steps=grace,
        needed_score=needed_score,
        action_levels=float(options.action_levels or 0),
        action_delay=options.action_delay,
        has_sensor_noise="has_sensor_noise" in stages,
        has_action_noise="has_action_noise" in stages,
        has_pushes="has_pushes" in stages,
        renews_plant="renews_plant" in stages,
        renews_conditions="renews_conditions" in stages,
        is_randomized=[name in options.randomize for name in names],
        lowest=lowest,
        highest=highest,
    )
