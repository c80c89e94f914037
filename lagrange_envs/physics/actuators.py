"""Linear actuators that move their joints at commanded speeds, within a force limit and a shared power limit."""

import math
from typing import NamedTuple

from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.ops import Number, Vector, clip, dot, maximum, minimum, sqrt, where
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, Matrix, Params, actuated_joints, inputs_among
from lagrange_envs.physics.grips import Grip
from lagrange_envs.physics.vectors import minus, plus, scaled, times


class Aim(NamedTuple):
    """What one actuator is after, in terms of its joint."""

    joint: int
    rate: Number
    lag: Number
    present: Number
    """Its rate now."""
    drift: Number
    """Its acceleration at a steady actuator speed, as the lever changes."""
    max_force: Number

    def acceleration(self, share: Number = 1.0) -> Number:
        """That this share of the command asks for."""
        return self.drift + (share * self.rate - self.present) / self.lag


def aims(equations: Equations, q: Vector, qd: Vector, effort: Vector, p: Params) -> list[Aim]:
    if equations.actuators is None:
        return []

    def levers(q: Vector, p: Params) -> Vector:
        """Each length follows one joint, so moving all joints at once gives every slope."""
        slopes = jvp(lambda q, p: [row[0] for row in equations.actuators(q, p)], q, [1.0] * len(q), p)[1]
        return [abs(slope) for slope in slopes]

    inputs = zip(equations.INPUTS, inputs_among(equations, effort), strict=True)
    speeds = [(each.joint, speed) for each, speed in inputs if each.joint is not None]
    parts = zip(speeds, equations.actuators(q, p), *jvp(levers, list(q), list(qd), p), strict=True)
    return [
        Aim(i, speed / lever, lag, qd[i], -lever_rate / lever * qd[i], max_force * lever)
        for (i, speed), (_, max_force, lag), lever, lever_rate in parts
    ]


def actuator_grips(
    equations: Equations,
    q: Vector,
    qd: Vector,
    effort: Vector,
    p: Params,
    mass: Matrix,
    force: Vector,
    rest: list[Grip],
) -> list[Grip]:
    """`force` is the net of all but the actuators' and the soil's. `rest` are the grips of stops and friction."""
    wanted = aims(equations, q, qd, effort, p)
    share: Number = 1.0
    if equations.power_limit is not None:
        share = _affordable_share(equations, q, qd, p, [_unless_blocked(aim, rest) for aim in wanted], mass, force)
    return [Grip(aim.joint, aim.acceleration(share), -aim.max_force, aim.max_force) for aim in wanted]


def _unless_blocked(aim: Aim, rest: list[Grip]) -> Aim:
    for grip in rest:
        if grip.joint == aim.joint:
            is_blocked = where(aim.rate > 0, grip.low == -math.inf, grip.high == math.inf)
            return aim._replace(rate=where(is_blocked, 0.0, aim.rate))
    return aim


def _affordable_share(
    equations: Equations, q: Vector, qd: Vector, p: Params, wanted: list[Aim], mass: Matrix, force: Vector
) -> Number:
    """The largest share s of the commands, up to 1, whose power a s² + b s + c is within the limit.

    That is the power at the rates of half a lag from now. At the present ones a light link under load would be very
    stiff. It counts the gain in kinetic energy, and each load that is driven against, but none that drives.
    """
    now, aimed, drifts, ahead = scaled(qd, 0.0), scaled(qd, 0.0), scaled(qd, 0.0), list(qd)
    for i, rate, _, _, drift, _ in wanted:
        # Only a rate on the way to the command counts as gained already.
        now[i], aimed[i], ahead[i] = clip(qd[i], minimum(rate, 0.0), maximum(rate, 0.0)), rate, qd[i] + rate
        drifts[i] = drift
    loads = minus(times(mass, drifts), plus(force, soil.sliding_forces(equations, q, ahead, p)))
    a: Number = 0.0
    b = c = a
    for i, rate, lag, _, _, max_force in wanted:
        load = clip(loads[i], -max_force, max_force)
        a = a + dot(mass[i], aimed) * rate / (2 * lag)
        b = b + maximum(load * rate, 0.0) / 2
        c = c + maximum(load * qd[i], 0.0) / 2 - dot(mass[i], now) * now[i] / (2 * lag)
    spare = maximum(equations.power_limit(p) - c, 0.0)
    return where(a + b > spare, 2 * spare / (b + sqrt(b * b + 4 * a * spare) + soil.TINY), 1.0)


def response_rates(equations: Equations, q: Vector, p: Params) -> list[Number]:
    """For each joint, 1 over its actuator's lag, or 0."""
    rates: list[Number] = [0.0] * len(q)
    if equations.actuators is not None:
        for joint, (_, _, lag) in zip(actuated_joints(equations), equations.actuators(q, p), strict=True):
            rates[joint] = 1 / lag
    return rates
