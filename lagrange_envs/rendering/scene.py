"""What there is to draw, and the default drawing of any mechanism."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np

from lagrange_envs.rendering import labels
from lagrange_envs.rendering.glyphs import pin
from lagrange_envs.rendering.palette import AMBER, BLUE, INK, SILVER, SLATE, STEEL
from lagrange_envs.rendering.shapes import Bar, Bounds, Curve, Disc, Shape

Params = Mapping[str, float]
Position = tuple[float, float]


class Pose(NamedTuple):
    """Everything that one frame shows, in metres and radians.

    Attributes:
        params: The system's parameters.
        q: Joint coordinates.
        effort: For each joint, the applied effort as a fraction of its limit; 0 if undriven.
        pivots: Each body's pivot, in chain order.
        coms: Each body's centre of mass, in chain order.
        tip: The point that tasks steer.
        extent: The box that the mechanism can sweep.
        goal: Where the tip should be.
        tolerance: The radius about the goal that counts as reaching it.
        path: The whole course of a moving goal, shape (K, 2).
        trace: Recent tip positions, oldest first.
    """

    params: Params
    q: Sequence[float]
    effort: Sequence[float]
    pivots: Mapping[str, Position]
    coms: Mapping[str, Position]
    tip: Position
    extent: Bounds
    goal: Position | None = None
    tolerance: float = 0.0
    path: np.ndarray | None = None
    trace: Sequence[Position] = ()


class Scene:
    """Draws any chain of bodies as links and pins. Override its methods to give a system its own look.

    `pixel` is the side of one pixel in metres: use it to keep strokes visible, and to leave out
    detail, in small frames. The painter adds the goal, its path and the tip's trace.

    Attributes:
        trace_length: How many of the latest tip positions the trace spans; 0 for no trace.
        trace_stride: Every how many of them are joined. A slow tip needs few.
        diagram_pose: The joint values of the diagram and the worked example; None for a general one.
    """

    trace_length = 50
    trace_stride = 1
    diagram_pose: tuple[float, ...] | None = None

    def view(self, params: Params, extent: Bounds) -> Bounds:
        """The box that must be in the frame. The painter centres it, at one scale for both axes."""
        left, right, bottom, top = extent
        margin = 0.06 * _span(extent)
        return left - margin, right + margin, bottom - margin, top + margin

    def backdrop(self, params: Params, pixel: float) -> Iterator[Shape]:
        """What stands still, from back to front. It is drawn once and cached."""
        tick = 5 * pixel
        yield Curve((-tick, tick), STEEL)
        yield Curve((-1j * tick, 1j * tick), STEEL)

    def figure(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        """What moves, from back to front."""
        width = max(0.025 * _span(pose.extent), 2 * pixel)
        joints = [complex(*point) for point in (*pose.pivots.values(), pose.tip)]
        coms = [complex(*point) for point in pose.coms.values()]
        for (pivot, end), com, colour in zip(pairwise(joints), coms, cycle((BLUE, AMBER, SILVER))):
            yield Bar(pivot, com, width / 3, STEEL)
            yield Bar(pivot, end, width, colour, INK if width > 4 * pixel else None)
            yield Disc(pivot, 0.7 * width, colour, INK)
            yield from pin(pivot, 0.25 * width, pixel)
            yield Disc(com, 0.3 * width, SLATE)
        yield Disc(joints[-1], 0.6 * width, INK)

    def labels(self, pose: Pose) -> Iterator[labels.Label]:
        """The annotations of the diagram, which is framed to fit them."""
        yield from labels.axes(0j, 0.15 * _span(pose.extent))
        for (name, com), side in zip(pose.coms.items(), cycle((-1 + 1j, 1 - 1j))):
            yield from labels.mass(complex(*com), side, name)


def _span(extent: Bounds) -> float:
    left, right, bottom, top = extent
    return max(right - left, top - bottom) or 1.0
