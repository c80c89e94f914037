"""Whether an RK4 step was short enough, judged by its own four stages.

On a swing that a step turns by z radians, the accelerations change over the step by z times their size, and bend by
z²/4 times it, a quarter of a period later. Together the two show z in any phase. The step loses z⁶/72 of the energy,
so a bound on them that falls with √h keeps the loss in a second about the same at any frequency. A kink in a force
shows as a bend too.
"""

from functools import reduce
from typing import NamedTuple

from lagrange_envs.compiler.graph import apply
from lagrange_envs.ops import Number, Vector, dot, maximum, minimum
from lagrange_envs.physics.runge_kutta import Step
from lagrange_envs.physics.vectors import minus, plus, scaled

TOLERANCE = 0.4
"""In 1/s. It keeps the energy of a conservative system within 1% for 10 s."""
BEND, SPLIT = 600.0, 100.0
"""The weights of the bend, and of the gap between the two middle stages, beside that of the change."""
FORGETTING, MOST_DECAY = 10.0, 5.0
"""Damping sheds errors. The tolerance grows by this many times the slowest rate of decay, up to a rate in 1/s."""
STIFF_DECAY = 500.0
"""Quick decay changes accelerations much, and harmlessly. This weighs the square of its extent in a step."""


class Error(NamedTuple):
    """Both are squares, of any common scale."""

    size: Number
    allowed: Number


def estimate_error(step: Step, inertias: Vector, decays: Vector) -> Error:
    """Joints count by their `inertias`, so the measure is one of energy, whatever their units. `decays` are in 1/s."""
    h, weights = step.h, [1.0, *scaled(inertias[1:], 1 / inertias[0])]

    def size(vector: Vector) -> Number:
        return dot(weights, [entry * entry for entry in vector])

    change, bend = minus(step.a4, step.a1), minus(plus(step.a1, step.a4), step.middle)
    roughness = size(change) + BEND * size(bend) + SPLIT * size(minus(step.a2, step.a3))
    # At a turning point the rates are measured by what they soon will be, and at rest by rounding.
    soon = 4 * h * h * (1 + STIFF_DECAY * (h * reduce(maximum, decays)) ** 2)
    speed = size(step.qd) + (soon * size(step.middle) + sum(weights) * 1e5 * apply("resolution", h))
    tolerance = TOLERANCE * (1 + FORGETTING * reduce(minimum, [*decays, MOST_DECAY]))
    return Error(h * roughness, tolerance * speed)
