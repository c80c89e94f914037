"""Reach a point past a disc."""

import math
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise

from lagrange_envs.compiler.control import when
from lagrange_envs.ops import Boolean, Number, Vector, clip, dot, logical_not, maximum, minimum, norm, sincos, where
from lagrange_envs.physics.equations import Params
from lagrange_envs.physics.vectors import minus, plus, scaled
from lagrange_envs.tasks import Moment, Random, Reach, Start

RADII = (0.06, 0.12)
HALF_WIDTH = 0.03
"""Of a link, for touching."""
ROOM = 0.05
"""The least gap between the disc and the arm at the start, at the goal, and with the slide drawn in."""
FASTEST = 100.0
"""The bound on an undamped joint's rate, in SI units."""


class Avoid(Reach):
    """Bring the tip to a goal past a disc that is drawn for each episode. A link that touches the disc ends it."""

    duration = 4.0
    tolerance = 0.03
    goal_features = (*Reach.goal_features, "disc_local")
    drawn_names = ("disc_x", "disc_y", "disc_radius")

    def start(self, p: Params, random: Random) -> Start:
        """The tip and the goal are both far out, and a fair turn apart."""
        far_half = (p.slide_min + p.slide_max) / 2, p.slide_max
        q = [random.uniform(-math.pi, math.pi), random.uniform(*far_half), random.uniform(-1.0, 1.0)]
        turn = random.uniform(0.8, 1.5) * where(random.uniform() < 0.5, -1.0, 1.0)
        return Start(q, [0.0] * 3, self.equations.tip_position([q[0] + turn, random.uniform(*far_half), 0.0], p))

    def draw(self, first: Moment, random: Random) -> Vector:
        """Across the line from the tip to the goal if there is room, as there mostly is for the task's own starts."""
        p, radius = first.p, random.uniform(*RADII)
        least = HALF_WIDTH + radius + ROOM
        nearest = least + maximum(p.link1_length, norm(self._joints([0.0, p.slide_min, 0.0], p)[2]))

        def has_room(centre: Vector) -> Boolean:
            gaps = [*self._distances(first, centre), _distance_to_segment(centre, (0.0, 0.0), first.goal)]
            return (reduce(minimum, gaps) > least) & (norm(centre) > nearest)

        def in_the_way(random: Random) -> tuple[Vector, Boolean]:
            on_line = plus(first.tip, minus(first.goal, first.tip), random.uniform(0.2, 0.8))
            centre = plus(on_line, sincos(random.uniform(0.0, math.tau)), radius * random.uniform(0.0, 0.9))
            return centre, has_room(centre)

        def anywhere(random: Random) -> tuple[Vector, Boolean]:
            centre = scaled(sincos(random.uniform(0.0, math.tau)), nearest * random.uniform(1.0, 1.7))
            return centre, has_room(centre)

        centre = random.until(in_the_way)
        return [*when(logical_not(has_room(centre)), lambda: random.until(anywhere), centre), radius]

    def limits(self, now: Moment) -> list[tuple[Number, Number]]:
        """For each link, how near it may come to the centre over how near it is."""
        allowed = now.drawn["disc_radius"] + HALF_WIDTH
        return [(allowed / maximum(distance, 1e-6), 1.0) for distance in self._distances(now, _centre(now))]

    def residual_bounds(self, p: Params) -> Mapping[str, Number]:
        """The rates are three times those at which the damping takes all of each effort."""
        parts = zip(self.equations.effort_limits(p), self.equations.damping(p), strict=True)
        rates = [minimum(3 * limit / maximum(damping, 1e-9), FASTEST) for limit, damping in parts]
        reach = p.link1_length + maximum(abs(p.slide_min), abs(p.slide_max)) + p.link3_length
        return {"distance": 2 * reach, "velocity": norm(rates), "effort": math.sqrt(3)}

    def features(self, now: Moment) -> Mapping[str, Mapping[str, Number]]:
        (sine, cosine), (x, y) = sincos(now.q[0]), _centre(now)
        local = {"disc_local_x": cosine * x + sine * y, "disc_local_y": cosine * y - sine * x}
        return {**super().features(now), "disc_local": local}

    def _joints(self, q: Vector, p: Params) -> list[Vector]:
        """The base, the end of the first link, the wrist and the tip."""
        return [*self.equations.body_points(q, p)[0][:3], self.equations.tip_position(q, p)]

    def _distances(self, now: Moment, point: Vector) -> list[Number]:
        """From each link."""
        return [_distance_to_segment(point, *ends) for ends in pairwise(self._joints(now.q, now.p))]


def _centre(now: Moment) -> Vector:
    return now.drawn["disc_x"], now.drawn["disc_y"]


def _distance_to_segment(point: Vector, start: Vector, end: Vector) -> Number:
    along, offset = minus(end, start), minus(point, start)
    share = clip(dot(offset, along) / maximum(dot(along, along), 1e-12), 0.0, 1.0)
    return norm(minus(offset, scaled(along, share)))
