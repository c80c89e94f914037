"""Hard, perfectly inelastic joint stops.

Resting contact, impacts and overshoot are one problem: find x with M x = b + λ, where λ acts only on
joints at a stop, only pushes, and keeps those joints from moving inward.

Contact is a flag, never the outcome of rounding. A held joint is put exactly on its stop with no rate at all, and a
flag changes only for a force that is clearly more than rounding.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from lagrange_envs.compiler.control import loop, when
from lagrange_envs.ops import Boolean, Number, Vector, clip, dot, logical_not, maximum, solve, sqrt, where
from lagrange_envs.physics.equations import Equations, Matrix, Params
from lagrange_envs.physics.vectors import minus, negligible, plus, scaled, times

NEAR = 0.2
"""How close to a stop, in metres or radians, a joint may be carried onto it by another's impact."""
NEGLIGIBLE = 1e-7
"""As a share of all the forces, or all the momenta, on the joints."""
Flags = Sequence[Boolean]
Ways = dict[int, Number]
"""For each joint with stops, the way out of the stop that it touches: +1, −1, or 0 for none."""


class Load(NamedTuple):
    """What acted over a substep."""

    applied: Vector
    """The generalised forces that are not the mechanism's own."""
    force: Vector
    """The net of all but the stops'."""
    h: Number
    held: Flags


class Contact(NamedTuple):
    """M x = b on the joints that are not held, and x = 0 on those that are."""

    held: Flags
    x: Vector
    b: Vector


class Stops:
    def __init__(self, equations: Equations, p: Params) -> None:
        self.equations, self.p = equations, p
        self.ranges = {
            index: limits for index, limits in enumerate(equations.joint_ranges(p)) if equations.JOINTS[index].has_stops
        }

    def clipped(self, q: Vector) -> list[Number]:
        return [clip(value, *self.ranges[i]) if i in self.ranges else value for i, value in enumerate(q)]

    def outward(self, q: Vector) -> Ways:
        return {i: where(q[i] <= low, 1.0, where(q[i] >= high, -1.0, 0.0)) for i, (low, high) in self.ranges.items()}

    def resting(self, q: Vector, qd: Vector) -> Ways:
        """As `outward`, with 0 too for joints that are already leaving."""
        return {i: where(way * qd[i] > 0, 0.0, way) for i, way in self.outward(q).items()}

    def stopped(self, q: Vector, qd: Vector) -> Vector:
        """The rates once no joint moves into a stop, from a pose that is within them."""

        def after_impact() -> Vector:
            return self._rates(q, times(self.equations.mass_matrix(q, self.p), qd), [False] * len(q))

        return when(self._is_struck(q, qd), after_impact, qd)

    def settle(self, q: Vector, qd: Vector, load: Load) -> tuple[Vector, Vector]:
        """(q, q̇) after any impact in a substep: no joint past a stop or moving into one."""
        return when(self._is_struck(q, qd), lambda: self._impact(q, qd, load), (q, qd))

    def _is_struck(self, q: Vector, qd: Vector) -> Boolean:
        struck = (
            ((q[i] <= low) & ((q[i] < low) | (qd[i] < 0))) | ((q[i] >= high) & ((q[i] > high) | (qd[i] > 0)))
            for i, (low, high) in self.ranges.items()
        )
        return reduce(or_, struck, False)

    def _impact(self, q: Vector, qd: Vector, load: Load) -> tuple[Vector, Vector]:
        equations, p = self.equations, self.p
        mass = equations.mass_matrix(q, p)
        momentum = times(mass, qd)

        anchors, near = list(q), Ways()
        for i, (low, high) in self.ranges.items():
            way, stop = where(q[i] - low < high - q[i], (1.0, low), (-1.0, high))
            near[i], anchors[i] = where(way * (q[i] - stop) < NEAR, (way, stop), (0.0, q[i]))
        offsets = times(mass, [q[i] - anchors[i] if i in self.ranges else 0.0 for i in range(len(q))])
        touching = [abs(way) > 0 for way in self.outward(q).values()]

        # A joint that will be on its stop a substep from now stays there. Letting it lift off
        # would have joints knock each other off their stops for ever.
        staying: Flags = [False] * len(q)
        placed = staying
        if len(near) > 1:
            later = plus(offsets, plus(momentum, load.force, load.h), load.h)
            staying = _push_out(mass, later, near, staying, touching).held
            placed = _either(load.held, staying)

        # The overshoot is undone as impulses at the moment of impact would have, moving the other joints too.
        moved = self.clipped(plus(anchors, _push_out(mass, offsets, near, placed, touching).x))
        # Keeping M q̇, not q̇, across that move conserves the momenta that the stops cannot change.
        rates = self._rates(moved, momentum, staying)

        # The move is right to first order only. Whatever energy it would add comes out of the motion.
        work = dot(load.applied, minus(moved, q))
        climb = equations.potential_energy(moved, p) - equations.potential_energy(q, p) - work
        allowed, kinetic = maximum(dot(qd, momentum) / 2 - climb, 0.0), dot(rates, momentum) / 2
        return moved, scaled(rates, where(kinetic > allowed, sqrt(allowed / kinetic), 1.0))

    def _rates(self, q: Vector, momentum: Vector, staying: Flags) -> Vector:
        """After the least impulses that keep every joint from moving into its stop."""
        outward = self.outward(q)
        rates = _push_out(self.equations.mass_matrix(q, self.p), momentum, outward, staying).x
        return [where(outward[i] * rate < 0, 0.0, rate) if i in outward else rate for i, rate in enumerate(rates)]


def find_held(
    outward: Ways, mass: Matrix, force: Vector, respond: Callable[[Flags], Contact], guess: Flags | None = None
) -> Contact:
    """Which joints their stops must hold, by Murty's pivoting, which ends within 2ᵏ rounds for k stops.

    `force` is b, before anything that `respond` adds to it. The search starts from `guess`, one flag for each of
    `outward`, or else from holding every joint at a stop.
    """
    free: Flags = [False] * len(mass)
    if not outward:
        return respond(free)
    if len(outward) == 1:  # trying both ways at once is quicker than a loop
        ((stopped, way),), loose = outward.items(), respond(free)
        return where(way * loose.x[stopped] < 0, respond([i == stopped for i in range(len(mass))]), loose)
    rounds, slack = 2 ** len(outward), negligible(sum(abs(entry) for entry in force), NEGLIGIBLE)

    def pivot(carry: Any) -> tuple[Any, Boolean, Contact]:
        holding, done = carry
        contact = held, x, b = respond(
            [dict(zip(outward, holding, strict=True)).get(i, False) for i in range(len(mass))]
        )
        following: list[Boolean] = []
        has_flipped: Any = False
        for i, way in outward.items():
            push = where(held[i], dot(mass[i], x) - b[i], mass[i][i] * x[i])
            is_wrong = (way * push < -slack) & (done < rounds - 1)
            following.append(held[i] ^ (is_wrong & logical_not(has_flipped)))
            has_flipped = is_wrong | has_flipped
        return (following, done + 1), has_flipped, contact

    return loop(pivot, (guess or [abs(way) > 0 for way in outward.values()], 0))


def _push_out(mass: Matrix, b: Vector, outward: Ways, staying: Flags, guess: Flags | None = None) -> Contact:
    """With the `staying` joints held whichever way they pull."""
    loose = {i: where(staying[i], 0.0, way) for i, way in outward.items()}
    return find_held(loose, mass, b, lambda held: Contact(held, solve(mass, b, _either(held, staying)), b), guess)


def _either(first: Flags, second: Flags) -> Flags:
    return [one | other for one, other in zip(first, second, strict=True)]
