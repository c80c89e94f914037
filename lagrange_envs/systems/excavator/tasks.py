"""Dig along a path, or reach a point in the air."""

from collections.abc import Mapping
from typing import Any, ClassVar

from lagrange_envs.ops import Number, Vector, clip, norm
from lagrange_envs.physics.equations import Params
from lagrange_envs.system import System
from lagrange_envs.systems.excavator import equations
from lagrange_envs.systems.excavator.scenarios import SCENARIOS
from lagrange_envs.systems.excavator.scene import ExcavatorScene
from lagrange_envs.tasks import Random, Reach, Start, Track

WEIGHTS = {"distance": 200.0, "velocity": 0.05, "effort": 0.05}
CLEARANCE = 0.1
"""The least height above the ground of starts and of goals to reach, in metres."""


class ExcavatorReach(Reach):
    """From rest above the ground, bring the tip to a goal above the ground."""

    tolerance = 0.05
    cost_weights: ClassVar[Mapping[str, float]] = WEIGHTS

    def random_pose(self, p: Params, random: Random) -> Vector:
        def draw(random: Random) -> tuple[list[Number], Any]:
            q = [random.uniform(low, high) for low, high in self.equations.joint_ranges(p)]
            return q, self.equations.tip_position(q, p)[1] > p.ground_height + CLEARANCE

        return random.until(draw)


class Dig(Track):
    """Follow a goal that enters the ground, drags inward 0.1 to 0.3 m deep, and lifts out."""

    tolerance = 0.05
    cost_weights: ClassVar[Mapping[str, float]] = WEIGHTS
    route_size = 5

    def start(self, p: Params, random: Random) -> Start:
        """At rest with the bucket open, above the ground and within a fifth of the reach of the goal."""
        route = self.route(p, random)
        goal_x, goal_y = self.goal(route, 0.0, p)

        def draw(random: Random) -> tuple[list[Number], Any]:
            boom, stick, (closed, opened) = self.equations.joint_ranges(p)
            q = [random.uniform(*boom), random.uniform(*stick), random.uniform((closed + opened) / 2, opened)]
            x, y = self.equations.tip_position(q, p)
            return q, (y > p.ground_height + CLEARANCE) & (norm((x - goal_x, y - goal_y)) < full_reach(p) / 5)

        return Start(random.until(draw), [0.0] * 3, route)

    def route(self, p: Params, random: Random) -> Vector:
        """Where the pass starts and ends along x, its depth, and its first and last height above the ground."""
        far, near = random.uniform(0.72, 0.82) * full_reach(p), random.uniform(0.42, 0.52) * full_reach(p)
        return far, near, random.uniform(0.1, 0.3), random.uniform(0.3, 0.6), random.uniform(0.4, 0.8)

    def goal(self, route: Vector, time: Number, p: Params) -> Vector:
        far, near, depth, first, last = route
        height = first - (first + depth) * ease(time, 0.5, 3.5) + (last + depth) * ease(time, 7.0, 10.0)
        return far + (near - far) * ease(time, 1.0, 9.5), p.ground_height + height


def full_reach(p: Params) -> Number:
    return p.boom_length + p.stick_length + p.bucket_length


def ease(time: Number, begin: float, end: float) -> Number:
    """From 0 to 1 between two times, with no jump in velocity or acceleration."""
    s = clip((time - begin) / (end - begin), 0.0, 1.0)
    return s**3 * (10 + s * (6 * s - 15))


SYSTEM = System(equations, {"dig": Dig, "reach": ExcavatorReach}, ExcavatorScene, SCENARIOS)
