"""One RK4 step in which each stop, friction and actuator keeps its mode, and the event that may cut it short."""

import math
from functools import partial, reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.ops import Boolean, Number, Vector, logical_not, maximum, minimum, where
from lagrange_envs.physics.actuators import actuator_grips
from lagrange_envs.physics.cubics import NEVER
from lagrange_envs.physics.equations import Equations, Matrix, Params
from lagrange_envs.physics.forces import Push, input_forces, steady_forces
from lagrange_envs.physics.grips import Grip, Mode, Response, find_mode, margin, slack
from lagrange_envs.physics.runge_kutta import halfway, runge_kutta
from lagrange_envs.physics.soil import TINY, Soil
from lagrange_envs.physics.stops import Stop, Stops
from lagrange_envs.physics.vectors import minus, plus

CREEPING = 0.01
"""A rate that counts as none, as a share of its change in a substep."""


class Load(NamedTuple):
    """What acts throughout a control period."""

    equations: Equations
    p: Params
    effort: Vector
    push: Push
    friction: dict[int, Number]
    """Of the joints that may have some."""


class Substep:
    """From q within its stops. `step` is right up to the first event: an impact, a halt, or a change of grip."""

    def __init__(self, load: Load, q: Vector, qd: Vector, h: Number) -> None:
        self._load, self._stops = load, Stops(load.equations, load.p)
        self._resting = self._resting_grips(q, qd)
        mass, bias = load.equations.dynamics(q, qd, load.p)
        self.inertias = [row[i] for i, row in enumerate(mass)]
        midway = halfway(load.equations, q, qd, h)
        self._steady = steady_forces(load.equations, midway, load.effort, load.p, load.push)
        applied = self._applied(q, qd)
        grips = self._grips(q, qd, mass, minus(applied, bias))
        soil = Soil(load.equations, load.p, midway, qd, mass, h)

        def without_soil(mode: Mode) -> Vector:
            return minus(plus(applied, mode.forces(len(q))), bias)

        def respond(mode: Mode) -> Response:
            force = plus(without_soil(mode), soil.forces(mode, without_soil(mode)))
            return Response(mode.slips, mode.solve(soil.inertia, force), force)

        first = find_mode(self._guess(grips, qd), soil.inertia, minus(applied, bias), respond)
        mode, self._slips = Mode(grips, first.slips), first.slips
        self._soil: Vector = [0.0] * len(q)
        if load.equations.resistance:
            self._soil, first = minus(first.force, without_soil(mode)), first._replace(x=mode.solve(mass, first.force))

        # No change in value: this makes derivatives those of a joint that stays where it is held.
        is_still = Mode(self._resting, first.slips[: len(self._resting)]).held(len(q))
        rates = [where(flag, 0.0, rate) for flag, rate in zip(is_still, qd, strict=True)]
        self.step, (last_margins, self._force) = runge_kutta(load.equations, self._stage, q, rates, first.x, h)
        allowed = (slack(grip, soil.inertia, minus(applied, bias)) for grip in grips)
        self._margins = list(zip(self._margins_of(grips, mass, first), last_margins, allowed, strict=True))

    def may_have_event(self) -> Boolean:
        flags = [*map(self._nears, self._stops.each), *map(self._halts, self._load.friction)]
        return reduce(or_, [*flags, *(last < -allowed for _, last, allowed in self._margins)], False)

    def until_event(self, least: Number, left: Number, is_hurried: Boolean) -> tuple[Number, Vector, Vector]:
        """The share of the step that passes before its first event, or 1, and (q, q̇) just after that.

        A grip that let go at the start is given at least the share `least`, and one that is to change, that much
        more. So each event gets somewhere. `left` is the time to the control period's end, in steps. If `is_hurried`,
        all events wait for the step's end.
        """
        step, stops = self.step, self._stops
        impacts = [(stop, when(self._nears(stop), partial(self._impact, stop), NEVER)) for stop in stops.each]
        halts = {i: when(self._halts(i), partial(self._halt, i), NEVER) for i in self._load.friction}
        shares = [where(step.qd[i] == 0, maximum(halt, least), halt) for i, halt in halts.items()]
        for (i, _, _), impact in impacts:
            # The moment at which a joint that barely moves meets its stop has a derivative without bound.
            barely_moves = abs(step.qd[i]) <= CREEPING * step.h * abs(step.a1[i])
            shares.append(where(barely_moves, maximum(impact, least), impact))
        for first, last, allowed in self._margins:
            shares.append(where(last < -allowed, _crossing(first, last) + least, NEVER))
        share = where(is_hurried, 1.0, reduce(minimum, [1.0, *shares]))

        q, qd = [path.at(share) for path in step.positions()], [path.at(share) for path in step.rates()]
        for (i, place, side), impact in impacts:
            inward = where(side * qd[i] > 0, 0.0, qd[i])  # or a joint that grazes would do so for ever
            q[i], qd[i] = where(impact == share, (place, inward), (q[i], qd[i]))
        for i, halt in halts.items():
            qd[i] = where(halt <= share, 0.0, qd[i])
        q = stops.clipped(q)
        return share, q, stops.stopped(q, qd, self._force, minimum(left - share, 1.0) * step.h)

    def _resting_grips(self, q: Vector, qd: Vector) -> list[Grip]:
        """Friction and stops together, for each joint that has either. A joint that moves feels friction alone."""
        grips = []
        for i in sorted({*self._stops.ranges, *self._load.friction}):
            friction = self._load.friction.get(i, 0.0)
            grip = Grip(i, 0.0, where(qd[i] < 0, friction, -friction), where(qd[i] > 0, -friction, friction))
            grips.append(self._stops.backed(grip, q, qd[i] == 0))
        return grips

    def _grips(self, q: Vector, qd: Vector, mass: Matrix, force: Vector) -> list[Grip]:
        equations, p, effort, *_ = self._load
        return [*self._resting, *actuator_grips(equations, q, qd, effort, p, mass, force, self._resting)]

    def _guess(self, grips: list[Grip], qd: Vector) -> Mode:
        """What can hold does. An actuator has its way with its joint's friction, but not with a stop."""
        slips = [where(grip.low < grip.high, 0.0, where(qd[grip.joint] < 0, -1.0, 1.0)) for grip in self._resting]
        slips += [0.0] * (len(grips) - len(slips))
        for (first, rest), (second, drive) in combinations(enumerate(grips), 2):
            if rest.joint == drive.joint:
                on_high_stop = rest.low == -math.inf
                goes_down = (drive.target < 0) | ((drive.target == 0) & on_high_stop)
                way, is_blocked = where(goes_down, (-1.0, rest.high == math.inf), (1.0, on_high_stop))
                slips[first] = where((slips[first] == 0) & logical_not(is_blocked), way, slips[first])
                slips[second] = where(is_blocked, -way, 0.0)
        return Mode(grips, slips)

    def _applied(self, q: Vector, qd: Vector) -> Vector:
        equations, p, effort, *_ = self._load
        return plus(self._steady, input_forces(equations, q, qd, effort, p))

    def _stage(self, q: Vector, qd: Vector) -> tuple[Vector, tuple[Vector, Vector]]:
        mass, bias = self._load.equations.dynamics(q, qd, self._load.p)
        applied = self._applied(q, qd)
        mode = Mode(self._grips(q, qd, mass, minus(applied, bias)), self._slips)
        force = minus(plus(plus(applied, mode.forces(len(q))), self._soil), bias)
        response = Response(self._slips, mode.solve(mass, force), force)
        return response.x, (self._margins_of(list(mode.grips), mass, response), force)

    def _margins_of(self, grips: list[Grip], mass: Matrix, response: Response) -> Vector:
        """Once a joint moves, it is for its rate to say when it rests again, so such a grip has no margin to lose."""
        margins = [margin(grip, slip, mass, response) for grip, slip in zip(grips, self._slips, strict=True)]
        for index in range(len(self._resting)):
            margins[index] = where(self._slips[index] == 0, margins[index], 0.0)
        return margins

    def _nears(self, stop: Stop) -> Boolean:
        """A joint that turns round within the step has gone no farther than half its first rate would take it."""
        step, (joint, place, side) = self.step, stop
        ends = step.end()[0][joint], step.q[joint] + step.qd[joint] * (step.h / 2)
        return minimum(*ends) < place if side > 0 else maximum(*ends) > place

    def _impact(self, stop: Stop) -> Number:
        return self.step.positions()[stop.joint].beyond(stop.place, stop.side).fall()

    def _direction(self, joint: int) -> Number:
        return self._slips[[grip.joint for grip in self._resting].index(joint)]

    def _halts(self, joint: int) -> Boolean:
        step, way = self.step, self._direction(joint)
        ends = step.end()[1][joint], step.qd[joint] + step.a1[joint] * (step.h / 2)
        return (self._load.friction[joint] > 0) & (minimum(way * ends[0], way * ends[1]) < 0)

    def _halt(self, joint: int) -> Number:
        """The end of the step for a joint that all but stands, as in soil, whose true moment has no fair derivative."""
        step, braking = self.step, self._load.friction[joint] / self.inertias[joint]
        halt = step.rates()[joint].beyond(0.0, self._direction(joint)).fall()
        motion = abs(step.qd[joint]) / step.h + abs(step.a1[joint]) + abs(step.a4[joint])
        return where((motion < CREEPING * braking) & (halt < NEVER), 1.0, halt)


def _crossing(first: Number, last: Number) -> Number:
    """When a straight line from `first` to a negative `last` falls below zero."""
    ahead = maximum(first, 0.0)
    return ahead / (ahead + maximum(-last, TINY))
