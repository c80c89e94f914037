"""A user's own path for a moving goal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.compiler.lookup import take
from lagrange_envs.errors import LARGEST, as_floats, check_finite, check_mapping
from lagrange_envs.ops import Number, Vector, minimum
from lagrange_envs.plain import FrozenDict, as_plain

MOST_STEPS = 4_000_000


def parse_reference(value: Any, dt: float) -> Mapping[str, Any] | None:
    given = check_mapping("reference", value, ("times", "points"))
    if value is None:
        return None
    if len(given) < 2:
        raise ValueError("reference needs both times (T,), in seconds, and points (T, 2), in metres.")
    times, points = (
        check_finite(f"reference[{name!r}]", as_floats(f"reference[{name!r}]", as_plain(given[name])), LARGEST)
        for name in ("times", "points")
    )
    if times.ndim != 1 or len(times) < 2 or points.shape != (len(times), 2):
        raise ValueError(
            f"reference needs times (T,) and points (T, 2) with T of 2 or more, not {times.shape} and {points.shape}."
        )
    if (np.diff(times) <= 0).any():
        index = np.argmax(np.diff(times) <= 0) + 1
        raise ValueError(
            f"reference['times'] must rise, but entry {index} is {times[index]:g} after {times[index - 1]:g}."
        )
    if times[-1] > MOST_STEPS * dt:
        raise ValueError(
            f"reference['times'] count from the episode's start, and may reach {MOST_STEPS:,} steps, "
            f"which is {MOST_STEPS * dt:g} s; not {times[-1]:g}."
        )
    return FrozenDict(times=tuple(times.tolist()), points=tuple(map(tuple, points.tolist())))


class Spline:
    """SciPy's not-a-knot cubic through the points, which stays at either end."""

    def __init__(self, reference: Mapping[str, Any]) -> None:
        from scipy.interpolate import CubicSpline  # it would slow every import

        self._reference = reference
        self._curve = CubicSpline(reference["times"], reference["points"])
        self._ends = reference["times"][0], reference["times"][-1]

    def goal(self, route: Vector, time: Any, p: Any) -> Vector:
        """As `Task.goal`, on NumPy values."""
        return list(np.moveaxis(self._curve(np.clip(time, *self._ends)), -1, 0))

    def rows(self, dt: float) -> NDArray[np.float64]:
        """(steps, 4): the goal and its velocity after each whole number of steps, until it is at rest."""
        times = dt * np.arange(last_row(self._reference, dt) + 1)
        within = times.clip(*self._ends)
        return np.hstack([self._curve(within), self._curve(within, 1) * (within == times)[:, None]])


def last_row(reference: Mapping[str, Any], dt: float) -> float:
    return max(reference["times"][-1] // dt + 2, 0.0)


def goal_in_rows(lookup: Any, last: Number, steps: Number) -> tuple[Vector, Vector]:
    """The goal and its velocity, from `Spline.rows`."""
    first = 4 * minimum(1.0 * steps, last)
    x, y, x_rate, y_rate = (take(lookup, first + column) for column in range(4))
    return [x, y], [x_rate, y_rate]
