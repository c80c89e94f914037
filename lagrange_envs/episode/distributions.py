"""Draws, as `randomize` and `start` take them. Each becomes a list of equally likely segments, read by one formula."""

import functools
import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.compiler.lookup import take
from lagrange_envs.errors import LARGEST, as_floats, check_choice, check_finite, check_pair, is_number
from lagrange_envs.ops import Number, floor, minimum
from lagrange_envs.plain import FrozenDict, as_plain

Draw = float | tuple[float, float] | Mapping[str, tuple[float, ...]]
KINDS = {"log_uniform": "(low, high)", "normal": "(mean, deviation)", "choice": "[values]"}
FORMS = f"a number, (low, high), or one of {', '.join(f'{{{kind!r}: {form}}}' for kind, form in KINDS.items())}"
CUT = 3.0
"""Where a normal draw ends, in deviations."""
SEGMENTS, MOST_CHOICES = 4096, 100_000


def parse_draw(what: str, value: Any) -> Draw:
    if is_number(as_plain(value)):
        return _numbers(what, [value])[0]
    if not isinstance(value, Mapping):
        return _range(what, check_pair(what, value, FORMS))
    if len(value) != 1:
        raise ValueError(f"{what} must be {FORMS}; not {value!r:.80}.")
    ((kind, given),) = value.items()
    what = f"{what}[{check_choice(f'kind of draw in {what}', kind, KINDS)!r}]"
    if kind == "choice":
        numbers = _numbers(what, given)
    elif kind == "log_uniform":
        numbers = _range(what, check_pair(what, given, KINDS[kind]))
        if numbers[0] <= 0:
            raise ValueError(f"{what} needs positive ends, not {numbers[0]:g}.")
    else:
        numbers = _numbers(what, check_pair(what, given, KINDS[kind]))
        if numbers[1] < 0:
            raise ValueError(f"{what} must be (mean, deviation), but the deviation {numbers[1]:g} is negative.")
        _numbers(f"The range of {what}", ends({kind: numbers}))
    return FrozenDict({kind: numbers})


def ends(draw: Draw) -> tuple[float, float]:
    """The least and the greatest value."""
    found = segments(draw)
    return float(found.min()), float(found.max())


def segments(draw: Draw) -> NDArray[np.float64]:
    """(K, 2): the low and high ends of ranges that are equally likely, and within which the draw is uniform."""
    if not isinstance(draw, Mapping):
        return np.broadcast_to(draw, (1, 2))
    ((kind, numbers),) = draw.items()
    if kind == "choice":
        return np.column_stack([numbers, numbers])
    if kind == "normal":
        knots = numbers[0] + numbers[1] * _normal_knots()
    else:
        knots = np.geomspace(numbers[0], numbers[1], SEGMENTS + 1).clip(numbers[0], numbers[1])
    return np.column_stack([knots[:-1], knots[1:]])


def sample(lookup: Any, first: Number, count: Number, share: Number) -> Number:
    """The value at a `share` in [0, 1) of the draw that has `count` segments from number `first` of the lookup."""
    place = share * count
    index = minimum(floor(place), count - 1)
    low, high = take(lookup, 2 * (first + index)), take(lookup, 2 * (first + index) + 1)
    return minimum(low + (high - low) * (place - index), high)


def narrowed(draw: Draw, centre: float, share: float) -> Draw:
    """Shrunk to that `share` of its width, towards its value that is nearest to `centre`."""

    def moved(values: Any) -> Any:
        return ((1 - share) * np.clip(centre, *ends(draw)) + share * np.array(values)).tolist()

    if not isinstance(draw, Mapping):
        return moved(draw)
    ((kind, numbers),) = draw.items()
    return {kind: (moved(numbers[0]), share * numbers[1]) if kind == "normal" else moved(numbers)}


@functools.cache
def _normal_knots() -> NDArray[np.float64]:
    tail = math.erfc(CUT / math.sqrt(2)) / 2
    inner = map(NormalDist().inv_cdf, np.linspace(tail, 1 - tail, SEGMENTS + 1)[1:-1].tolist())
    return np.array([-CUT, *inner, CUT])


def _numbers(what: str, values: Any) -> tuple[float, ...]:
    array = check_finite(what, as_floats(what, as_plain(values)), LARGEST)
    if array.ndim != 1 or not 0 < len(array) <= MOST_CHOICES:
        raise ValueError(f"{what} must be a list of 1 to {MOST_CHOICES:,} numbers, not shape {array.shape}.")
    return tuple(array.tolist())


def _range(what: str, pair: Any) -> tuple[float, float]:
    low, high = _numbers(what, pair)
    if low > high:
        raise ValueError(f"{what} must be (low, high), but {low:g} is above {high:g}.")
    return low, high
