"""One step of classical RK4 on q̈ = f(q, q̇): its end, its course, and its error."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lagrange_envs.compiler.angles import SMALL_TURN, TINY_TURN, turned
from lagrange_envs.compiler.graph import apply
from lagrange_envs.ops import Number, Vector, dot
from lagrange_envs.physics.cubics import Cubic
from lagrange_envs.physics.equations import Equations
from lagrange_envs.physics.vectors import minus, plus, scaled

Motion = tuple[Vector, Vector]
"""(q, q̇)."""


class Step(NamedTuple):
    q: Vector
    qd: Vector
    h: Number
    a1: Vector
    middle: Vector
    """The sum of the second and third stages' accelerations."""
    a4: Vector

    def end(self) -> Motion:
        q, qd, h, a1, middle, a4 = self
        sixth = h * (1 / 6)
        return plus(q, plus(qd, plus(a1, middle), sixth), h), plus(qd, plus(plus(a1, a4), middle, 2.0), sixth)

    def positions(self) -> list[Cubic]:
        """Each joint's value, by the share of the step that has passed. So too `rates`."""
        _, qd, h, a1, middle, a4 = self
        # Hermite's cubic through both ends, written without the differences that would cancel.
        return [
            Cubic(start, h * rate, (2 * first + both - last) * (h * h / 6), (last - first) * (h * h / 6))
            for start, rate, first, both, last in zip(self.q, qd, a1, middle, a4, strict=True)
        ]

    def rates(self) -> list[Cubic]:
        _, qd, h, a1, middle, a4 = self
        return [
            Cubic(rate, h * first, h * (both - 1.5 * first - 0.5 * last), h * (2 / 3) * (first - both + last))
            for rate, first, both, last in zip(qd, a1, middle, a4, strict=True)
        ]

    def error(self, inertias: Vector, tolerance: Number) -> tuple[Number, Number]:
        """The rates' error in a second and `tolerance` times their size, both squared and scaled alike.

        The stages show how far the accelerations a bend within the step, b. On a swing the error is 2 b²/15 a, which
        is of fourth order, and it takes no further stage. At a kink b is as large as a, and so the order falls to one.
        Joints count by their `inertias`, so that the measure is one of energy, whatever their units.
        """
        weights = [1.0, *scaled(inertias[1:], 1 / inertias[0])]

        def size(vector: Vector) -> Number:
            return dot(weights, [entry * entry for entry in vector])

        bend, twice_mean = size(minus(plus(self.a1, self.a4), self.middle)), size(self.middle)
        # At a turning point the rates are measured by what they soon will be, and at rest by rounding.
        still = sum(weights) * 1e5 * apply("resolution", self.h)
        speed = size(self.qd) + (4 * self.h * self.h) * twice_mean + still
        return bend * bend, speed * (twice_mean + 4 * bend) * (15 / 4 * tolerance) ** 2


def runge_kutta(
    equations: Equations, stage: Callable[[Vector, Vector], Any], q: Vector, qd: Vector, a1: Vector, h: Number
) -> tuple[Step, Any]:
    """The step, and what else its last stage gave. `stage(q, q̇)` gives q̈ and anything else; q̈ is `a1` at the start.

    Each stage's pose is written as a small move from the one before, which spares it most of its sines and cosines.
    """
    half = h / 2
    drift, bend = scaled(qd, half), scaled(a1, half * half)
    q2 = halfway(equations, q, qd, h)
    a2, _ = stage(q2, plus(qd, a1, half))
    q3 = _moved(equations, q2, bend, TINY_TURN)
    a3, _ = stage(q3, plus(qd, a2, half))
    q4 = _moved(equations, q3, plus(minus(drift, bend), a2, h * half), SMALL_TURN)
    a4, rest = stage(q4, plus(qd, a3, h))
    return Step(q, qd, h, a1, plus(a2, a3), a4), rest


def halfway(equations: Equations, q: Vector, qd: Vector, h: Number) -> Vector:
    """The second stage's pose."""
    return _moved(equations, q, scaled(qd, h / 2), SMALL_TURN)


def _moved(equations: Equations, q: Vector, move: Vector, usually_within: float) -> Vector:
    return [
        value + change if joint.slides else turned(value, change, usually_within)
        for joint, value, change in zip(equations.JOINTS, q, move, strict=True)
    ]
