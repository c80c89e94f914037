"""Checks an observation or an action, and gives it a row for each env."""

from numpy.typing import ArrayLike

from lagrange_envs.errors import LARGEST, as_floats, check_finite
from lagrange_envs.runtime.model import Floats


def as_rows(what: str, value: ArrayLike, count: int, size: int) -> Floats:
    """(count, size). A single env's row may come without its leading axis."""
    array = as_floats(what, value)
    usual = (size,) if count == 1 else (count, size)
    if array.shape not in (usual, (count, size)):
        raise ValueError(f"{what} must have shape {usual}, not {array.shape}.")
    return check_finite(what, array, LARGEST).reshape(count, size)
