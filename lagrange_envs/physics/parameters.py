"""Checks users' parameter values against a system's declarations."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.errors import LARGEST, as_floats, check_finite, check_mapping
from lagrange_envs.physics.equations import Equations, Parameter


def parameter_names(equations: Equations) -> tuple[str, ...]:
    return equations.Params._fields


def default_values(equations: Equations) -> NDArray[np.float64]:
    return np.array([parameter.default for parameter in equations.PARAMETERS], float)


def updated_values(
    equations: Equations, values: NDArray[np.float64], changes: Mapping[str, Any] | None, count: int | None
) -> NDArray[np.float64]:
    """A copy of `values`, (P,) or (count, P), with `changes`, which may vary by env unless `count` is None."""
    names = parameter_names(equations)
    values = values.copy()
    for name, change in check_mapping("params", changes, names).items():
        value = check_value(equations.PARAMETERS[names.index(name)], change)
        if value.ndim and value.shape != (count,):
            each = "" if count is None else f" or {count} numbers, one for each env"
            raise ValueError(f"{name} must be one number{each}, not shape {value.shape}.")
        if value.ndim and values.ndim == 1:
            values = np.tile(values, (len(value), 1))
        values[..., names.index(name)] = value
    check_ranges(equations, values, values)
    return values


def envs_among(equations: Equations, changes: Mapping[str, Any] | None) -> int | None:
    """The length of the first that has a number for each env, if any does."""
    for name, change in check_mapping("params", changes, parameter_names(equations)).items():
        if shape := as_floats(name, change).shape:
            return max(shape[0], 1)
    return None


def unused_parameters(equations: Equations, values: NDArray[np.float64], varied: Collection[str]) -> tuple[str, ...]:
    """The optional ones, if all are zero for good. As constants they drop friction, and half of the compiling."""
    optional = {each.name: index for index, each in enumerate(equations.PARAMETERS) if each.optional}
    if any(name in varied for name in optional) or values[..., list(optional.values())].any():
        return ()
    return tuple(optional)


def check_value(parameter: Parameter, value: Any) -> NDArray[np.float64]:
    array = check_finite(parameter.name, as_floats(parameter.name, value), LARGEST)
    allowed: Any = {"positive": array > 0, "nonnegative": array >= 0, "any": np.True_}[parameter.sign]
    if not np.all(allowed):
        raise ValueError(f"{parameter.name} must be {parameter.sign}, not {array.min():g}.")
    if parameter.maximum is not None and (array > parameter.maximum).any():
        raise ValueError(f"{parameter.name} must be at most {parameter.maximum:g}, not {array.max():g}.")
    return array


def check_ranges(equations: Equations, lowest: NDArray[np.float64], highest: NDArray[np.float64]) -> None:
    """Every joint needs room between its stops, and friction that opposes it, from `lowest` to `highest`."""
    for values in (lowest,) if lowest is highest else (lowest, highest):
        for joint, friction in zip(equations.JOINTS, equations.friction(equations.Params(*values.T)), strict=True):
            if np.less(friction, 0).any():
                raise ValueError(f"These parameters make the friction of {joint.name} negative.")
    extremes = [equations.joint_ranges(equations.Params(*values.T)) for values in (lowest, highest)]
    for joint, first, second in zip(equations.JOINTS, *extremes, strict=True):
        low, high = np.broadcast_arrays(np.maximum(first[0], second[0]), np.minimum(first[1], second[1]))
        if (closed := low >= high).any():
            raise ValueError(
                f"{joint.name}_min ({low[closed][0]:g}) must be below {joint.name}_max ({high[closed][0]:g})."
            )
