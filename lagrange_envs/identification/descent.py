"""SciPy's least squares on the parameters, for given segments."""

import math

import numpy as np
from scipy.optimize import least_squares

from lagrange_envs.errors import LARGEST
from lagrange_envs.identification.shooting import Shooting, Shot
from lagrange_envs.physics.parameters import check_ranges
from lagrange_envs.runtime.model import Floats, Model

MOST_TRIALS = 50
LEAP = 4.0
"""The largest factor by which one step may change a positive parameter."""
NEAR_ZERO = 1e-12
"""Stands in for 0, at which the integrator leaves friction out, and so has no slope along it."""


def improved(shooting: Shooting, shot: Shot, caution: float) -> Shot:
    """The best parameters for these segments. Moving one by its own size costs `caution`² of χ².

    That holds in place whatever the segments are still too short to tell.
    """
    fitted, count = shooting.fitted, len(shooting.fitted)
    jacobian, drift = shooting.sensitivities(shot)
    scale = Scale(shot.model, fitted, np.linalg.norm(jacobian, axis=(0, 1)) / math.sqrt(shot.errors.size))
    latest = shot

    def residuals(x: Floats) -> Floats:
        nonlocal latest
        model = nearby_model(shot.model, fitted, scale.values(x))
        if model is None:  # SciPy then takes a shorter step
            return np.full(shot.errors.size + count, np.inf)
        moves = shooting.within_reach(drift @ (model.values - shot.model.values)[fitted])
        latest = shooting.shoot(model, shot.segments._replace(starts=shot.segments.starts + moves))
        return np.concatenate([latest.errors.ravel(), caution * (x - 1)])

    def slopes(x: Floats) -> Floats:
        """SciPy asks for them only where it has just accepted a step."""
        nonlocal shot, drift
        shot = latest
        jacobian, drift = shooting.sensitivities(shot)
        return np.concatenate([jacobian.reshape(-1, count) * scale.slopes(x), caution * np.eye(count)])

    enough = max(0.1 * caution / shot.errors.size, 1e-12)
    least_squares(residuals, np.ones(count), slopes, scale.bounds, ftol=enough, xtol=1e-10, max_nfev=MOST_TRIALS)
    return shot


class Scale:
    """The fitted parameters as variables that start at 1 and matter alike. Positive ones go by their logarithm."""

    def __init__(self, model: Model, fitted: list[int], effects: Floats) -> None:
        """`effects` are the RMS slopes of the errors. They give a size to a parameter that is now 0."""
        declared = [model.equations.PARAMETERS[place] for place in fitted]
        self._start, self._is_positive = model.values[fitted], np.array([each.sign == "positive" for each in declared])
        self._low = np.array([-np.inf if each.sign == "any" else 0.0 for each in declared])
        self._high = np.array([np.inf if each.maximum is None else each.maximum for each in declared])
        self._unit = np.maximum(np.abs(self._start), 1 / np.where(effects > 1 / LARGEST**0.5, effects, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            self.bounds = tuple(
                1 + np.where(self._is_positive, np.log(limit / self._start), (limit - self._start) / self._unit)
                for limit in (self._low, self._high)
            )

    def values(self, x: Floats) -> Floats:
        growth = np.exp(np.minimum(x - 1, 100))
        values = np.where(self._is_positive, self._start * growth, self._start + self._unit * (x - 1))
        return np.clip(values, self._low, self._high)

    def slopes(self, x: Floats) -> Floats:
        return np.where(self._is_positive, self.values(x), self._unit)


def nearby_model(model: Model, fitted: list[int], chosen: Floats) -> Model | None:
    """None if it is impossible, or such a leap that it would probably be slow to simulate, and in vain."""
    for place, value in zip(fitted, chosen, strict=True):
        if model.equations.PARAMETERS[place].sign == "positive" and not 1 / LEAP < value / model.values[place] < LEAP:
            return None
    try:
        trial = with_values(model, fitted, chosen)
    except ValueError:  # too stiff, or stops that cross
        return None
    return trial if trial.substeps <= LEAP**2 * model.substeps else None


def with_values(model: Model, fitted: list[int], chosen: Floats) -> Model:
    values = model.values.copy()
    values[fitted] = np.where(chosen == 0, NEAR_ZERO, chosen)
    check_ranges(model.equations, values, values)
    return Model(model.equations, values, model.dt, model.fixed_substeps)
