"""Checks on users' input that name the cause, and the error that a failed simulation raises."""

import difflib
import math
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

FLOAT64 = np.dtype(np.float64)
LARGEST = 1e12
"""No state component or parameter may be larger in magnitude."""


class SimulationError(ValueError):
    """The motion diverged, or the parameters are too stiff to integrate."""


class UnknownOption(ValueError, TypeError):
    """Also the TypeError that Python would raise, by which libraries such as TorchRL probe for keywords."""


class NoEpisodeYet(ResetNeeded, AttributeError):
    """An attribute of the episode was read before the first reset. `hasattr` answers, and does not raise."""


def check_choice(what: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(f"Unknown {what} {value!r}. {suggestion(value, choices)}")


def suggestion(value: Any, choices: Collection[str]) -> str:
    nearest = difflib.get_close_matches(str(value), list(choices), n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{hint}Valid choices: {', '.join(choices) or 'none'}."


def is_number(value: Any, kind: type = Real) -> bool:
    """Python counts booleans as numbers, and NumPy its time spans, but nobody means them as such."""
    return isinstance(value, kind) and not isinstance(value, bool | np.timedelta64)


def check_integer(what: str, value: Any, low: int, high: int) -> int:
    if not is_number(value, Integral) or not low <= value <= high:
        raise ValueError(f"{what} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def check_number(what: str, value: Any, low: float = 0.0, high: float = LARGEST) -> float:
    if not is_number(value) or not low <= value <= high or LARGEST**2 < value < math.inf:
        raise ValueError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def check_mapping(what: str, value: Any, names: Collection[str]) -> dict[str, Any]:
    """A copy of a mapping whose keys are all among `names`. None counts as empty."""
    if not isinstance(value, Mapping | None):
        raise ValueError(f"{what} must be a dict with keys among {', '.join(names)}; not {value!r}.")
    return {check_choice(f"name in {what}", name, names): entry for name, entry in (value or {}).items()}


def check_pair(what: str, value: Any, meaning: str) -> tuple[Any, Any]:
    is_ordered = isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes)
    if not is_ordered or np.asarray(value, object).shape != (2,):
        raise ValueError(f"{what} must be {meaning}, not {value!r:.80}.")
    return value[0], value[1]


def as_floats(what: str, value: Any) -> NDArray[np.float64]:
    """Real numbers as a C-contiguous float64 ndarray, which may be the caller's own."""
    if type(value) is np.ndarray and value.dtype is FLOAT64 and value.flags.carray:
        return value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{what} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{what} must hold real numbers, not {array.dtype} ({value!r:.60}).")
    return np.array(array, FLOAT64, order="C")


def check_finite(what: str, array: NDArray[np.float64], largest: float = math.inf) -> NDArray[np.float64]:
    bad = ~(np.abs(array) < largest)
    if bad.any():
        index = tuple(int(i) for i in np.argwhere(bad)[0])
        size = "" if largest == math.inf else f" and below {largest:g} in size"
        raise ValueError(f"{what} must be finite{size}, but has {array[index]}{f' at {index}' if index else ''}.")
    return array
