"""Metrics that users compute from a trajectory."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from lagrange_envs.evaluation.report import METRICS, NOT_METRICS, Trajectory
from lagrange_envs.names import resolve

Metrics = Mapping[str, Callable[[Trajectory], Any]]


def check_metrics(metrics: Any) -> Metrics:
    """A function may be named as "module:function"."""
    if not isinstance(metrics, Mapping | None):
        raise ValueError(f"metrics must be a dict from names to functions of a trajectory, not {metrics!r:.60}.")
    checked = {}
    for name, function in (metrics or {}).items():
        if not isinstance(name, str) or name in (*METRICS, *NOT_METRICS):
            raise ValueError(f"A metric of your own needs a name that the report does not use, unlike {name!r}.")
        checked[name] = resolve("metric", function) if isinstance(function, str) else function
        if not callable(checked[name]):
            raise ValueError(f"metrics[{name!r}] must be a function of a trajectory, not {function!r:.60}.")
    return checked


def own_metric(name: str, function: Callable[[Trajectory], Any], trajectory: Trajectory) -> float | None:
    value = function(Trajectory(*(None if rows is None else rows.copy() for rows in trajectory)))  # type: ignore[arg-type]
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
        raise ValueError(f"The metric {name!r} must give one finite number, or None for none; not {value!r:.60}.")
    return None if value is None else float(value)
