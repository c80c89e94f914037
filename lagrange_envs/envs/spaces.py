"""Gymnasium spaces for a configuration."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from lagrange_envs.episode.actuation import action_ranges
from lagrange_envs.episode.features import Selection
from lagrange_envs.episode.options import Options
from lagrange_envs.physics.equations import Equations, driven_joints, effort_count, effort_owners
from lagrange_envs.runtime.model import Model
from lagrange_envs.runtime.plant import parameter_extremes


def observation_space(equations: Equations, selection: Selection, options: Options, dtype: Any = np.float32) -> Space:
    if options.observation == "pixels":
        return spaces.Box(0, 255, (*options.render_size[::-1], 3), np.uint8)
    unit = {f"{joint.name}_{function}" for joint in equations.JOINTS for function in ("sin", "cos")}
    if options.action in ("normalized", "discrete"):
        unit |= {f"previous_action_{name}" for name in effort_owners(equations)}
    boxes = {}
    for key, labels in selection.labels.items():
        high = np.array([1 if label.partition("[")[0] in unit else np.inf for label in labels], dtype)
        boxes[key] = spaces.Box(-high, high, dtype=dtype)
    return boxes[None] if None in boxes else spaces.Dict({str(key): box for key, box in boxes.items()})


def action_space(nominal: Model, options: Options) -> Space:
    """Wide enough for every env's parameters, and for all that `randomize` can draw."""
    equations = nominal.equations
    if options.action_levels:
        return spaces.Discrete(options.action_levels ** effort_count(equations))
    values = np.vstack(parameter_extremes(equations, nominal.values, options.randomize))
    ranges = action_ranges(equations, equations.Params(*values.T), options.action)
    low, high = np.array([(np.min(low), np.max(high)) for low, high in ranges], np.float32).T
    return spaces.Box(low, high)


def action_names(equations: Equations, options: Options) -> tuple[str, ...]:
    joints = [equations.JOINTS[index] for index in driven_joints(equations)]
    if options.action == "position":
        return tuple(f"{joint.coordinate}_target" for joint in joints)
    if options.action == "velocity":
        return tuple(f"{joint.name}_velocity_target" for joint in joints)
    efforts = [f"{joint.name}_{'force' if joint.slides else 'torque'}" for joint in joints]
    return (*efforts, *(each.name for each in equations.INPUTS))
