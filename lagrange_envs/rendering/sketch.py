"""The parts of a mechanism in one pose: what the default scene draws and labels."""

from cmath import phase, rect
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from lagrange_envs.ops import dot
from lagrange_envs.physics.equations import Equations, cached_by_equations, inputs_among
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.rendering.linkage import NUDGE, Axle, Guide, centre_of_turn, evaluated, linkage_of, places, thrusts

_CURVED_RAIL_POINTS = 25


class Rail(NamedTuple):
    """`track` runs from one end of the joint's range to the other. `way` is the unit direction at the `cart`."""

    joint: int
    track: Sequence[complex]
    cart: complex
    way: complex
    has_stops: bool
    fixed: bool
    flies: bool


class Hinge(NamedTuple):
    """`heading` is the direction of what it swings, which turns by `sense` times the joint's angle."""

    joint: int
    centre: complex
    heading: float
    sense: int
    fixed: bool


class Cable(NamedTuple):
    joint: int
    anchor: complex
    load: complex


class Body(NamedTuple):
    """Links run from `root` to each of `ends`. `angle` is None unless it is known to turn."""

    root: complex
    ends: list[complex]
    com: complex
    angle: float | None = None


class Thrust(NamedTuple):
    """`way` is its unit direction, and `share` its size as a fraction of the strongest that the inputs can make."""

    point: complex
    way: complex
    share: float


class Sketch(NamedTuple):
    bodies: Sequence[Body]
    hinges: Sequence[Hinge] = ()
    rails: Sequence[Rail] = ()
    cables: Sequence[Cable] = ()
    thrusts: Sequence[Thrust] = ()


def chain_sketch(points: Sequence[complex], coms: Sequence[complex]) -> Sketch:
    """Without the equations, each body is taken to run from its pivot to the next point."""
    return Sketch([Body(root, [end], com) for (root, end), com in zip(pairwise(points), coms, strict=True)])


def sketch_of(equations: Equations, q: Sequence[float], inputs: Sequence[float], p: Any) -> Sketch:
    """`inputs` are fractions of their limits."""
    linkage, points = linkage_of(equations), places(equations, q, p)
    angles = evaluated(equations.body_angles, q, p) if equations.body_angles else ()
    bodies = [Body(pivot, [], com) for pivot, com in zip(points[::2], points[1::2], strict=True)]
    for index, angle in enumerate(angles):
        if linkage.turning[index]:
            bodies[index] = bodies[index]._replace(angle=angle)

    hinges, cables = [_hinge(equations, axle, q, p, points, angles) for axle in linkage.axles], []
    for axle, hinge in zip(linkage.axles, hinges, strict=True):
        index, point = axle.point // 2, points[axle.point]
        if axle.hoist is not None:
            cables.append(Cable(axle.hoist, hinge.centre, point))
            bodies[index] = bodies[index]._replace(root=point)
        elif axle.sense and axle.point % 2 == 0 and linkage.pivot_carriers[index] is None:  # on a massless rod
            bodies[index] = bodies[index]._replace(root=hinge.centre, ends=[point])

    forces = _thrusts(equations, q, inputs, p)
    carriers = [*linkage.pivot_carriers, *linkage.thrust_carriers, *(axle.carrier for axle in linkage.axles)]
    carried = [*(body.root for body in bodies), *(force.point for force in forces), *(each.centre for each in hinges)]
    for carrier, point in zip(carriers, carried, strict=True):
        if carrier is not None and all(abs(point - end) > 1e-6 for end in bodies[carrier].ends):
            bodies[carrier].ends.append(point)
    if linkage.pivot_carriers[-1] is not None:
        bodies.pop()  # the tip is only a point on that body
    return Sketch(bodies, hinges, [_rail(equations, guide, q, p, points) for guide in linkage.guides], cables, forces)


@cached_by_equations
def longest_link(equations: Equations) -> float:
    """At the default parameters, in the middle pose. Zero if there is no link."""
    p = equations.Params(*default_values(equations))
    middle = [(low + high) / 2 for low, high in equations.joint_ranges(p)]
    bodies = sketch_of(equations, middle, [0.0] * len(equations.INPUTS), p).bodies
    return round(max(abs(end - body.root) for body in bodies for end in (*body.ends, body.com)), 6)


def input_efforts(equations: Equations, inputs: Sequence[float], p: Any) -> list[float]:
    """For each joint, the share of their most with which motors and actuators among the inputs drive it."""
    efforts = [0.0] * len(equations.JOINTS)
    for declared, share in zip(equations.INPUTS, inputs, strict=True):
        if declared.joint is not None:
            efforts[declared.joint] = share
    if equations.input_matrix and not equations.thrusts:
        limits = inputs_among(equations, equations.effort_limits(p))
        for joint, row in enumerate(equations.input_matrix(p)):
            most = [slope * limit for slope, limit in zip(row, limits, strict=True)]
            efforts[joint] = dot(most, inputs) / (sum(map(abs, most)) or 1.0)
    return efforts


def _moved(equations: Equations, q: Sequence[float], p: Any, part: Axle | Guide, value: float) -> complex:
    """Where the part's point would be with its joint at `value`."""
    return places(equations, [*q[: part.joint], value, *q[part.joint + 1 :]], p)[part.point]


def _hinge(
    equations: Equations, axle: Axle, q: Sequence[float], p: Any, points: Sequence[complex], angles: Sequence[float]
) -> Hinge:
    point = points[axle.point]
    if not axle.sense:
        return Hinge(axle.joint, point, angles[axle.point // 2], 1, axle.fixed)
    centre = centre_of_turn(point, _moved(equations, q, p, axle, q[axle.joint] + NUDGE), axle.sense * NUDGE)
    return Hinge(axle.joint, centre, phase(point - centre), axle.sense, axle.fixed)


def _rail(equations: Equations, guide: Guide, q: Sequence[float], p: Any, points: Sequence[complex]) -> Rail:
    (low, high), gaps = equations.joint_ranges(p)[guide.joint], 1 if guide.straight else _CURVED_RAIL_POINTS - 1
    track = [_moved(equations, q, p, guide, low + (high - low) * step / gaps) for step in range(gaps + 1)]
    cart = points[guide.point]
    step = _moved(equations, q, p, guide, q[guide.joint] + NUDGE) - cart
    way = step / abs(step) if step else 1
    return Rail(guide.joint, track, cart, way, equations.JOINTS[guide.joint].has_stops, guide.fixed, guide.flies)


def _thrusts(equations: Equations, q: Sequence[float], inputs: Sequence[float], p: Any) -> list[Thrust]:
    if not equations.thrusts:
        return []
    limits = inputs_among(equations, equations.effort_limits(p))

    def at(shares: Sequence[float]) -> list[tuple[complex, complex]]:
        return thrusts(equations, q, [share * limit for share, limit in zip(shares, limits, strict=True)], p)

    now, highest, lowest = at(inputs), at([1.0] * len(limits)), at([-1.0] * len(limits))
    strongest = max(abs(vector) for _, vector in (*now, *highest, *lowest)) or 1.0
    return [
        Thrust(point, rect(1, phase(vector or full)), abs(vector) / strongest)
        for (point, vector), (_, full) in zip(now, highest, strict=True)
    ]
