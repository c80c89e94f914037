"""The parameters that a batch's envs have now, and those that they go back to at each reset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.episode.distributions import ends
from lagrange_envs.episode.options import Options
from lagrange_envs.physics.equations import Equations
from lagrange_envs.physics.parameters import check_ranges, parameter_names
from lagrange_envs.runtime.model import Model

CORNERS_CHECKED = 64


def plant_fields(model: Model) -> dict[str, Any]:
    return {"params": model.values, "substeps": model.substeps}


def parameter_extremes(
    equations: Equations, values: NDArray[np.float64], randomize: Mapping[str, Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Copies of `values`, (P,) or (envs, P), with each randomized parameter at its low end, and at its high end."""
    lowest, highest = values.copy(), values.copy()
    for name, draw in randomize.items():
        index = parameter_names(equations).index(name)
        lowest[..., index], highest[..., index] = ends(draw)
    return lowest, highest


def check_draws(nominal: Model, options: Options) -> None:
    """Refuse now the ranges that would close a joint's travel, be too stiff or start past a stop, not at some reset."""
    equations = nominal.equations  # which refuses an env whose system was derived again, with or without ranges
    if options.randomize:
        lowest, highest = parameter_extremes(equations, nominal.values, options.randomize)
        check_ranges(equations, lowest, highest)
        random, low, high = np.random.default_rng(0), np.atleast_2d(lowest), np.atleast_2d(highest)
        envs = random.integers(len(low), size=CORNERS_CHECKED)
        envs[::2] = np.argmax(nominal.substeps)
        corners = np.where(random.random(low[envs].shape) < 0.5, low[envs], high[envs])
        Model(equations, corners, options.dt, options.substeps, "Some parameters in the ranges of randomize")
    for index, joint in enumerate(equations.JOINTS):
        if joint.coordinate in options.start:
            extremes = parameter_extremes(equations, nominal.values, options.randomize)
            for end in ends(options.start[joint.coordinate]):
                check_within_stops("start", equations, index, end, extremes)


def check_within_stops(
    what: str, equations: Equations, index: int, value: Any, extremes: Any, chosen: Any = True
) -> None:
    """A joint's value in the `chosen` envs must be inside its stops, at their widest over the `extremes`."""
    first, second = (equations.joint_ranges(equations.Params(*values.T))[index] for values in extremes)
    low, high = np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
    value, low, high, asked = np.broadcast_arrays(value, low, high, chosen)
    # float32's rounding is forgiven, as the state may have come from an observation.
    outside = asked & (np.abs(value - value.clip(low, high)) > 1e-6 * (1 + np.abs(value)))
    if (joint := equations.JOINTS[index]).has_stops and outside.any():
        raise ValueError(
            f"{what} has {joint.coordinate} = {value[outside][0]:g}, "
            f"outside its stops at {low[outside][0]:g} and {high[outside][0]:g}."
        )
