"""Checks the options that make episodes differ: drawn parameters and starts, the delay, and pushes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lagrange_envs.episode.distributions import Draw, ends, parse_draw
from lagrange_envs.errors import (
    LARGEST,
    as_floats,
    check_finite,
    check_integer,
    check_mapping,
    check_number,
    check_pair,
    is_number,
)
from lagrange_envs.physics.equations import Equations, state_names
from lagrange_envs.physics.parameters import check_value, parameter_names
from lagrange_envs.plain import FrozenDict, as_plain

PUSH_KEYS = ("force", "duration", "rate", "at", "direction")
MAX_DELAY, MAX_DELAY_SPAN, MOST_PUSHES = 1000, 100, 100_000


def parse_randomize(value: Any, equations: Equations) -> dict[str, Draw]:
    names, draws = parameter_names(equations), {}
    for name, entry in check_mapping("randomize", value, names).items():
        draws[name] = parse_draw(f"randomize[{name!r}]", entry)
        try:
            check_value(equations.PARAMETERS[names.index(name)], ends(draws[name]))
        except ValueError as error:
            low, high = ends(draws[name])
            raise ValueError(f"randomize[{name!r}] draws from {low:g} to {high:g}, but {error}") from None
    return FrozenDict(draws)


def parse_start(value: Any, equations: Equations) -> dict[str, Draw]:
    given = check_mapping("start", value, state_names(equations))
    return FrozenDict({name: parse_draw(f"start[{name!r}]", entry) for name, entry in given.items()})


def parse_delay(value: Any) -> int | tuple[int, int]:
    if is_number(value):
        return check_integer("action_delay", value, 0, MAX_DELAY)
    pair = check_pair("action_delay", value, "a whole number of steps, or (low, high)")
    low = check_integer("action_delay's low end", pair[0], 0, MAX_DELAY)
    high = check_integer("action_delay's high end", pair[1], low, min(low + MAX_DELAY_SPAN, MAX_DELAY))
    return low if low == high else (low, high)


def parse_push(value: Any, dt: float) -> Mapping[str, Any] | None:
    given = check_mapping("push", value, PUSH_KEYS)
    if not given:
        return None
    if "rate" in given and "at" in given:
        raise ValueError("push takes a rate, for random times, or a list of times at, but not both.")
    if missing := [key for key in ("force", "duration", "at" if "at" in given else "rate") if key not in given]:
        raise ValueError(
            f"push needs force (N), duration (s), and rate (per s) or at (times in s); {', '.join(missing)} missing."
        )
    push: dict[str, Any] = {key: check_number(f"push[{key!r}]", given[key]) for key in ("force", "duration")}
    if "rate" in given:
        push["rate"] = check_number("push['rate'], at most one pulse a step,", given["rate"], 0, 1 / dt)
    else:
        times = check_finite("push['at']", as_floats("push['at']", as_plain(given["at"])), LARGEST)
        if times.ndim != 1 or len(times) > MOST_PUSHES or np.any(times < 0):
            raise ValueError(f"push['at'] must list up to {MOST_PUSHES:,} times from 0 up, not {given['at']!r:.60}.")
        push["at"] = tuple(times.tolist())
    if given.get("direction") is not None:
        push["direction"] = check_number("push['direction'], in radians,", given["direction"], -1e3, 1e3)
    return FrozenDict(push)
