"""The parts of a mechanism in one pose: what the default scene draws and labels."""

from cmath import phase, rect
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from lagrange_envs.ops import dot
from lagrange_envs.physics.equations import Equations, cached_by_equations, inputs_among
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.rendering.linkage import Guide, evaluated, linkage_of, places, radius_of, thrusts, with_joint

_CURVED_RAIL_GAPS, _NUDGE = 24, 1e-4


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

    hinges, cables, rods = [], [], []
    for axle in linkage.axles:
        (centre, point), index = radius_of(equations, axle, q, p), axle.point // 2
        heading = phase(point - centre) if axle.sense else angles[index]
        hinges.append(Hinge(axle.joint, centre, heading, axle.sense or 1, axle.fixed))
        if axle.beyond:
            rods.append(Body(centre, [point], centre))
        elif axle.hoist is not None:
            cables.append(Cable(axle.hoist, centre, point))
            bodies[index] = bodies[index]._replace(root=point)
        elif axle.sense and axle.point % 2 == 0 and linkage.pivot_carriers[index] is None:  # it names no pivot
            bodies[index] = bodies[index]._replace(root=centre, ends=[point])

    forces = _thrusts(equations, q, inputs, p)
    carriers = [*linkage.pivot_carriers, *linkage.thrust_carriers, *(axle.carrier for axle in linkage.axles)]
    carried = [*(body.root for body in bodies), *(force.point for force in forces), *(each.centre for each in hinges)]
    for carrier, point in zip(carriers, carried, strict=True):
        if carrier is not None and all(abs(point - end) > 1e-6 for end in bodies[carrier].ends):
            bodies[carrier].ends.append(point)
    if linkage.pivot_carriers[-1] is not None:
        bodies.pop()  # the tip is only a point on that body
    rails = [_rail(equations, guide, q, p) for guide in linkage.guides]
    return Sketch([*bodies, *rods], hinges, rails, cables, forces)


@cached_by_equations
def longest_link(equations: Equations) -> float:
    """At the default parameters, in the middle pose. Zero if there is no link."""
    p = equations.Params(*default_values(equations))
    middle = [float(low + high) / 2 for low, high in equations.joint_ranges(p)]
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
            efforts[joint] = float(dot(most, inputs) / (sum(map(abs, most)) or 1.0))
    return efforts


def _rail(equations: Equations, guide: Guide, q: Sequence[float], p: Any) -> Rail:
    def at(value: float) -> complex:
        return places(equations, with_joint(q, guide.joint, value), p)[guide.point]

    (low, high), gaps = equations.joint_ranges(p)[guide.joint], 1 if guide.straight else _CURVED_RAIL_GAPS
    track = [at(float(low + (high - low) * gap / gaps)) for gap in range(gaps + 1)]
    cart = at(q[guide.joint])
    step = at(q[guide.joint] + _NUDGE) - cart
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
