"""Hard, perfectly inelastic joint stops. A joint that rests on one is exactly on it, with no rate at all."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.ops import Boolean, Number, Vector, clip, dot, sqrt, where
from lagrange_envs.physics.equations import Equations, Matrix, Params, actuated_joints
from lagrange_envs.physics.grips import Grip, Mode, Response, find_mode
from lagrange_envs.physics.vectors import plus, scaled, times


class Stop(NamedTuple):
    joint: int
    place: Number
    side: float
    """+1 or −1, the way out of it."""


class Stops:
    def __init__(self, equations: Equations, p: Params) -> None:
        self.equations, self.p = equations, p
        self.ranges = {
            index: limits for index, limits in enumerate(equations.joint_ranges(p)) if equations.JOINTS[index].has_stops
        }
        self.each = [Stop(i, *end) for i, ends in self.ranges.items() for end in zip(ends, (1.0, -1.0), strict=True)]

    def clipped(self, q: Vector) -> list[Number]:
        return [clip(value, *self.ranges[i]) if i in self.ranges else value for i, value in enumerate(q)]

    def backed(self, grip: Grip, q: Vector, counts: Boolean = True) -> Grip:
        """The grip with no bound on the side of any stop that its joint touches."""
        if grip.joint not in self.ranges:
            return grip
        value, (low, high) = q[grip.joint], self.ranges[grip.joint]
        return grip._replace(
            low=where(counts & (value >= high), -math.inf, grip.low),
            high=where(counts & (value <= low), math.inf, grip.high),
        )

    def stopped(self, q: Vector, qd: Vector, force: Vector, soon: Number) -> Vector:
        """The rates after the least impulses that keep every joint from moving into its stop.

        A joint that `force` would bring back to its stop within `soon` seconds stays on it. Letting it lift off
        would have joints knock each other off their stops for ever.
        """

        def after_impact() -> Vector:
            mass = self.equations.mass_matrix(q, self.p)
            geared = [self._geared(joint, q, qd) for joint in actuated_joints(self.equations)]
            loose = [i for i in self.ranges if all(grip.joint != i for grip in geared)]
            momentum, stops = times(mass, qd), [self.backed(Grip(i, 0.0, 0.0, 0.0), q) for i in loose]
            slips: Vector = [where(grip.low < grip.high, 0.0, 1.0) for grip in (*stops, *geared)]
            if len(stops) > 1:
                slips = _impulses(mass, plus(momentum, force, soon / 2), [*stops, *geared], slips).slips
                stops = [_locked(grip, slip == 0) for grip, slip in zip(stops, slips, strict=False)]
            rates = _impulses(mass, momentum, [*stops, *geared], slips).x
            if geared:  # whatever energy that would add comes out of the motion
                before, after = dot(qd, momentum), dot(rates, times(mass, rates))
                rates = scaled(rates, where(after > before, sqrt(before / after), 1.0))
            return [where(self._strikes(i, q, rates), 0.0, rate) for i, rate in enumerate(rates)]

        return when(reduce(or_, (self._strikes(i, q, qd) for i in self.ranges), False), after_impact, qd)

    def _strikes(self, joint: int, q: Vector, qd: Vector) -> Boolean:
        if joint not in self.ranges:
            return False
        low, high = self.ranges[joint]
        return ((q[joint] <= low) & (qd[joint] < 0)) | ((q[joint] >= high) & (qd[joint] > 0))

    def _geared(self, joint: int, q: Vector, qd: Vector) -> Grip:
        """An actuator's gearing is far heavier than any link, so another joint's impact leaves its rate alone."""
        return Grip(joint, where(self._strikes(joint, q, qd), 0.0, qd[joint]), -math.inf, math.inf)


def _locked(grip: Grip, condition: Boolean) -> Grip:
    return grip._replace(low=where(condition, -math.inf, grip.low), high=where(condition, math.inf, grip.high))


def _impulses(mass: Matrix, momentum: Vector, grips: Sequence[Grip], guess: Vector) -> Response:
    """A stop that lets go gives no impulse, so the grips add nothing to the momentum."""
    return find_mode(
        Mode(grips, guess), mass, momentum, lambda mode: Response(mode.slips, mode.solve(mass, momentum), momentum)
    )
