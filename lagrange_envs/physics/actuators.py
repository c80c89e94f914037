"""Linear actuators that move their joints at commanded speeds, within a force limit and a shared power limit."""

from typing import NamedTuple

from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.ops import Number, Vector, clip, maximum
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, Matrix, Params, inputs_among
from lagrange_envs.physics.grips import Grip
from lagrange_envs.physics.vectors import minus, plus, scaled, times

IDLE_SHARE = 0.01
"""Of the power limit: what each actuator asks for beyond its need, so that none is ever left without."""


class Aim(NamedTuple):
    """What one actuator is after, in terms of its joint."""

    joint: int
    rate: Number
    acceleration: Number
    max_force: Number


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
        Aim(i, speed / lever, ((speed - lever * qd[i]) / lag - lever_rate * qd[i]) / lever, max_force * lever)
        for (i, speed), (_, max_force, lag), lever, lever_rate in parts
    ]


def actuator_grips(
    equations: Equations, q: Vector, qd: Vector, effort: Vector, p: Params, mass: Matrix, force: Vector
) -> list[Grip]:
    """`force` is the net of all but the actuators' and the soil's."""
    wanted = aims(equations, q, qd, effort, p)
    if equations.power_limit is None:
        return [Grip(aim.joint, aim.acceleration, -aim.max_force, aim.max_force) for aim in wanted]

    # Power is shared in proportion to what each would draw if all had their way. Braking draws none.
    rates, accelerations = list(qd), scaled(qd, 0.0)
    for aim in wanted:
        rates[aim.joint], accelerations[aim.joint] = qd[aim.joint] + 0.1 * aim.rate, aim.acceleration
    needed = minus(times(mass, accelerations), plus(force, soil.sliding_forces(equations, q, rates, p)))
    power = equations.power_limit(p)
    draws = [maximum(clip(needed[aim.joint], -aim.max_force, aim.max_force) * qd[aim.joint], 0.0) for aim in wanted]
    spare = maximum((power - sum(draws)) / len(draws), IDLE_SHARE * power)
    demands = [draw + spare for draw in draws]
    grips = []
    for aim, demand in zip(wanted, demands, strict=True):
        share, rate = power * demand / sum(demands), qd[aim.joint]
        forward, backward = (share / maximum(speed, share / aim.max_force) for speed in (rate, -rate))
        grips.append(Grip(aim.joint, aim.acceleration, -backward, forward))
    return grips


def response_rates(equations: Equations, q: Vector, p: Params) -> list[Number]:
    """For each joint, 1 over its actuator's lag, or 0."""
    rates: list[Number] = [0.0] * len(q)
    if equations.actuators is not None:
        joints = [each.joint for each in equations.INPUTS if each.joint is not None]
        for joint, (_, _, lag) in zip(joints, equations.actuators(q, p), strict=True):
            rates[joint] = 1 / lag
    return rates
