"""How the mini-excavator looks."""

from cmath import phase, rect
from collections.abc import Iterator
from typing import NamedTuple

from lagrange_envs.rendering.glyphs import force_arrow, pin
from lagrange_envs.rendering.palette import AMBER, INK, SILVER
from lagrange_envs.rendering.scene import Pose
from lagrange_envs.rendering.shapes import Polygon, Shape
from lagrange_envs.systems.excavator.scene import ExcavatorScene, cylinder, knuckle, linkage
from lagrange_envs.systems.mini_excavator import pins


class Ram(NamedTuple):
    foot: complex
    eye: complex
    barrel: float
    """Its length in metres."""
    raising: int
    """+1 if it extends to raise its joint's angle, else −1."""


class MiniExcavatorScene(ExcavatorScene):
    """The excavator, with its actuators pinned where they really are. An arrow beside each shows its command."""

    def actuators(self, pose: Pose, bore: float, pixel: float) -> Iterator[Shape]:
        rams, (_, stick, bucket) = _rams(pose), _frames(pose)
        elbow, wrist = stick.origin, bucket.origin
        ear, rocker = bucket.place(pins.BUCKET_EAR), Frame(wrist, stick.heading).place(pins.ROCKER_PIVOT)
        edge = INK if bore > 2.5 * pixel else None
        # Brackets, from the links out to the pins that stand clear of them.
        for corners in (
            (rams[1].foot, elbow * (0.38 + 0.22j), elbow * (0.6 + 0.2j)),
            (rams[2].foot, stick.place((-0.24, 0.1)), stick.place((0.12, 0.1))),
        ):
            yield Polygon(corners, AMBER, edge)
        for ram in rams:
            yield from cylinder(ram.foot, ram.eye, ram.barrel, bore, pixel)
        yield from linkage(rocker, rams[2].eye, ear, 0.85 * bore, pixel)

    def efforts(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        for ram, command, side in zip(_rams(pose), pose.inputs, (-1, 1, 1), strict=True):
            along = rect(1, phase(ram.eye - ram.foot))
            yield from pin(ram.foot, 0.03, pixel, SILVER)
            yield from pin(ram.eye, 0.03, pixel, SILVER)
            yield from force_arrow(ram.foot + along * (0.5 + 0.14j * side), 0.45 * ram.raising * along, command, pixel)


class Frame(NamedTuple):
    origin: complex
    heading: float

    def place(self, point: tuple[float, float]) -> complex:
        return self.origin + complex(*point) * rect(1, self.heading)


def _frames(pose: Pose) -> list[Frame]:
    return [Frame(complex(*pivot), sum(pose.q[: index + 1])) for index, pivot in enumerate(pose.pivots.values())]


def _rams(pose: Pose) -> list[Ram]:
    boom, stick, bucket = _frames(pose)
    at_elbow, at_wrist = Frame(stick.origin, boom.heading), Frame(bucket.origin, stick.heading)
    joint = knuckle(at_wrist.place(pins.ROCKER_PIVOT), bucket.place(pins.BUCKET_EAR), pins.LINK_LENGTH)
    return [
        Ram(complex(*pins.BOOM_FOOT), boom.place(pins.BOOM_EYE), 0.72, 1),
        Ram(at_elbow.place(pins.STICK_FOOT), stick.place(pins.STICK_EYE), 0.78, -1),
        Ram(at_wrist.place(pins.BUCKET_FOOT), joint, 0.66, -1),
    ]
