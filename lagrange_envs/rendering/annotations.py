"""The labels of a `Sketch`: its masses, its coordinates and the axes."""

from cmath import phase, rect
from collections.abc import Iterator, Mapping, Sequence

from lagrange_envs.rendering import labels
from lagrange_envs.rendering.palette import COORDINATE, EFFORT
from lagrange_envs.rendering.sketch import Sketch


def annotations(
    sketch: Sketch, masses: Mapping[str, complex], q: Sequence[float], symbols: Sequence[str], width: float
) -> Iterator[labels.Label]:
    """`symbols` name the joints, and `width` is that of a link."""
    for (name, com), body in zip(masses.items(), sketch.bodies, strict=False):
        far = max([com, *body.ends], key=lambda point: abs(point - body.root)) - body.root
        side = 1j * rect(1, phase(far)) if abs(far) > width else 1 + 1j
        yield labels.MassMark(com)
        yield labels.Text(com + 1.1 * width * side, side, name)
    for joint, centre, heading, sense, _ in sketch.hinges:
        turned = sense * q[joint]
        yield from labels.angle(centre, 3.4 * width, heading - turned, turned, symbols[joint])
    for rail in sketch.rails:
        tail = rail.cart + ((3 - 6j) * width if rail.flies else -2j * width * rail.way)
        yield from labels.vector(tail, tail + 3 * width * rail.way, symbols[rail.joint], COORDINATE)
    for number, (point, way, _) in enumerate(sketch.thrusts, 1):
        yield labels.Text(point + 6.5 * width * way, way, f"$F_{{{number}}}$", EFFORT)
    for joint, anchor, load in sketch.cables:
        yield from labels.dimension(anchor, load, -2.5 * width, symbols[joint], COORDINATE)

    # In a corner, as the origin is often under a joint.
    points = [point for body in sketch.bodies for point in (body.root, *body.ends, body.com)]
    corner = complex(min(point.real for point in points), min(point.imag for point in points))
    yield from labels.axes(corner - (7 + 4.5j) * width, 3 * width)
