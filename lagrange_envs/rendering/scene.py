"""What there is to draw, and the default drawing of any mechanism."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lagrange_envs.physics.equations import Equations
from lagrange_envs.plain import FrozenDict
from lagrange_envs.rendering import labels
from lagrange_envs.rendering.annotations import annotations
from lagrange_envs.rendering.palette import SILVER
from lagrange_envs.rendering.parts import shapes_of
from lagrange_envs.rendering.shapes import Bounds, Curve, Shape
from lagrange_envs.rendering.sketch import Sketch, chain_sketch, input_efforts, longest_link, sketch_of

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
        inputs: Each input, as a fraction of its limit.
        equations: The system's, in which the default scene finds its rails, hinges, cables and thrusts.
        drawn: The numbers that the task drew for this episode, by name.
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
    inputs: Sequence[float] = ()
    equations: Equations | None = None
    drawn: Mapping[str, float] = FrozenDict()


class Scene:
    """Draws any mechanism, with its efforts. Override its methods to give a system its own look.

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
        tick = 4 * pixel
        yield Curve((-tick, tick), SILVER)
        yield Curve((-1j * tick, 1j * tick), SILVER)

    def figure(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        """What moves, from back to front."""
        efforts = pose.effort
        if pose.equations and pose.inputs:
            added = input_efforts(pose.equations, pose.inputs, pose.equations.Params(**pose.params))
            efforts = [min(max(own + more, -1.0), 1.0) for own, more in zip(efforts, added, strict=True)]
        yield from shapes_of(_sketch(pose), efforts, max(_link_width(pose), 2 * pixel), pixel)

    def labels(self, pose: Pose) -> Iterator[labels.Label]:
        """The annotations of the diagram, which is framed to fit them."""
        sketch, width = _sketch(pose), _link_width(pose)
        masses = {name: complex(*com) for name, com in pose.coms.items()}
        yield from annotations(sketch, masses, pose.q, _symbols(pose), width)


def _sketch(pose: Pose) -> Sketch:
    if equations := pose.equations:
        inputs = pose.inputs or [0.0] * len(equations.INPUTS)
        return sketch_of(equations, pose.q, inputs, equations.Params(**pose.params))
    points = [complex(*point) for point in (*pose.pivots.values(), pose.tip)]
    return chain_sketch(points, [complex(*com) for com in pose.coms.values()])


def _link_width(pose: Pose) -> float:
    """It suits the view, unless that would make the links stubby."""
    width = 0.025 * _span(pose.extent)
    longest = longest_link(pose.equations) if pose.equations else 0.0
    return min(width, 0.18 * longest) or width


def _symbols(pose: Pose) -> list[str]:
    if not pose.equations:
        return []
    symbols = pose.equations.REFERENCE["symbols"]
    return [symbols.get(joint.coordinate, joint.name).replace("$", r"\$") for joint in pose.equations.JOINTS]


def _span(extent: Bounds) -> float:
    left, right, bottom, top = extent
    return max(right - left, top - bottom) or 1.0
