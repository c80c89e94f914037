"""Grade along a line, or reach a point in the air."""

from collections.abc import Mapping
from typing import ClassVar

from lagrange_envs.ops import Number, Vector, acos, atan2, clip, maximum, sincos, where
from lagrange_envs.physics.equations import Params
from lagrange_envs.system import System
from lagrange_envs.systems.excavator.tasks import WEIGHTS, ExcavatorReach, ease, full_reach
from lagrange_envs.systems.mini_excavator import equations
from lagrange_envs.systems.mini_excavator.scenarios import SCENARIOS
from lagrange_envs.systems.mini_excavator.scene import MiniExcavatorScene
from lagrange_envs.tasks import Moment, Random, Start, Track

METRES_PER_RADIAN = 0.4
"""How the bucket's tilt counts beside the tip's distance, so that 0.05 rad is as bad as 2 cm."""


class Grade(Track):
    """Enter the ground and draw the tip inward along a level or sloped line, with the bucket at a set angle."""

    tolerance = 0.02
    cost_weights: ClassVar[Mapping[str, float]] = WEIGHTS | {"distance": 1250.0, "tilt": 200.0}
    route_size = 5
    goal_features = (*Track.goal_features, "bucket_tilt")
    heading: ClassVar[float] = -2.0
    """The set angle, in radians from +x, of the line from the bucket's pivot to its tip."""

    def start(self, p: Params, random: Random) -> Start:
        """At rest in the air, up to 0.15 m beside and above the goal, with the bucket up to 0.3 rad off."""
        route = self.route(p, random)
        x, y = self.goal(route, 0.0, p)
        tip = x + random.uniform(-0.15, 0.15), y + random.uniform(0.0, 0.15)
        return Start(_pose(p, tip, self.heading + random.uniform(-0.3, 0.3)), [0.0] * 3, route)

    def route(self, p: Params, random: Random) -> Vector:
        """Where the line starts and ends along x, its depth at each, and the goal's first height above the ground."""
        far, near = random.uniform(0.62, 0.68) * full_reach(p), random.uniform(0.38, 0.44) * full_reach(p)
        first = random.uniform(0.05, 0.25)
        last = where(random.uniform() < 0.5, first, random.uniform(0.05, 0.25))
        return far, near, first, last, random.uniform(0.1, 0.2)

    def goal(self, route: Vector, time: Number, p: Params) -> Vector:
        far, near, first, last, height = route
        along = ease(time, 2.5, 10.0)
        depth = (first + height) * ease(time, 0.5, 2.5) - height + (last - first) * along
        return far + (near - far) * along, p.ground_height - depth

    def residuals(self, now: Moment) -> Mapping[str, Vector]:
        return {**super().residuals(now), "tilt": [self._tilt(now)]}

    def error(self, now: Moment) -> Number:
        return maximum(super().error(now), METRES_PER_RADIAN * abs(self._tilt(now)))

    def features(self, now: Moment) -> Mapping[str, Mapping[str, Number]]:
        return {**super().features(now), "bucket_tilt": {"bucket_tilt": self._tilt(now)}}

    def _tilt(self, now: Moment) -> Number:
        return sum(now.q) - self.heading


def _pose(p: Params, tip: Vector, heading: Number) -> Vector:
    """The joint angles that put the tip there with the bucket at that heading, or as near as the links reach."""
    sine, cosine = sincos(heading)
    x, y = tip[0] - p.bucket_length * cosine, tip[1] - p.bucket_length * sine
    boom, stick = p.boom_length, p.stick_length
    bend = -acos(clip((x * x + y * y - boom * boom - stick * stick) / (2 * boom * stick), -1.0, 1.0))
    sine, cosine = sincos(bend)
    lift = atan2(y, x) - atan2(stick * sine, boom + stick * cosine)
    return [lift, bend, heading - lift - bend]


SYSTEM = System(equations, {"grade": Grade, "reach": ExcavatorReach}, MiniExcavatorScene, SCENARIOS)
