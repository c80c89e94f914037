"""How the RPR arm looks."""

from cmath import rect
from collections.abc import Iterator

from lagrange_envs.rendering import labels
from lagrange_envs.rendering.glyphs import force_arrow, link_outline, pin, torque_arrow
from lagrange_envs.rendering.palette import AMBER, BLUE, COORDINATE, INK, MIST, OBSTACLE, SILVER, SLATE, STEEL
from lagrange_envs.rendering.scene import Params, Pose, Scene
from lagrange_envs.rendering.shapes import Bar, Bounds, Curve, Disc, Polygon, Shape

_WIDTH = 0.07  # of the first link, as a fraction of the arm's reach


class RPRArmScene(Scene):
    """The arm on a disc that shows its reach. The wrist travels on a guide between the slide's two stops."""

    diagram_pose = (0.7, 0.38, -1.0)

    def view(self, params: Params, extent: Bounds) -> Bounds:
        half = 1.06 * _reach(params)
        return -half, half, -half, half

    def backdrop(self, params: Params, pixel: float) -> Iterator[Shape]:
        reach = _reach(params)
        width = _WIDTH * reach
        yield Disc(0j, reach, MIST)
        yield Polygon(tuple(width * point for point in (0.5, -0.5, -1.1 - 1.6j, 1.1 - 1.6j)), SILVER, STEEL)
        floor = -1.6j * width
        yield Bar(floor - 1.7 * width, floor + 1.7 * width, 0.12 * width, SLATE)
        if width > 6 * pixel:
            for step in range(-3, 5):
                top = floor + 0.42 * width * step
                yield Curve((top, top - (0.4 + 0.4j) * width), SLATE)

    def figure(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        params, (base, _, bend), (base_effort, slide_effort, wrist_effort) = pose.params, pose.q, pose.effort
        width = _WIDTH * _reach(params)
        mouth, wrist, tip = complex(*pose.pivots["link2"]), complex(*pose.pivots["link3"]), complex(*pose.tip)
        heading = base + params["slide_angle"]
        along = rect(1, heading)
        across = 1j * width * along

        if {"disc_x", "disc_y", "disc_radius"} <= pose.drawn.keys():
            yield Disc(complex(pose.drawn["disc_x"], pose.drawn["disc_y"]), pose.drawn["disc_radius"], OBSTACLE)

        stops = mouth + params["slide_min"] * along, mouth + params["slide_max"] * along
        yield Curve(stops, STEEL)
        for stop in stops:
            yield Bar(stop - 0.8 * across, stop + 0.8 * across, 0.15 * width, SLATE)

        # The rod is rigid, and long enough to stay in the collar at either stop.
        tail = wrist - max(params["slide_max"], 0) * along
        nose = wrist - min(params["slide_min"], 0) * along
        if width < 5 * pixel:
            yield Bar(tail, nose, max(0.5 * width, 2 * pixel), SLATE)
            yield Bar(0j, mouth, max(width, 3 * pixel), BLUE)
            yield Bar(wrist, tip, max(0.7 * width, 2.5 * pixel), AMBER)
            yield Disc(wrist, 1.4 * pixel, INK)
        else:
            yield Bar(tail, nose, 0.55 * width, SILVER, INK)
            yield Polygon(link_outline(params["link1_length"], 0.62 * width, 0.45 * width, pixel), BLUE, INK, 0j, base)
            yield Bar(mouth - 0.6 * width * along, mouth + 0.45 * width * along, 1.1 * width, SLATE, INK)
            hand = link_outline(params["link3_length"], 0.48 * width, 0.22 * width, pixel)
            yield Polygon(hand, AMBER, INK, wrist, heading + bend)
            yield from pin(0j, 0.25 * width, pixel)
            yield from pin(wrist, 0.2 * width, pixel)
        yield Disc(tip, max(width * (0.2 + 0.5 * _payload_size(params)), 1.4 * pixel), INK)

        yield from torque_arrow(0j, 1.5 * width, base, base_effort, pixel)
        yield from force_arrow(mouth + 1.4 * across, 3.5 * width * along, slide_effort, pixel)
        yield from torque_arrow(wrist, 1.15 * width, heading + bend, wrist_effort, pixel)

    def labels(self, pose: Pose) -> Iterator[labels.Label]:
        params, (base, _, bend) = pose.params, pose.q
        gap = _WIDTH * _reach(params)
        mouth, wrist, tip = complex(*pose.pivots["link2"]), complex(*pose.pivots["link3"]), complex(*pose.tip)
        coms = [complex(*pose.coms[body]) for body in ("link1", "link2", "link3")]
        heading = base + params["slide_angle"]
        yield from labels.axes(0j, 5 * gap)
        yield from labels.angle(0j, 3.8 * gap, 0, base, "$q_1$")
        yield from labels.dimension(mouth, wrist, 2.1 * gap, "$q_2$", COORDINATE)
        yield from labels.angle(wrist, 2.6 * gap, heading, bend, "$q_3$")
        # The last link's dimensions go on the side that the wrist's angle leaves free.
        free_side = gap if bend > 0 else -gap
        yield from labels.dimension(0j, mouth, 2.1 * gap, "$l_1$")
        yield from labels.dimension(wrist, tip, 2.1 * free_side, "$l_3$")
        yield from labels.dimension(0j, coms[0], 1.05 * gap, "$r_1$")
        yield from labels.dimension(coms[1], wrist, 1.05 * gap, "$r_2$")
        yield from labels.dimension(wrist, coms[2], 1.05 * free_side, "$r_3$")
        sides = rect(gap, base), rect(gap, heading), rect(free_side, heading + bend)
        for number, (com, side) in enumerate(zip(coms, sides, strict=True), 1):
            yield labels.MassMark(com)
            yield labels.Text(com - 0.35j * side, -1j * side, f"$m_{number}$")


def _reach(params: Params) -> float:
    """The tip's greatest distance from the base."""
    along, first = rect(1, params["slide_angle"]), params["link1_length"]
    wrist = max(abs(first + params["slide_min"] * along), abs(first + params["slide_max"] * along))
    return max(wrist + params["link3_length"], first)


def _payload_size(params: Params) -> float:
    """Grows from 0 to 1 with the payload's share of the moving mass, as a ball's radius would."""
    payload = params["payload_mass"]
    return (payload / (payload + params["link2_mass"] + params["link3_mass"])) ** (1 / 3) if payload > 0 else 0.0
