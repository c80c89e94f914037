"""How the cart pendulum looks."""

from cmath import rect
from collections.abc import Iterator
from functools import lru_cache
from math import copysign, floor, log10, pi, sin

from lagrange_envs.rendering import labels
from lagrange_envs.rendering.glyphs import force_arrow, pin
from lagrange_envs.rendering.palette import AMBER, BLUE, COORDINATE, EFFORT, INK, SILVER, SLATE, STEEL
from lagrange_envs.rendering.scene import Params, Pose, Scene
from lagrange_envs.rendering.shapes import Bar, Bounds, Disc, Polygon, Shape

# The cart's proportions, in cart lengths. The pivot is at its centre.
_HALF_HEIGHT = 0.2
_WHEEL_RADIUS = 0.11
_AXLE = 0.29 - 0.23j
_RAIL_TOP = _AXLE.imag - _WHEEL_RADIUS

_SHORTEST_READABLE_POLE = 22  # pixels


class CartPendulumScene(Scene):
    """A cart on a ruled rail, whose red marks are the limits for the cart's centre."""

    trace_length = 0
    diagram_pose = (0.7, 0.5)

    def view(self, params: Params, extent: Bounds) -> Bounds:
        reach = params["pole_length"] + 0.3 * _cart_length(params)
        half_width = params["rail_limit"] + max(reach, 0.6 * _cart_length(params))
        return -half_width, half_width, -1.1 * reach, 1.1 * reach

    def backdrop(self, params: Params, pixel: float) -> Iterator[Shape]:
        length, limit = _cart_length(params), params["rail_limit"]
        thickness = max(0.07 * length, pixel)
        rail = 1j * (_RAIL_TOP * length - thickness / 2)
        overhang = limit + 0.5 * length
        spacing = 10.0 ** floor(log10(limit or 1)) / 2
        if spacing > 10 * pixel:
            for tick in range(-int(limit / spacing), int(limit / spacing) + 1):
                top = rail + tick * spacing
                yield Bar(top, top - 0.2j * length, 0.02 * length, SILVER)
        yield Bar(rail, rail - 1j * max(0.34 * length, 3 * pixel), 0.035 * length, STEEL)
        yield Bar(rail - overhang, rail + overhang, thickness, STEEL)
        for end in (rail - limit, rail + limit):
            yield Bar(end, end - 1j * max(0.34 * length, 4 * pixel), thickness, EFFORT)

    def figure(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        length, pivot, tip = _cart_length(pose.params), complex(pose.q[0]), complex(*pose.tip)
        force = pose.effort[0]
        yield from force_arrow(pivot + copysign(0.5 * length, force), 1.3 * length, force, pixel)
        if length < 16 * pixel:
            yield Bar(pivot - length / 2, pivot + length / 2, max(2 * _HALF_HEIGHT * length, 3 * pixel), BLUE)
        else:
            yield Polygon(_cart_outline(length), BLUE, INK, pivot)
            for axle in (_AXLE, -_AXLE.conjugate()):
                yield Disc(pivot + length * axle, _WHEEL_RADIUS * length, SLATE, INK)
        if pose.params["pole_length"] < _SHORTEST_READABLE_POLE * pixel:
            # A pole of a few pixels hides its angle, so a pale needle prolongs it.
            yield Bar(tip, pivot + 1j * rect(_SHORTEST_READABLE_POLE * pixel, pose.q[1]), pixel, STEEL)
        yield Bar(pivot, tip, max(0.075 * length, 1.8 * pixel), INK)
        yield Disc(tip, max(0.16 * length, 2 * pixel), AMBER, INK)
        yield from pin(pivot, 0.065 * length, pixel)

    def labels(self, pose: Pose) -> Iterator[labels.Label]:
        length, pole = _cart_length(pose.params), pose.params["pole_length"]
        (x, theta), tip = pose.q, complex(*pose.tip)
        pivot, below = complex(x), -0.85j * length
        yield from labels.guide(below * 1.1, 0.8j * pole)
        yield from labels.guide(pivot, pivot + below * 1.1)
        yield labels.Line((below, pivot + below), "arrow", COORDINATE)
        yield labels.Text(pivot / 2 + below, -1j, "$x$", COORDINATE)
        yield from labels.angle(pivot, 0.65 * pole, pi / 2, theta, r"$\theta$")
        yield from labels.dimension(pivot, tip, copysign(0.4 * length, sin(theta)), "$l$")
        yield labels.MassMark(tip)
        outward = rect(0.17 * length, theta) * 1j
        yield labels.Text(tip + outward, outward, "$m_2$")
        yield labels.MassMark(pivot)
        yield labels.Text(pivot + 0.12 * length, 1, "$m_1$")
        yield from labels.vector(pivot + 0.5 * length, pivot + 1.2 * length, "$F$", EFFORT)


def _cart_length(params: Params) -> float:
    """No parameter gives it, so it is chosen to suit the rail and the pole."""
    return 0.1 * params["rail_limit"] + 0.4 * params["pole_length"]


@lru_cache(maxsize=256)
def _cart_outline(length: float) -> tuple[complex, ...]:
    right = (0.5 - _HALF_HEIGHT * 1j, 0.5 + (_HALF_HEIGHT - 0.05) * 1j, 0.45 + _HALF_HEIGHT * 1j)
    return tuple(length * point for point in (*right, *(-point.conjugate() for point in reversed(right))))
