"""Evaluates episodes' goals outside the kernels."""

import numpy as np

from lagrange_envs.envs.simulation import Simulation
from lagrange_envs.physics.model import Floats


def goals_at(simulation: Simulation, times: Floats) -> Floats:
    """Goals (envs, …, 2) at times (envs or 1, …)."""
    task, each_env = simulation.task, (-1, *[1] * (times.ndim - 1))
    route, values = (
        [column.reshape(each_env) for column in np.atleast_2d(rows).T]
        for rows in (simulation.read("route"), simulation.parameter_values())
    )
    goal = task.goal(route, times, task.equations.Params(*values))
    goals = np.stack(np.broadcast_arrays(*goal, route[0], times)[:2], axis=-1)
    fixed = simulation.read("fixed_goal").reshape(*each_env, 3)
    return np.where(fixed[..., :1] > 0, fixed[..., 1:], goals)
