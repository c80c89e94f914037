"""Bounded forces that hold a joint for as long as they can: a stop, dry friction, an actuator.

All are one problem: find x with M x = b + λ, where each grip's λ keeps its joint's x at a target, or else sits at the
bound that pushes towards the target. x is accelerations and λ forces, or in an impact rates and impulses.

Whether a grip holds is a flag, never the outcome of rounding. It changes only for a force that is clearly more.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from lagrange_envs.compiler.control import loop
from lagrange_envs.ops import Boolean, Number, Vector, dot, logical_not, minimum, solve, where
from lagrange_envs.physics.equations import Matrix
from lagrange_envs.physics.vectors import minus, negligible, plus, times

NEGLIGIBLE = 1e-7
ROUNDS_PER_GRIP = 6
"""A search takes one or two. In soil, whose force is only found roughly, it can go round in circles."""


class Grip(NamedTuple):
    joint: int
    target: Number
    low: Number
    high: Number
    """The bounds of λ. Where they are equal it is a plain force, and never holds."""


class Mode(NamedTuple):
    """What each of some grips does."""

    grips: Sequence[Grip]
    slips: Vector
    """0 if it holds. Else +1 or −1, the side of its target that x lies on."""

    def held(self, size: int) -> list[Boolean]:
        return [reduce(or_, (slip == 0 for _, slip in self._on(joint)), False) for joint in range(size)]

    def forces(self, size: int) -> list[Number]:
        """Of the grips that slip."""
        return [
            sum((where(slip > 0, grip.low, where(slip < 0, grip.high, 0.0)) for grip, slip in self._on(joint)), 0.0)
            for joint in range(size)
        ]

    def solve(self, mass: Matrix, force: Vector) -> Vector:
        """x, from a `force` that includes `forces`."""
        size = len(force)
        targets = [sum((where(slip == 0, grip.target, 0.0) for grip, slip in self._on(i)), 0.0) for i in range(size)]
        return plus(solve(mass, minus(force, times(mass, targets)), self.held(size)), targets)

    def _on(self, joint: int) -> list[tuple[Grip, Number]]:
        return [(grip, slip) for grip, slip in zip(self.grips, self.slips, strict=True) if grip.joint == joint]


class Response(NamedTuple):
    slips: Vector
    x: Vector
    force: Vector
    """All but the λ of the grips that hold."""


def margin(grip: Grip, slip: Number, mass: Matrix, response: Response) -> Number:
    """The force that would have to change before the grip lets go, or takes hold. Negative if it should have."""
    needed = _needed(grip, mass, response)
    slipping = slip * mass[grip.joint][grip.joint] * (response.x[grip.joint] - grip.target)
    return where(slip == 0, minimum(needed - grip.low, grip.high - needed), slipping)


def slack(grip: Grip, mass: Matrix, force: Vector) -> Number:
    """The margin that rounding may account for: a share of the forces that reach the grip's joint."""
    i = grip.joint
    others = (abs(mass[i][j] * (1 / mass[j][j]) * force[j]) for j in range(len(force)) if j != i)
    return negligible(sum(others, abs(force[i])), NEGLIGIBLE)


def find_mode(guess: Mode, mass: Matrix, force: Vector, respond: Callable[[Mode], Response]) -> Response:
    """By Murty's pivoting: while any grip is wrong, the first such changes. `force` gives the scale of rounding.

    Of two grips on one joint, the one whose bounds may be infinite must come first, and only one may hold in `guess`.
    A lone grip must hold there if it can.
    """
    grips = guess.grips
    if not grips:
        return respond(guess)
    if len(grips) == 1:  # trying both ways at once is quicker than a loop
        (grip,), (slip,), first = grips, guess.slips, respond(guess)
        is_wrong = (margin(grip, slip, mass, first) < -slack(grip, mass, force)) & (grip.low < grip.high)
        return where(is_wrong, respond(Mode(grips, [_released(grip, mass, first)])), first)

    def pivot(carry: Any) -> tuple[Any, Boolean, Response]:
        slips, rounds = carry
        mode = Mode(grips, slips)
        response, held, following = respond(mode), mode.held(len(mass)), []
        is_settled: Any = rounds >= ROUNDS_PER_GRIP * len(grips)
        again: Any = False
        for grip, slip in zip(grips, slips, strict=True):
            is_wrong = (margin(grip, slip, mass, response) < -slack(grip, mass, force)) & (grip.low < grip.high)
            is_first = is_wrong & logical_not(again | is_settled)
            is_shared = sum(other.joint == grip.joint for other in grips) > 1
            caught = where(held[grip.joint], -slip, 0.0) if is_shared else 0.0
            following.append(where(is_first, where(slip == 0, _released(grip, mass, response), caught), slip))
            again = again | is_first
        return (following, rounds + 1), again, response

    return loop(pivot, (list(guess.slips), 0.0))


def _released(grip: Grip, mass: Matrix, response: Response) -> Number:
    """Which way a joint slips from a grip that could not hold it."""
    return where(_needed(grip, mass, response) < grip.low, 1.0, -1.0)


def _needed(grip: Grip, mass: Matrix, response: Response) -> Number:
    return dot(mass[grip.joint], response.x) - response.force[grip.joint]
