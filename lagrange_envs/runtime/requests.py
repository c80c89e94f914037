"""Checks what callers pass to `step` and `reset`, and puts it in the form that the kernels read."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.episode.actuation import is_no_choice
from lagrange_envs.episode.options import Options
from lagrange_envs.errors import LARGEST, as_floats, check_finite, check_mapping, is_number
from lagrange_envs.physics.equations import effort_count
from lagrange_envs.runtime.model import Floats, Model
from lagrange_envs.runtime.plant import check_within_stops, parameter_extremes
from lagrange_envs.tasks import Task


def as_actions(actions: Any, options: Options, envs: tuple[int, ...], task: Task) -> Floats:
    """`envs` is () for a single env."""
    shape = envs if options.action_levels else (*envs, effort_count(task.equations))
    array = as_floats("An action", actions)
    if array.shape != shape:
        raise ValueError(f"The action must have shape {shape}, not {array.shape}.")
    return array


def check_actions(actions: NDArray[Any], options: Options, task: Task, batched: bool) -> None:
    """Name the first action that is NaN, or not in a discrete space."""
    bad, rule = np.isnan(actions), "a number"
    if options.action_levels:
        choices = options.action_levels ** effort_count(task.equations)
        bad = np.asarray(is_no_choice(actions, choices))
        rule = f"a whole number from 0 to {choices - 1}"
    if bad.any():
        env = f" of env {np.argwhere(bad)[0][0]}" if batched else ""
        raise ValueError(f"The action{env} must be {rule}, not {f'{actions[bad][0]:g}'.replace('nan', 'NaN')}.")


def parse_seeds(seed: Any, count: int) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
    """Each env's seed, and whether it has one, from None, a first seed, or a seed or None for each env."""
    if seed is None or isinstance(seed, Integral):
        return np.arange(count, dtype=np.uint64) + np.uint64(_word(seed)), np.full(count, seed is not None)
    if not isinstance(seed, Sequence | np.ndarray) or np.shape(seed) != (count,):
        raise ValueError(f"seed must be None, a whole number or a list of {count}, not {seed!r:.60}.")
    return np.array([_word(entry) for entry in seed], np.uint64), np.array([entry is not None for entry in seed])


def first_seeds(seed: Any, count: int) -> NDArray[np.int64]:
    """For a functional env: the bits of the first env's seed, (1,), or of each one's, (count, 1)."""
    seeds, has_seed = parse_seeds(seed, 1 if isinstance(seed, Integral) else count)
    if not has_seed.all():
        raise ValueError("A functional env keeps no generator, so reset needs a seed.")
    return seeds.view(np.int64) if isinstance(seed, Integral) else seeds.view(np.int64)[:, None]


def parse_mask(mask: Any, count: int) -> NDArray[np.bool_]:
    array = np.asarray(mask)
    if array.dtype != bool or array.shape != (count,):
        raise ValueError(f"reset_mask must hold {count} booleans, not {array.dtype} of shape {array.shape}.")
    return array


def parse_request(
    given: Any, task: Task, nominal: Model, options: Options, envs: tuple[int, ...]
) -> tuple[dict[str, Floats], NDArray[np.bool_] | None]:
    """From `reset`'s options: the state and the goal that are wanted, and the mask. `envs` is () for a single env."""
    given = check_mapping("reset's options", given, ("state", "goal", "reset_mask") if envs else ("state", "goal"))
    mask = None if given.get("reset_mask") is None else parse_mask(given["reset_mask"], *envs)
    wanted = {}
    for name, size in (("state", 2 * len(nominal.equations.JOINTS)), ("goal", 2)):
        if given.get(name) is not None:
            if name == "goal" and not task.route_size:
                raise ValueError("This task has no goal, so reset takes no 'goal'. Valid choices: state.")
            value = wanted[name] = check_finite(name, as_floats(name, given[name]), LARGEST)
            shapes = dict.fromkeys([(size,), (*envs, size)])
            if value.shape not in shapes:
                raise ValueError(f"{name} must have shape {' or '.join(map(str, shapes))}, not {value.shape}.")
    if "state" in wanted:
        extremes = parameter_extremes(nominal.equations, nominal.values, options.randomize)
        for index in range(len(nominal.equations.JOINTS)):
            value, chosen = wanted["state"][..., index], True if mask is None else mask
            check_within_stops("state", nominal.equations, index, value, extremes, chosen)
    return wanted, mask


def _word(seed: Any) -> int:
    if seed is not None and (not is_number(seed, Integral) or seed < 0):
        raise ValueError(f"A seed must be None or a whole number from 0 up, not {seed!r}.")
    return int(seed or 0) % 2**64
