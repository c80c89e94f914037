"""Checks what callers pass to `step` and `reset`, and puts it in the form that the kernels read."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.compiler.table import Layout
from lagrange_envs.errors import LARGEST, as_floats, check_finite, is_number
from lagrange_envs.physics.equations import Equations
from lagrange_envs.tasks import Task


def as_actions(actions: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    array = as_floats("An action", actions)
    if array.shape != shape:
        raise ValueError(f"The action must have shape {shape}, not {array.shape}.")
    return array


def check_actions(actions: NDArray[np.floating], choices: int | None, batched: bool) -> None:
    """Name the first action that is NaN, or not one of a discrete space's `choices`."""
    bad = ~((actions >= 0) & (actions < choices) & (actions == np.floor(actions))) if choices else np.isnan(actions)
    if bad.any():
        env = f" of env {np.argwhere(bad)[0][0]}" if batched else ""
        rule = f"a whole number from 0 to {choices - 1}" if choices else "a number"
        raise ValueError(f"The action{env} must be {rule}, not {f'{actions[bad][0]:g}'.replace('nan', 'NaN')}.")


def parse_seeds(seed: Any, count: int) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
    """Each env's seed, and whether it has one, from None, a first seed, or a seed or None for each env."""
    if seed is None or isinstance(seed, Integral):
        return np.arange(count, dtype=np.uint64) + np.uint64(_word(seed)), np.full(count, seed is not None)
    if not isinstance(seed, Sequence | np.ndarray) or np.shape(seed) != (count,):
        raise ValueError(f"seed must be None, a whole number or a list of {count}, not {seed!r:.60}.")
    return np.array([_word(entry) for entry in seed], np.uint64), np.array([entry is not None for entry in seed])


def parse_mask(mask: Any, count: int) -> NDArray[np.bool_]:
    array = np.asarray(mask)
    if array.dtype != bool or array.shape != (count,):
        raise ValueError(f"reset_mask must hold {count} booleans, not {array.dtype} of shape {array.shape}.")
    return array


def request_rows(
    task: Task, layout: Layout, options: Mapping[str, Any], chosen: NDArray[np.bool_] | None, count: int, batched: bool
) -> NDArray[np.float64]:
    """In the layout `Layouts.request`: one row for all envs, or one for each."""
    given: dict[str, NDArray[Any]] = {"chosen": np.ones(1) if chosen is None else chosen[:, None]}
    for name, size in (("state", 2 * len(task.equations.JOINTS)), ("goal", 2)):
        if options.get(name) is not None:
            if name == "goal" and not task.route_size:
                raise ValueError("This task has no goal, so reset takes no 'goal'. Valid choices: state.")
            value = check_finite(name, as_floats(name, options[name]), LARGEST)
            if value.shape != (size,) and not (batched and value.shape == (count, size)):
                raise ValueError(
                    f"{name} must have shape ({size},){f' or {count, size}' * batched}, not {value.shape}."
                )
            given |= {name: value, f"has_{name}": np.ones(1)}
    rows = np.zeros((count, layout.size) if any(value.ndim == 2 for value in given.values()) else layout.size)
    for name, value in given.items():
        place = layout[name]
        rows[..., place] = value[..., 0] if isinstance(place, int) else value
    return rows


def check_within_stops(equations: Equations, state: Any, extremes: Any, chosen: NDArray[np.bool_] | None) -> None:
    """A given state must be inside the stops, at their widest over the parameters in `extremes`."""
    first, second = (equations.joint_ranges(equations.Params(*values.T)) for values in extremes)
    for index, joint in enumerate(equations.JOINTS):
        low, high = (
            np.minimum(first[index][0], second[index][0]),
            np.maximum(first[index][1], second[index][1]),
        )
        value, low, high, asked = np.broadcast_arrays(state[..., index], low, high, True if chosen is None else chosen)
        # float32's rounding is forgiven, as the state may have come from an observation.
        outside = asked & (np.abs(value - value.clip(low, high)) > 1e-6 * (1 + np.abs(value)))
        if joint.has_stops and outside.any():
            raise ValueError(
                f"state has {joint.coordinate} = {value[outside][0]:g}, "
                f"outside its stops at {low[outside][0]:g} and {high[outside][0]:g}."
            )


def _word(seed: Any) -> int:
    if seed is not None and (not is_number(seed, Integral) or seed < 0):
        raise ValueError(f"A seed must be None or a whole number from 0 up, not {seed!r}.")
    return int(seed or 0) % 2**64
