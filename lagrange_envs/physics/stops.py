"""Hard, perfectly inelastic joint stops.

Resting contact, impacts and overshoot are one problem: find x with M x = b + λ, where λ acts only on
joints at a stop, only pushes, and keeps those joints from moving inward.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

from lagrange_envs.compiler.control import repeat, when
from lagrange_envs.ops import Number, Vector, clip, dot, maximum, solve, sqrt, where
from lagrange_envs.physics.equations import Equations, Matrix, Params
from lagrange_envs.physics.vectors import minus, plus, scaled, times

NEAR = 0.2
"""How close to a stop, in metres or radians, a joint may be carried onto it by another's impact."""
Load = tuple[Vector, Number, Vector]
"""Over a substep: the net force apart from the stops', its length, and which joints were held."""


class Stops:
    def __init__(self, equations: Equations, p: Params) -> None:
        self.equations, self.p = equations, p
        self.ranges = {
            index: limits for index, limits in enumerate(equations.joint_ranges(p)) if equations.JOINTS[index].has_stops
        }

    def clipped(self, q: Vector) -> list[Number]:
        return [clip(value, *self.ranges[i]) if i in self.ranges else value for i, value in enumerate(q)]

    def outward(self, q: Vector) -> dict[int, Number]:
        """For each joint with stops, the way out of the stop that it touches: +1, −1, or 0 for none."""
        return {i: where(q[i] <= low, 1.0, where(q[i] >= high, -1.0, 0.0)) for i, (low, high) in self.ranges.items()}

    def resting(self, q: Vector, qd: Vector) -> dict[int, Number]:
        """As `outward`, with 0 too for joints that are already leaving."""
        return {i: where(way * qd[i] > 0, 0.0, way) for i, way in self.outward(q).items()}

    def settle(self, q: Vector, qd: Vector, tau: Vector, load: Load | None = None) -> Any:
        """(q, q̇) after any impact: no joint past a stop or moving into one.

        `tau` acted during the overshoot.
        """
        if not self.ranges:
            return q, qd
        struck = [
            ((q[i] <= low) & ((q[i] < low) | (qd[i] < 0))) | ((q[i] >= high) & ((q[i] > high) | (qd[i] > 0)))
            for i, (low, high) in self.ranges.items()
        ]
        return when(reduce(or_, struck), lambda: self._impact(q, qd, tau, load), (q, qd))

    def _impact(self, q: Vector, qd: Vector, tau: Vector, load: Load | None) -> tuple[Vector, Vector]:
        equations, p = self.equations, self.p
        mass = equations.mass_matrix(q, p)
        momentum = times(mass, qd)

        anchors, near = list(q), {}
        for i, (low, high) in self.ranges.items():
            way, stop = where(q[i] - low < high - q[i], (1.0, low), (-1.0, high))
            near[i], anchors[i] = where(way * (q[i] - stop) < NEAR, (way, stop), (0.0, q[i]))
        offsets = times(mass, [q[i] - anchors[i] if i in self.ranges else 0.0 for i in range(len(q))])
        touching = [abs(way) > 0 for way in self.outward(q).values()]

        # A joint that will be on its stop a substep from now stays there. Letting it lift off
        # would have joints knock each other off their stops for ever.
        staying = placed = [False] * len(q)
        if load and len(near) > 1:
            force, h, held = load
            staying = _push_out(mass, plus(offsets, plus(momentum, force, h), h), near, staying, touching)[0]
            placed = [first | second for first, second in zip(held, staying, strict=True)]

        # The overshoot is undone as impulses at the moment of impact would have, moving the other joints too.
        moved = self.clipped(plus(anchors, _push_out(mass, offsets, near, placed, touching)[1]))

        # Keeping M q̇, not q̇, across that move conserves the momenta that the stops cannot change.
        outward = self.outward(moved)
        rates = _push_out(equations.mass_matrix(moved, p), momentum, outward, staying)[1]
        rates = [where(outward[i] * rate < 0, 0.0, rate) if i in outward else rate for i, rate in enumerate(rates)]

        # The move is right to first order only. Whatever energy it would add comes out of the motion.
        climb = equations.potential_energy(moved, p) - equations.potential_energy(q, p) - dot(tau, minus(moved, q))
        allowed, kinetic = maximum(dot(qd, momentum) / 2 - climb, 0.0), dot(rates, momentum) / 2
        return moved, scaled(rates, where(kinetic > allowed, sqrt(allowed / kinetic), 1.0))


def find_held(
    outward: dict[int, Number],
    mass: Matrix,
    respond: Callable[[Vector], tuple[Vector, Vector]],
    guess: Vector | None = None,
) -> Any:
    """Which joints their stops must hold, by Murty's pivoting, which ends within 2ᵏ rounds for k stops.

    `respond(held)` gives (x, b) with M x = b on the other joints. Returns (held, x, b). The search starts
    from `guess`, one flag for each of `outward`, or else from holding every joint at a stop.
    """
    free = [False] * len(mass)
    if not outward:
        return free, *respond(free)
    if len(outward) == 1:  # trying both ways at once is quicker than a loop
        ((stopped, way),), loose = outward.items(), respond(free)
        held = [i == stopped for i in range(len(mass))]
        return where(way * loose[0][stopped] < 0, (held, *respond(held)), (free, *loose))
    rounds = 2 ** len(outward)

    def pivot(carry: Any) -> tuple[Any, Any, Any]:
        holding, done = carry
        held = [dict(zip(outward, holding, strict=True)).get(i, False) for i in range(len(mass))]
        x, b = respond(held)
        flipped: Any = False
        for position, (i, way) in enumerate(outward.items()):
            wrong = (way * where(held[i], dot(mass[i], x) - b[i], x[i]) < 0) & (done < rounds - 1)
            holding = [*holding[:position], held[i] ^ (wrong & (flipped ^ True)), *holding[position + 1 :]]
            flipped = wrong | flipped
        return (holding, done + 1), flipped, (held, x, b)

    guess = guess or [abs(way) > 0 for way in outward.values()]
    return repeat(pivot, (guess, 0.0), like=guess[0])


def _push_out(mass: Matrix, b: Vector, outward: dict[int, Number], staying: Vector, guess: Vector | None = None) -> Any:
    """(held, x, b), with the `staying` joints held whichever way they pull."""
    loose = {i: where(staying[i], 0.0, way) for i, way in outward.items()}

    def respond(held: Vector) -> tuple[Vector, Vector]:
        return solve(mass, b, [first | second for first, second in zip(held, staying, strict=True)]), b

    return find_held(loose, mass, respond, guess)
