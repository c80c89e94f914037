"""Shapes that recur in scenes: outlines, joints, effort arrows and the goal."""

from cmath import rect
from collections.abc import Iterator
from functools import lru_cache
from math import copysign, pi, sqrt

import numpy as np

from lagrange_envs.rendering.palette import EFFORT, GOAL, INK, PAPER, PATH, Colour
from lagrange_envs.rendering.shapes import Bar, Curve, Disc, Polygon, Shape

_MOST_SEGMENTS = 500
_SMALLEST_EFFORT = 0.02
# A torque arrow's sweep moves in steps, so that its outline can be reused.
_TORQUE_STEPS = 64
_FULL_TORQUE_SWEEP = 1.5 * pi


def arc(centre: complex, radius: float, start: float, end: float, pixel: float) -> tuple[complex, ...]:
    """Points on a circle from angle `start` to `end`, whose chords stray a third of a `pixel` at most."""
    segments = 1 + int(min(abs(end - start) * sqrt(abs(radius) / (2.7 * pixel)), _MOST_SEGMENTS))
    step = (end - start) / segments
    return tuple([centre + rect(radius, start + step * i) for i in range(segments + 1)])


@lru_cache(maxsize=256)
def link_outline(length: float, start_radius: float, end_radius: float, pixel: float) -> tuple[complex, ...]:
    """A link with round ends, from the origin to (`length`, 0)."""
    return arc(0j, start_radius, pi / 2, 3 * pi / 2, pixel) + arc(length, end_radius, -pi / 2, pi / 2, pixel)


def pin(centre: complex, radius: float, pixel: float, fill: Colour = PAPER) -> Iterator[Shape]:
    """A joint's pin, left out where it would be only a speck."""
    if radius > 1.2 * pixel:
        yield Disc(centre, radius, fill, INK)


def force_arrow(tail: complex, full: complex, effort: float, pixel: float) -> Iterator[Shape]:
    """An arrow from `tail` to `tail + effort * full`, for `effort` in [-1, 1]."""
    if abs(effort) > _SMALLEST_EFFORT and full:
        head = tail + effort * full
        head_length = min(max(0.17 * abs(full), 2.5 * pixel), abs(head - tail))
        barb = full * copysign(head_length / abs(full), effort)
        neck = head - barb
        yield Bar(tail, neck + 0.2 * barb, 0.3 * head_length, EFFORT)
        yield Polygon((0j, -barb * (1 + 0.42j), -barb * (1 - 0.42j)), EFFORT, None, head)


def torque_arrow(centre: complex, radius: float, angle: float, effort: float, pixel: float) -> Iterator[Shape]:
    """An arrow round `centre` that starts at `angle` and sweeps three quarters of a turn at full effort."""
    if abs(effort) > _SMALLEST_EFFORT:
        shaft, head = _torque_parts(radius, round(effort * _TORQUE_STEPS), pixel)
        turn = rect(1, angle)
        yield Curve([centre + turn * point for point in shaft], EFFORT)
        yield Polygon(head, EFFORT, None, centre, angle)


@lru_cache(maxsize=1024)
def _torque_parts(radius: float, steps: int, pixel: float) -> tuple[tuple[complex, ...], tuple[complex, ...]]:
    sweep = _FULL_TORQUE_SWEEP * steps / _TORQUE_STEPS
    head_sweep = copysign(min(0.5, abs(sweep)), sweep)
    neck = sweep - head_sweep
    shaft = arc(0j, 1.02 * radius, 0, neck, pixel)
    if radius > 8 * pixel:
        shaft += arc(0j, 0.98 * radius, neck, 0, pixel)  # a second hairline makes it bolder
    return shaft, tuple(rect(radius, neck) * (1 + head_sweep * corner) for corner in (0.42, 1j, -0.42))


def goal_marker(goal: complex, tolerance: float, pixel: float) -> Iterator[Shape]:
    """Cross hairs in a ring of radius `tolerance`; a plain dot where the ring would be too small to see."""
    if tolerance < 2.5 * pixel:
        yield Disc(goal, 2.5 * pixel, GOAL)
        return
    reach = tolerance + min(tolerance, 8 * pixel) + 2 * pixel
    yield Curve((goal - reach, goal + reach), GOAL)
    yield Curve((goal - 1j * reach, goal + 1j * reach), GOAL)
    yield Disc(goal, tolerance, None, GOAL)


def dashed_path(path: np.ndarray, dash: float) -> Iterator[Shape]:
    """Dashes about `dash` metres long, along a path of shape (K, 2)."""
    points = path[:, 0] + 1j * path[:, 1]
    travelled = np.cumsum(np.abs(np.diff(points, prepend=points[:1])))
    if len(points) and np.isfinite(travelled[-1]):
        count = min(1 + int(travelled[-1] / (1.7 * dash)), 1000)
        stations = (np.arange(count)[:, None] + (0, 0.6)) * travelled[-1] / count
        for ends in np.interp(stations, travelled, points).tolist():
            yield Curve(ends, PATH)
