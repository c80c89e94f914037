"""A mechanism's `Pose`, from its equations."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_envs.physics.equations import Equations, cached_by_equations, on_all_joints
from lagrange_envs.rendering.linkage import evaluated
from lagrange_envs.rendering.scene import Pose


def pose_of(equations: Equations, values: tuple[float, ...], q: Sequence[float], effort: Sequence[float]) -> Pose:
    """The mechanism alone, from its parameters, joint values and efforts in SI units."""
    p, params, extent = _geometry(equations, values)
    points, tip = evaluated(equations.body_points, q, p), evaluated(equations.tip_position, q, p)
    pivots, coms = (dict(zip(equations.BODIES, each, strict=True)) for each in points)
    fractions = [value / limit for value, limit in zip(effort, equations.effort_limits(p), strict=True)]
    on_joints, inputs = on_all_joints(equations, fractions), fractions[len(fractions) - len(equations.INPUTS) :]
    return Pose(params, q, on_joints, pivots, coms, tip, extent, inputs=inputs, equations=equations)  # type: ignore[arg-type]


@cached_by_equations
def _geometry(equations: Equations, values: tuple[float, ...]) -> tuple[Any, dict[str, float], Any]:
    """The parameters in both forms, and the box that a grid of poses sweeps."""
    p = equations.Params(*values)
    ranges = equations.joint_ranges(p)
    levels = 9 if len(ranges) <= 3 else 5 if len(ranges) <= 5 else 3
    q = list(np.meshgrid(*(np.linspace(low, high, levels) for low, high in ranges), sparse=True))
    with np.errstate(all="ignore"):
        of_bodies, tip = equations.body_points(q, p), equations.tip_position(q, p)
    points = [*itertools.chain(*of_bodies), tip]
    extent = [
        float(extreme([extreme(point[axis]) for point in points])) for axis in (0, 1) for extreme in (np.min, np.max)
    ]
    return p, p._asdict(), tuple(extent)
