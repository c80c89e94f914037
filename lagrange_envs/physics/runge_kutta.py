"""One step of classical RK4 on q̈ = f(q, q̇): its end, and its course."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lagrange_envs.compiler.angles import SMALL_TURN, TINY_TURN, turned
from lagrange_envs.ops import Number, Vector
from lagrange_envs.physics.cubics import Cubic
from lagrange_envs.physics.equations import Equations
from lagrange_envs.physics.vectors import minus, plus, scaled

Motion = tuple[Vector, Vector]
"""(q, q̇)."""


class Step(NamedTuple):
    """Its start, its length, and its stages' accelerations."""

    q: Vector
    qd: Vector
    h: Number
    a1: Vector
    a2: Vector
    a3: Vector
    a4: Vector

    @property
    def middle(self) -> Vector:
        return plus(self.a2, self.a3)

    def end(self) -> Motion:
        sixth, middle = self.h * (1 / 6), self.middle
        mean_rates = plus(self.qd, plus(self.a1, middle), sixth)
        return plus(self.q, mean_rates, self.h), plus(self.qd, plus(plus(self.a1, self.a4), middle, 2.0), sixth)

    def positions(self) -> list[Cubic]:
        """Each joint's course: Hermite's cubic through both ends, written without differences that would cancel."""
        h, sixth = self.h, self.h * self.h / 6
        return [
            Cubic(start, h * rate, (2 * first + both - last) * sixth, (last - first) * sixth)
            for start, rate, first, both, last in zip(self.q, self.qd, self.a1, self.middle, self.a4, strict=True)
        ]

    def rates(self) -> list[Cubic]:
        """Each rate's course, to third order."""
        h = self.h
        return [
            Cubic(rate, h * first, h * (both - 1.5 * first - 0.5 * last), h * (2 / 3) * (first - both + last))
            for rate, first, both, last in zip(self.qd, self.a1, self.middle, self.a4, strict=True)
        ]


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
    return Step(q, qd, h, a1, a2, a3, a4), rest


def halfway(equations: Equations, q: Vector, qd: Vector, h: Number) -> Vector:
    """The second stage's pose."""
    return _moved(equations, q, scaled(qd, h / 2), SMALL_TURN)


def _moved(equations: Equations, q: Vector, move: Vector, usually_within: float) -> Vector:
    return [
        value + change if joint.slides else turned(value, change, usually_within)
        for joint, value, change in zip(equations.JOINTS, q, move, strict=True)
    ]
