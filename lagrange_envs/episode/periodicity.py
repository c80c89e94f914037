"""Decides which hinges may be taken modulo a whole turn."""

import math
from typing import Any

import numpy as np

from lagrange_envs.compiler.trees import leaves
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.physics.equations import Params, effort_count
from lagrange_envs.physics.forces import smooth_accelerations
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.tasks import Moment, Task

PROBES = 16
SPREADS = np.geomspace(0.03, 10, PROBES)
"""How far from zero the probes lie, in SI units: a term may act only near home, or only far from it."""


@cached_by_task
def periodic_joints(task: Task) -> tuple[bool, ...]:
    """For each joint, whether it is a hinge without stops whose whole turn changes neither the motion nor the task.

    A wheel that rolls, a shaft on a spring and a pendulum whose cost is its angle squared are not periodic.
    Parameters are probed off their defaults, so the answer holds for any that `set_params` may give.
    """
    equations = task.equations
    hinges = [index for index, joint in enumerate(equations.JOINTS) if joint.is_free_hinge]
    size, random = len(equations.JOINTS), np.random.default_rng(0)
    if not hinges:
        return (False,) * size

    def draw(count: int) -> list[Any]:
        return list(random.uniform(-1, 1, (count, PROBES)) * SPREADS)

    values = default_values(equations)
    values = np.where(values == 0, 0.1, values) * random.uniform(0.9, 1.0, len(values))
    p, point = equations.Params(*values), draw(2 if task.route_size else 0)
    # Row 0 of each coordinate is the probe itself, and row 1 + k has hinge k turned.
    turns = math.tau * np.eye(size + 1, size, -1)[[0, *(1 + index for index in hinges)]]
    q = [value + turns[:, [index]] for index, value in enumerate(draw(size))]

    with np.errstate(all="ignore"):
        now = task.moment(p, q, draw(size), draw(effort_count(equations)), point, point, draw(len(task.drawn_names)))
        results = np.array(np.broadcast_arrays(q[0], *leaves(_what_matters(task, now, p)))[1:], float)
        same = np.isclose(results[:, 1:], results[:, :1], rtol=1e-9, atol=1e-9, equal_nan=True).all(axis=(0, 2))
    return tuple(index in hinges and bool(same[hinges.index(index)]) for index in range(size))


def seen_on_a_circle(task: Task) -> tuple[bool, ...]:
    """For each joint, whether its cosine and sine tell all: it is periodic, or its stops are under a turn apart."""
    equations = task.equations
    ranges = equations.joint_ranges(equations.Params(*default_values(equations)))
    return tuple(
        periodic or (not joint.slides and joint.has_stops and bool(high - low < math.tau))
        for joint, periodic, (low, high) in zip(equations.JOINTS, periodic_joints(task), ranges, strict=True)
    )


def _what_matters(task: Task, now: Moment, p: Params) -> list[Any]:
    """Sizes, where only they count: sin(θ/2) is a periodic residual, though a turn changes its sign."""
    terms = task.cost_terms(now, [1.0] * len(task.cost_weights))
    margins = [abs(value) - bound for value, bound in task.limits(now)]
    motion = (
        smooth_accelerations(task.equations, now.q, now.qd, now.effort, p),
        task.equations.dynamics(now.q, now.qd, p),
        now.tip,
    )
    return [motion, terms, margins, task.error(now), task.dense_reward(now, sum(terms))]
