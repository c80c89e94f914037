"""Turns `Options` into the numbers that the kernels read."""

import math

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from lagrange_envs.envs.layouts import USUAL, Layouts
from lagrange_envs.envs.options import ACTIONS, REWARDS, Options
from lagrange_envs.envs.servo import LONGEST_TICK
from lagrange_envs.physics.equations import state_names
from lagrange_envs.physics.parameters import parameter_names
from lagrange_envs.physics.substeps import SUBSTEPS_PER_RADIAN
from lagrange_envs.tasks import Task

HOLD_SECONDS, GRACE_SECONDS, TRACKED_SHARE = 1.0, 2.0, 0.9


def tuning_row(task: Task, layouts: Layouts, options: Options) -> NDArray[np.float64]:
    push = options.push or {}
    return layouts.tuning.pack(
        weights=[options.cost_weights[name] for name in task.cost_weights],
        sensor_noise=[options.sensor_noise.get(name, 0.0) for name in state_names(task.equations)],
        action_noise=options.action_noise,
        push_force=push.get("force", 0.0),
        push_duration=push.get("duration", 0.0),
        push_chance=push.get("rate", 0.0) * options.dt,
    )


def switches_needed(options: Options) -> set[str]:
    """The optional parts of the kernels that these options use."""
    used = {
        "sensor_noise": options.sensor_noise,
        "action_noise": options.action_noise,
        "push": options.push,
        "retune": options.push,
        "redraw": options.randomize,
    }
    return {name for name, value in used.items() if value}


def settings_row(
    task: Task, layouts: Layouts, options: Options, switches: frozenset[str], observation_size: int, extras_size: int
) -> NDArray[np.float64]:
    names, steps = parameter_names(task.equations), options.steps_in(options.duration)
    ticks = math.ceil(options.dt / LONGEST_TICK - 1e-9) if options.action in ("position", "velocity") else 1
    # An episode too short for its grace period is judged on its last step.
    grace = min(options.steps_in(GRACE_SECONDS), steps - 1)
    tracked, held = (
        np.ceil(TRACKED_SHARE * (steps - grace) - 1e-9),
        min(options.steps_in(HOLD_SECONDS), steps),
    )
    lowest, highest = np.array([options.randomize.get(name, (0, 0)) for name in names]).T
    is_default = options.observation == "features"
    layout = layouts.settings
    row = layout.pack(
        dt=options.dt,
        fixed_substeps=options.substeps or 0,
        substeps_per_radian=0 if options.substeps else SUBSTEPS_PER_RADIAN,
        ticks=ticks,
        tick_share=1 / ticks,
        episode_steps=steps,
        step_limit=min(steps, options.max_episode_steps or math.inf),
        grace_steps=grace,
        needed_score=tracked if task.goal_moves else held,
        action=ACTIONS.index(options.action),
        action_levels=options.action_levels or 0,
        action_delay=options.action_delay,
        reward=0 if callable(options.reward) else REWARDS.index(options.reward),
        autoreset_next=options.autoreset_mode == AutoresetMode.NEXT_STEP,
        autoreset_same=options.autoreset_mode == AutoresetMode.SAME_STEP,
        plain_outputs=is_default and not extras_size and "sensor_noise" not in switches,
        goal_dict=options.observation == "goal_dict",
        default_observation=is_default,
        observation_size=observation_size,
        extras_size=extras_size,
        randomized=[name in options.randomize for name in names],
        lowest=lowest,
        highest=highest,
        next_tuning=tuning_row(task, layouts, options),
        **dict.fromkeys(switches, 1.0),
    )
    row[layout["usual"]] = all(row[layout[name]] == value for name, value in USUAL.items())
    return row
