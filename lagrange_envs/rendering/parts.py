"""How each part of a `Sketch` looks. Every size is a multiple of `width`, that of a link."""

from cmath import phase, rect
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import cycle, pairwise
from math import copysign

from lagrange_envs.rendering.glyphs import force_arrow, link_outline, pin, torque_arrow
from lagrange_envs.rendering.palette import AMBER, BLUE, INK, SILVER, SLATE, STEEL, Colour
from lagrange_envs.rendering.shapes import Bar, Disc, Polygon, Shape
from lagrange_envs.rendering.sketch import Body, Hinge, Rail, Sketch, Thrust

_CART, _SLIDER = 2.0 + 0.95j, 1.1 + 0.75j
"""A corner of each, from its centre."""
_BOB, _WHEEL, _TORQUE, _FORCE, _THRUST = 1.15, 2.2, 2.9, 7.0, 10.0


def shapes_of(sketch: Sketch, efforts: Sequence[float], width: float, pixel: float) -> Iterator[Shape]:
    """From back to front. `efforts` has each joint's, as a fraction of its limit."""
    rails = [rail for rail in sketch.rails if not rail.flies]
    for rail in rails:
        yield from _track(rail, width, pixel)
    for hinge in sketch.hinges:
        if hinge.fixed:
            yield from _stand(hinge.centre, width, pixel)
    for rail in rails:
        yield Polygon(_box(_corner(rail) * width), SILVER, _edge(width, pixel) or SLATE, rail.cart, phase(rail.way))
    for cable in sketch.cables:
        yield Bar(cable.anchor, cable.load, width / 6, INK)

    carts = [rail.cart for rail in rails]
    bodies = [body for body in sketch.bodies if not (_is_lump(body, width) and body.com in carts)]
    for body, colour in zip(bodies, cycle((BLUE, AMBER, STEEL))):
        yield from _body(body, colour, width, pixel)
    for thrust in sketch.thrusts:
        yield from _thruster(thrust, width, pixel)
    for hinge in sketch.hinges:
        yield from _pin_and_torque(hinge, efforts[hinge.joint], width, pixel)

    for rail in rails:
        front = rail.cart + copysign(_corner(rail).real * width, efforts[rail.joint]) * rail.way
        yield from force_arrow(front, _FORCE * width * rail.way, efforts[rail.joint], pixel)
    for joint, anchor, load in sketch.cables:
        way = rect(width, phase(load - anchor))
        yield from force_arrow(load + copysign(_BOB, efforts[joint]) * way, _FORCE * way, efforts[joint], pixel)


def _edge(width: float, pixel: float) -> Colour | None:
    """An outline would swallow a thin shape's colour."""
    return INK if width > 3.5 * pixel else None


def _corner(rail: Rail) -> complex:
    return _CART if rail.fixed else _SLIDER


@lru_cache(maxsize=256)
def _box(corner: complex) -> tuple[complex, ...]:
    return corner, -corner.conjugate(), -corner, corner.conjugate()


def _track(rail: Rail, width: float, pixel: float) -> Iterator[Shape]:
    """It overhangs the range by half a cart, so that the cart just touches a stop. An end of travel is paler."""
    track, corner = rail.track, _corner(rail) * width
    for start, end in pairwise(track):
        yield Bar(start, end, 0.35 * width, STEEL)
    for end, inner in ((track[0], track[1]), (track[-1], track[-2])):
        outward, thickness = rect(1, phase(end - inner)), (0.6 if rail.has_stops else 0.3) * width
        buffer, across = end + (corner.real + thickness / 2) * outward, 1.2j * corner.imag * outward
        yield Bar(end, buffer, 0.35 * width, STEEL)
        yield Bar(buffer - across, buffer + across, thickness, SLATE if rail.has_stops else STEEL)


def _stand(centre: complex, width: float, pixel: float) -> Iterator[Shape]:
    """The textbook's triangle on hatched ground."""
    foot = centre - 2j * width
    yield Polygon((0j, (1.2 - 2j) * width, (-1.2 - 2j) * width), SILVER, STEEL, centre)
    if _edge(width, pixel):
        for step in range(-2, 4):
            top = foot + 0.7 * (step - 0.2) * width
            yield Bar(top, top - (0.55 + 0.55j) * width, 0.1 * width, STEEL)
    yield Bar(foot - 2 * width, foot + 2 * width, 0.2 * width, SLATE)


def _is_lump(body: Body, width: float) -> bool:
    return all(abs(point - body.root) < 0.01 * width for point in (*body.ends, body.com))


def _body(body: Body, colour: Colour, width: float, pixel: float) -> Iterator[Shape]:
    root, ends, com, angle = body
    edge = _edge(width, pixel)
    if angle is not None and _is_lump(body, width):
        yield Disc(com, _WHEEL * width, colour, INK)
        yield Bar(com, com + rect(_WHEEL * width, angle), 0.3 * width, INK)
        return

    ends = [end for end in ends if abs(end - root) > 0.01 * width] or [com]
    yield Bar(root, com, width / 3, STEEL)
    for end in ends:
        # Rounded, so that a rigid link finds its outline in the cache.
        outline = link_outline(round(abs(end - root), 6), width / 2, width / 2, pixel)
        yield Polygon(outline, colour, edge, root, phase(end - root))
    if len(ends) == 1 and abs(ends[0] - com) < 0.01 * width:
        yield Disc(com, _BOB * width, colour, edge)
    if edge:
        yield Disc(com, 0.22 * width, SLATE)


def _pin_and_torque(hinge: Hinge, effort: float, width: float, pixel: float) -> Iterator[Shape]:
    if _edge(width, pixel):
        yield Disc(hinge.centre, 0.7 * width, SLATE, INK)
        yield from pin(hinge.centre, 0.32 * width, pixel)
    else:
        yield Disc(hinge.centre, 0.55 * width, INK)
    yield from torque_arrow(hinge.centre, _TORQUE * width, hinge.heading, hinge.sense * effort, pixel)


def _thruster(thrust: Thrust, width: float, pixel: float) -> Iterator[Shape]:
    """A motor with its propeller."""
    point, way, share = thrust
    step = width * way
    hub = point + 1.2 * step
    if width > 2.5 * pixel:
        yield Bar(point - 0.7 * step, hub, 1.1 * width, SLATE, INK)
        yield Bar(hub - 2.6j * step, hub + 2.6j * step, 0.4 * width, INK)
    else:
        hub = point + 0.5 * step
    yield from force_arrow(hub, _THRUST * step, share, pixel)
