"""The Furuta pendulum moves in three dimensions, so it has a scene of its own: from the front and a little above."""

from cmath import phase
from math import cos, pi, sin, tau

from lagrange_envs.rendering import labels
from lagrange_envs.rendering.glyphs import arc, force_arrow, link_outline, pin
from lagrange_envs.rendering.palette import AMBER, BLUE, COORDINATE, INK, MIST, SILVER, SLATE, STEEL
from lagrange_envs.rendering.scene import Scene
from lagrange_envs.rendering.shapes import Curve, Polygon

TILT = 0.35


def level(radius, angle):
    """Where a point at the arm's height appears. At angle 0 it is nearest to us."""
    return radius * complex(sin(angle), -sin(TILT) * cos(angle))


def rim(radius, start=0.0, end=tau):
    return tuple(level(radius, phase(point)) for point in arc(0j, 1, start, end, pixel=0.002))


def ends(pose):
    """Of the arm and of the pendulum."""
    (arm, lean), length = pose.q, pose.params["pendulum_length"]
    elbow = level(pose.params["arm_length"], arm)
    return elbow, elbow + 1j * length * cos(lean) * cos(TILT) - level(length * sin(lean), arm + pi / 2)


class FurutaScene(Scene):
    trace_length = 0  # the tip's trace is a view from elsewhere
    diagram_pose = (0.9, -0.6)

    def view(self, params, extent):
        reach = 1.05 * params["pendulum_length"] + 0.4 * params["arm_length"]
        return -reach, reach, -reach, reach

    def backdrop(self, params, pixel):
        arm, drop = params["arm_length"], 1j * params["pendulum_length"]
        for radius, top, bottom, colour in (
            (0.7 * arm, drop, 1.05 * drop, STEEL),
            (0.3 * arm, 0.05 * drop, drop, SILVER),
        ):
            side = [point - bottom for point in rim(radius, -pi / 2, pi / 2)]
            yield Polygon((*side, radius - top, -radius - top), colour, SLATE)
            yield Polygon(rim(radius), MIST, SLATE, -top)
        yield Curve(rim(arm), SILVER)

    def figure(self, pose, pixel):
        (elbow, tip), length = ends(pose), pose.params["arm_length"]
        radius = max(0.045 * length, pixel)
        rods = [(0j, elbow, BLUE), (elbow, tip, AMBER)]
        for start, end, colour in rods if cos(pose.q[0]) > 0 else reversed(rods):  # the nearer one last
            outline = link_outline(abs(end - start), radius, radius, pixel)
            yield Polygon(outline, colour, INK if radius > 2 * pixel else None, start, phase(end - start))
            yield from pin(start, 0.55 * radius, pixel)
        yield from force_arrow(elbow, level(length, pose.q[0] + pi / 2), pose.inputs[0], pixel)

    def labels(self, pose):
        (elbow, tip), arm, length = ends(pose), pose.params["arm_length"], pose.params["pendulum_length"]
        yield from labels.guide(-1.3j * length, 0.5j * length)
        yield from labels.guide(0j, level(1.3 * arm, 0))
        yield labels.Line(rim(arm, 0, pose.q[0]), "arrow", COORDINATE)
        yield labels.Text(level(arm, pose.q[0] / 2), -1j, "θ", COORDINATE)
        yield from labels.angle(elbow, 0.6 * length, pi / 2, phase(tip - elbow) - pi / 2, "α")
        yield from labels.guide(elbow, elbow + 1j * length)
