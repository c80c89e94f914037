"""How the excavator looks. Parts that no parameter describes are sized by the link that carries them."""

from cmath import phase, rect
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from math import pi, sin, sqrt, tau

from lagrange_envs.rendering import labels
from lagrange_envs.rendering.glyphs import link_outline, pin, torque_arrow
from lagrange_envs.rendering.palette import AMBER, INK, SILVER, SLATE, STEEL, Colour
from lagrange_envs.rendering.scene import Params, Pose, Scene
from lagrange_envs.rendering.shapes import Bar, Bounds, Disc, Ground, Polygon, Shape

_LINKS = ("boom", "stick", "bucket")

_SKY = (236, 244, 251)
_GLASS = (186, 218, 238)
_OCHRE = (214, 142, 28)
_CRUST = (140, 110, 78)
_STONE = (190, 164, 126)
_STRATA = ((226, 205, 170), (218, 195, 158), (210, 185, 147))

# Outlines and pins, in lengths of their link, which runs from 0 to 1.
_BOOM = (
    *(-0.034 + 0.008j, -0.018 + 0.036j, 0.34 + 0.255j, 0.41 + 0.282j, 0.48 + 0.28j, 0.56 + 0.254j),
    *(1.014 + 0.028j, 1.03, 1.02 - 0.024j, 0.99 - 0.03j),
    *(0.52 + 0.135j, 0.46 + 0.147j, 0.4 + 0.135j, 0.012 - 0.034j, -0.02 - 0.028j),
)
_STICK = (
    *(-0.3 + 0.1j, -0.29 + 0.16j, 0.02 + 0.19j, 0.14 + 0.18j, 1.01 + 0.048j),
    *(1.05, 1.01 - 0.048j, 0.02 - 0.075j, -0.06 - 0.06j),
)
_BUCKET = (
    *(-0.08 - 0.06j, -0.21 + 0.13j, -0.15 + 0.23j, -0.02 + 0.25j, 0.43j, 0.08 + 0.57j, 0.2 + 0.65j),
    *(0.35 + 0.66j, 0.49 + 0.59j, 0.6 + 0.48j, 0.88 + 0.14j, 0.78 + 0.02j, 0.44 - 0.02j, 0.12 - 0.12j),
)
_TEETH = (0.7 + 0.22j, 0.78 + 0.28j, 0.9 + 0.17j, 1 + 0j, 0.81 + 0.09j)
_BOOM_EYE, _BOOM_LUG = 0.42 + 0.17j, 0.5 + 0.295j
_STICK_HEEL, _STICK_LUG, _ROCKER_PIVOT = -0.26 + 0.125j, 0.08 + 0.22j, 0.8
_BUCKET_EAR = -0.14 + 0.15j

# The body, in units that make the boom's pivot 1 above the bottom of the tracks.
_BOOM_CYLINDER_FOOT = 0.2 - 0.33j
_TAIL, _ROOF = -2.0, 1.3
_HOUSE = (-0.05 - 0.42j, -0.05 + 0.05j, -1.25 + 0.05j, -1.25 + 0.3j, -1.75 + 0.3j, -1.9 + 0.16j, -1.9 - 0.42j)
_COUNTERWEIGHT = (-1.6 - 0.46j, -1.6 - 0.08j, -1.96 - 0.08j, -1.96 - 0.32j, -1.86 - 0.46j)
_CAB = (-0.2 - 0.34j, -0.16 + 0.3j, -0.4 + 1.2j, -1.2 + 1.2j, -1.28 + 1.1j, -1.28 - 0.34j)
_WINDOWS = (
    (-0.28 - 0.08j, -0.25 + 0.3j, -0.46 + 1.1j, -0.84 + 1.1j, -0.84 + 0.22j, -0.6 - 0.08j),
    (-0.92 + 0.36j, -0.92 + 1.1j, -1.15 + 1.1j, -1.2 + 1.04j, -1.2 + 0.36j),
)
_BRACKET = (-0.14 - 0.46j, -0.14 + 0.1j, 0.06 + 0.1j, 0.28 - 0.3j, 0.26 - 0.46j)


