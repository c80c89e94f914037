"""Checks users' recordings, and lays them end to end."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.errors import LARGEST, as_floats, check_finite
from lagrange_envs.runtime.model import Floats, Model

Indices = NDArray[np.intp]
FEWEST_SAMPLES = 5
WIDEST_WRAPPED = 1.1 * math.tau
"""Noise may have been added after the wrapping."""


class Record(NamedTuple):
    """N samples of n joints."""

    positions: Floats
    """(N, n), unwrapped."""
    efforts: Floats
    """(N, m): what acts after each sample. Zero after a recording's last."""
    firsts: Indices
    """The sample with which each recording begins."""
    spreads: Floats
    """(2n,): the standard deviation of each position and rate within the recordings."""

    def split(self, rows: Floats) -> list[Floats]:
        """An array with a row for each sample, as one for each recording."""
        return np.split(rows, self.firsts[1:])


def read_record(model: Model, positions: Any, efforts: Any, unknowns: int) -> Record:
    """`unknowns` is the number of parameters to fit."""
    if not _is_several(positions):
        pairs = [_recording(model, positions, efforts, "")]
    else:
        efforts = [None] * len(positions) if efforts is None else efforts
        if not isinstance(efforts, list | tuple | np.ndarray) or len(efforts) != len(positions):
            raise ValueError(f"positions has {len(positions)} recordings, so efforts must be a list of as many.")
        pairs = [_recording(model, each, efforts[index], f"[{index}]") for index, each in enumerate(positions)]
    courses, pushes = zip(*pairs, strict=True)
    lengths = np.array([len(course) for course in courses])
    # Each recording's first state takes two samples, and the noise must show in what is left.
    if (lengths - 2).sum() < 2 * unknowns + 1:
        raise ValueError(f"The record is too short: {lengths.sum()} samples cannot give {unknowns} parameters.")
    offsets = np.concatenate([course - course.mean(axis=0) for course in courses])
    rates = np.concatenate([np.diff(course, axis=0) for course in courses]) / model.dt
    spreads = np.concatenate([offsets.std(axis=0), rates.std(axis=0)])
    return Record(np.concatenate(courses), np.concatenate(pushes), lengths.cumsum() - lengths, spreads)


def _is_several(positions: Any) -> bool:
    """Whether it nests three deep. A list of rows is one recording."""
    for depth in range(3):
        if hasattr(positions, "ndim"):
            return depth + positions.ndim == 3 and len(positions) > 0
        if not isinstance(positions, list | tuple) or not positions:
            return False
        positions = positions[0]
    return True


def _recording(model: Model, positions: Any, efforts: Any, label: str) -> tuple[Floats, Floats]:
    n, m = model.sizes
    positions = as_floats(f"positions{label}", positions)
    if positions.ndim != 2 or positions.shape[1] != n:
        names = ", ".join(model.state_names[:n])
        raise ValueError(f"positions{label} must have shape (T + 1, {n}), for {names}; not {positions.shape}.")
    if len(positions) < FEWEST_SAMPLES:
        raise ValueError(f"positions{label} is too short: it has {len(positions)} samples, and needs {FEWEST_SAMPLES}.")
    shape = len(positions) - 1, m
    efforts = np.zeros(shape) if efforts is None else as_floats(f"efforts{label}", efforts)
    if efforts.shape != shape:
        raise ValueError(f"efforts{label} must have shape {shape}, one row fewer than positions; not {efforts.shape}.")
    check_finite(f"positions{label}", positions, LARGEST)
    check_finite(f"efforts{label}", efforts, LARGEST)
    return _unwrapped(model, positions), np.concatenate([efforts, np.zeros((1, m))])


def _unwrapped(model: Model, positions: Floats) -> Floats:
    positions = positions.copy()
    for joint, angles, (low, high) in zip(model.equations.JOINTS, positions.T, model.joint_limits, strict=True):
        if joint.slides or np.ptp(angles) > WIDEST_WRAPPED:
            continue
        angles[:] = np.unwrap(angles)
        if joint.has_stops and max(low - angles.min(), angles.max() - high) > 1:  # more than noise can explain
            angles += math.tau * round((low + high - angles.min() - angles.max()) / 2 / math.tau)
    return positions
