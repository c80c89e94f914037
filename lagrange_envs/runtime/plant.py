"""The parameters that a batch's envs have now, and those that they go back to at each reset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    for name, (low, high) in randomize.items():
        index = parameter_names(equations).index(name)
        lowest[..., index], highest[..., index] = low, high
    return lowest, highest


def check_randomize(nominal: Model, options: Options) -> None:
    """Refuse now the ranges that would close a joint's travel or be too stiff, not at some later reset."""
    equations = nominal.equations  # which refuses an env whose system was derived again, with or without ranges
    if options.randomize:
        lowest, highest = parameter_extremes(equations, nominal.values, options.randomize)
        check_ranges(equations, lowest, highest)
        random, low, high = np.random.default_rng(0), np.atleast_2d(lowest), np.atleast_2d(highest)
        envs = random.integers(len(low), size=CORNERS_CHECKED)
        envs[::2] = np.argmax(nominal.substeps)
        corners = np.where(random.random(low[envs].shape) < 0.5, low[envs], high[envs])
        Model(equations, corners, options.dt, options.substeps, "Some parameters in the ranges of randomize")