class ExcavatorScene(Scene):
    """A tracked excavator on a section through the soil."""

    trace_length = 500
    trace_stride = 5
    diagram_pose = (0.6, -1.3, -0.9)

    def view(self, params: Params, extent: Bounds) -> Bounds:
        size = _body_size(params)
        left, right = _TAIL * size, sum(params[f"{link}_length"] for link in _LINKS)
        bottom = top = low = high = 0.0
        for link in _LINKS:
            low, high, length = (
                low + params[f"{link}_min"],
                high + params[f"{link}_max"],
                params[f"{link}_length"],
            )
            top += length * _highest_sine(low, high)
            bottom -= length * _highest_sine(-high, -low)
        margin = 0.03 * right
        bottom, top = min(bottom, -size, params["ground_height"]), max(top, _ROOF * size)
        return left - margin, right + margin, bottom - margin, top + margin

    def backdrop(self, params: Params, pixel: float) -> Iterator[Shape]:
        size, ground = _body_size(params), params["ground_height"]
        yield Ground(float("inf"), _SKY)
        if ground < -size - pixel:
            top, base = -1j * size, 1j * ground
            bench = top - 2.1 * size, top + 0.3 * size, base + 0.4 * size, base - 2.2 * size
            yield Polygon(bench, _STRATA[0], _CRUST)
        yield from _soil(ground, size, pixel)
        yield from _tracks(size, pixel)
        yield from _body(size, pixel)

    def figure(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        params, (boom_angle, stick_angle, bucket_angle) = pose.params, pose.q
        stick_angle += boom_angle
        bucket_angle += stick_angle
        boom, stick, bucket = params["boom_length"], params["stick_length"], params["bucket_length"]
        elbow, wrist, tip = (
            complex(*pose.pivots["stick"]),
            complex(*pose.pivots["bucket"]),
            complex(*pose.tip),
        )
        bore = 0.042 * boom
        detailed = bore > 2.5 * pixel
        edge = INK if detailed else _OCHRE

        yield from self.actuators(pose, bore, pixel)
        yield _part(_BUCKET, bucket, SLATE, INK, wrist, bucket_angle)
        if detailed:
            yield _part(_TEETH, bucket, SILVER, INK, wrist, bucket_angle)
        else:
            yield Bar(wrist + (tip - wrist) * _TEETH[1], tip, pixel, INK)
        yield _part(_STICK, stick, AMBER, edge, elbow, stick_angle)
        yield _part(_BOOM, boom, AMBER, edge, 0j, boom_angle)

        for pivot in (0j, elbow, wrist):
            yield from pin(pivot, 0.4 * bore, pixel, SILVER)
        yield from self.efforts(pose, pixel)

    def actuators(self, pose: Pose, bore: float, pixel: float) -> Iterator[Shape]:
        """What lies behind the links. These cylinders are for show."""
        boom, elbow, wrist = pose.params["boom_length"], complex(*pose.pivots["stick"]), complex(*pose.pivots["bucket"])
        foot, heel = _BOOM_CYLINDER_FOOT * _body_size(pose.params), elbow + (wrist - elbow) * _STICK_HEEL
        yield from cylinder(foot, elbow * _BOOM_EYE, 0.3 * boom, bore, pixel)
        yield from cylinder(elbow * _BOOM_LUG, heel, 0.27 * boom, bore, pixel)
        if bore > 2.5 * pixel:
            stick, bucket = wrist - elbow, complex(*pose.tip) - wrist
            rocker, ear = elbow + stick * _ROCKER_PIVOT, wrist + bucket * _BUCKET_EAR
            joint = knuckle(rocker, ear, 0.13 * abs(stick) + 0.19 * abs(bucket))
            yield from cylinder(elbow + stick * _STICK_LUG, joint, 0.42 * abs(stick), 0.85 * bore, pixel)
            yield from linkage(rocker, joint, ear, 0.85 * bore, pixel)

    def efforts(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        for pivot, angle, effort in zip(pose.pivots.values(), accumulate(pose.q), pose.effort, strict=True):
            yield from torque_arrow(complex(*pivot), 0.11 * pose.params["boom_length"], angle, effort, pixel)

    def labels(self, pose: Pose) -> Iterator[labels.Label]:
        gap = 0.1 * pose.params["boom_length"]
        ends = [complex(*point) for point in (*pose.pivots.values(), pose.tip)]
        yield from labels.axes(0j, 4.5 * gap)
        heading = 0.0
        for index, link in enumerate(_LINKS):
            number, pivot, end, com = index + 2, ends[index], ends[index + 1], complex(*pose.coms[link])
            radius = 3.2 * gap if link == "boom" else 2.3 * gap
            yield from labels.angle(pivot, radius, heading, pose.q[index], rf"$\theta_{number}$")
            heading += pose.q[index]
            yield from labels.guide(pivot, end)
            yield from labels.dimension(pivot, end, -0.9 * gap, f"$a_{number}$")
            yield labels.Line((pivot, com))
            yield labels.Text(pivot + 0.6 * (com - pivot), 1j * (com - pivot), f"$r_{number}$")
            yield labels.MassMark(com)
            offset = phase(com - pivot) - heading
            yield from labels.angle(pivot, 0.78 * abs(com - pivot), heading, offset, rf"$\alpha_{number}$", INK)


def _body_size(params: Params) -> float:
    """The height of the boom's pivot above the bottom of the tracks: on the ground, within reason."""
    return min(max(-params["ground_height"], 0.3 * params["boom_length"]), 0.6 * params["boom_length"])


def _highest_sine(low: float, high: float) -> float:
    return 1.0 if (pi / 2 - low) % tau <= high - low else max(sin(low), sin(high))


@lru_cache(maxsize=256)
def _scaled(outline: tuple[complex, ...], size: float) -> tuple[complex, ...]:
    return tuple([size * point for point in outline])


def _part(
    outline: tuple[complex, ...],
    size: float,
    fill: Colour,
    edge: Colour,
    pivot: complex = 0j,
    angle: float = 0.0,
) -> Polygon:
    return Polygon(_scaled(outline, size), fill, edge, pivot, angle)


def cylinder(foot: complex, eye: complex, barrel: float, bore: float, pixel: float) -> Iterator[Shape]:
    """A barrel of fixed length on `foot`, and a rod that slides out of it to `eye`."""
    gland = foot + rect(min(barrel, abs(eye - foot)), phase(eye - foot))
    yield Bar(gland, eye, 0.55 * bore, STEEL)
    yield Bar(foot, gland, bore, INK)
    yield from pin(foot, 0.5 * bore, pixel, STEEL)


def knuckle(rocker: complex, ear: complex, link: float) -> complex:
    """Where two links of equal length meet, one from the stick and one from the bucket."""
    rise = sqrt(max(link**2 - abs(ear - rocker) ** 2 / 4, 0))
    return (rocker + ear) / 2 + 1j * rect(rise, phase(ear - rocker))


def linkage(rocker: complex, joint: complex, ear: complex, bore: float, pixel: float) -> Iterator[Shape]:
    yield Bar(rocker, joint, 0.6 * bore, SLATE)
    yield Bar(ear, joint, 0.6 * bore, SLATE)
    yield from pin(joint, 0.45 * bore, pixel, SILVER)


def _soil(ground: float, size: float, pixel: float) -> Iterator[Shape]:
    yield Ground(ground, _CRUST)
    for layer, colour in enumerate(_STRATA):
        yield Ground(ground - max(0.03 * size, pixel) - 0.6 * size * layer, colour)
    if size > 30 * pixel:
        # Multiples of irrational numbers scatter the stones evenly, and alike every time. They lie below
        # the depth of a dig, clear of the trace.
        for stone in range(70):
            across, down = (stone * 0.7549) % 1, (stone * 0.5698) % 1
            centre = 1j * ground + size * complex(10 * across - 4, -0.42 - 1.4 * down)
            yield Disc(centre, size * (0.014 + 0.008 * (stone % 3)), _STONE)


def _tracks(size: float, pixel: float) -> Iterator[Shape]:
    rear, length, radius = size * (-1.62 - 0.78j), 1.55 * size, 0.22 * size
    yield Bar(size * (-1.3 - 0.52j), size * (-0.4 - 0.52j), 0.2 * size, STEEL, INK)
    yield Polygon(link_outline(length, radius, radius, pixel), INK, None, rear)
    if size > 30 * pixel:
        for shoe in range(13):
            top = rear + length * shoe / 12 + 1j * radius
            yield Bar(top, top + 0.025j * size, 0.06 * size, INK)
        yield Polygon(link_outline(length, 0.72 * radius, 0.72 * radius, pixel), SLATE, None, rear)
        for roller in range(1, 5):
            yield Disc(rear + length * roller / 5 - 0.4j * radius, 0.33 * radius, STEEL, INK)
    for wheel in (rear, rear + length):
        yield Disc(wheel, 0.7 * radius, STEEL)
        yield from pin(wheel, 0.22 * radius, pixel, SLATE)


def _body(size: float, pixel: float) -> Iterator[Shape]:
    detailed = size > 30 * pixel
    edge = INK if detailed else _OCHRE
    yield Bar(size * (-1.58 + 0.3j), size * (-1.58 + 0.56j), 0.06 * size, SLATE)
    yield _part(_HOUSE, size, AMBER, edge)
    yield _part(_COUNTERWEIGHT, size, SLATE, INK)
    yield _part(_CAB, size, AMBER, edge)
    for window in _WINDOWS:
        yield _part(window, size, _GLASS, INK if detailed else STEEL)
    yield Bar(size * (-1.26 + 1.23j), size * (-0.32 + 1.23j), 0.07 * size, SLATE)
    yield _part(_BRACKET, size, SLATE, INK)
    if detailed:
        for louvre in (0.04j, 0.11j, 0.18j):
            yield Bar(size * (louvre - 1.72), size * (louvre - 1.4), 0.025 * size, SLATE)
        yield Bar(size * (-0.84 + 0.06j), size * (-0.98 + 0.06j), 0.03 * size, INK)
