"""The one implementation of a step: RK4 substeps, as short as their error asks, that end at each event."""

import math
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from lagrange_envs.compiler.angles import SMALL_TURN, keeping_sincos
from lagrange_envs.compiler.control import loop, when
from lagrange_envs.errors import LARGEST
from lagrange_envs.ops import Boolean, Number, Vector, ceil, clip, dot, logical_not, maximum, where
from lagrange_envs.physics.actuators import response_rates
from lagrange_envs.physics.equations import Equations, Params
from lagrange_envs.physics.forces import NO_PUSH, Push
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.physics.runge_kutta import Motion
from lagrange_envs.physics.substep import Load, Substep
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.physics.tolerance import estimate_error

ROOM_TO_DOUBLE = 50.0
"""The error of a substep of twice the length is up to 32 times as large."""
SHORTEST = 1e-7
"""As a share of dt. float32 can still count that many."""
LEAST_PROGRESS = 0.1
"""As a share of the first substep's length. See `Substep.until_event`."""


class Timing(NamedTuple):
    dt: Number
    substeps: Number
    """The least number of RK4 steps in `dt`."""
    adapts: Boolean
    """Whether the motion may ask for more."""


class Progress(NamedTuple):
    q: Vector
    qd: Vector
    h: Number
    count: Number  # type: ignore[assignment]
    """Of the substeps of length h that are left."""
    tries: Number = 0.0


def has_diverged(q: Vector, qd: Vector) -> Boolean:
    return logical_not(dot([*q, *qd], [*q, *qd]) < LARGEST**2)


def advance(
    equations: Equations, q: Vector, qd: Vector, effort: Vector, p: Params, timing: Timing, push: Push = NO_PUSH
) -> Motion:
    """(q, q̇) after `dt` seconds of an `effort` that is already within its limits, from q within its stops."""
    friction = {i: value for i, value in enumerate(equations.friction(p)) if equations.JOINTS[i].has_friction}
    load, q = Load(equations, p, effort, push, friction), keeping_sines(equations, q)
    in_full, smooth = partial(_integrate, load, q, qd, timing), load._replace(friction={})
    if any(equations.friction(equations.Params(*default_values(equations)))):
        return in_full()

    # What a system mostly needs is recorded apart, so that it pays for nothing else.
    rubs = reduce(or_, (value > 0 for value in friction.values()), False)
    unknown: Motion = [0.0] * len(q), [0.0] * len(q)
    if equations.actuators is not None or any(joint.has_stops for joint in equations.JOINTS):
        usual = when(logical_not(rubs), partial(_integrate, smooth, q, qd, timing), unknown, likely=True)
        return when(rubs, in_full, usual, likely=False)
    is_simple = logical_not(rubs | (timing.substeps > 1))
    usual, needs_more = when(is_simple, partial(_at_once, smooth, q, qd, timing), (unknown, True), likely=True)
    return when(needs_more, in_full, usual, likely=False)


def keeping_sines(equations: Equations, q: Vector) -> list[Number]:
    """The same pose. In compiled code each free hinge's sine and cosine then travel with it."""
    joints = equations.JOINTS
    return [keeping_sincos(value) if joint.is_free_hinge else value for value, joint in zip(q, joints, strict=True)]


def _at_once(load: Load, q: Vector, qd: Vector, timing: Timing) -> tuple[Motion, Boolean]:
    """The motion by a single substep with no event, and whether that may not be good enough."""
    substep = Substep(load, q, qd, timing.dt)
    error, allowed = estimate_error(substep.step, substep.inertias, decays=[0.0])
    spins_fast = reduce(or_, (turn * turn > SMALL_TURN**2 for turn in _half_turns(load, qd, timing)), False)
    q, qd = substep.step.end()
    return (keeping_sines(load.equations, q), qd), timing.adapts & (spins_fast | logical_not(error <= allowed))


def _integrate(load: Load, q: Vector, qd: Vector, timing: Timing) -> Motion:
    # Stages that are whole turns apart would look alike, and show no error.
    for_spin = reduce(maximum, [0.0, *(abs(turn) for turn in _half_turns(load, qd, timing))]) / SMALL_TURN
    count = clip(ceil(maximum(timing.substeps, where(timing.adapts, for_spin, 0.0))), 1.0, MAX_SUBSTEPS)
    h = timing.dt / count
    return loop(partial(_attempt, load, h, timing), Progress(q, qd, h, count))


def _half_turns(load: Load, qd: Vector, timing: Timing) -> Vector:
    return [rate * (timing.dt / 2) for rate, joint in zip(qd, load.equations.JOINTS, strict=True) if not joint.slides]


def _attempt(load: Load, longest: Number, timing: Timing, progress: Progress) -> tuple[Progress, Boolean, Motion]:
    """One substep, as a round of `loop`: what comes next, whether anything does, and if not, the motion."""
    substep, has_patience = Substep(load, progress.q, progress.qd, progress.h), progress.tries < MAX_SUBSTEPS
    error, allowed = estimate_error(substep.step, substep.inertias, _decays(load, substep))
    # A force that jumps can ask for ever shorter substeps, so after many the bound on them rises.
    shortest = timing.dt * where(has_patience, SHORTEST, 0.5 / MAX_SUBSTEPS)
    # An error of NaN is too large, unless the start was to blame.
    can_shorten = timing.adapts & (progress.h > 2 * shortest) & (abs(sum(substep.step.a1)) < math.inf)
    is_refused = can_shorten & logical_not(error <= allowed)

    def cut_short() -> Progress:
        least = LEAST_PROGRESS * longest / progress.h
        share, q, qd = substep.until_event(least, progress.count, is_hurried=logical_not(has_patience))
        left = progress.count - share
        count = where(left > 0, maximum(ceil(left - 0.5), 1.0), 0.0)
        return Progress(q, qd, progress.h * left / maximum(count, 1.0), count)

    whole = Progress(*substep.step.end(), progress.h, progress.count - 1)
    q, qd, h, count, _ = when(substep.may_have_event() & logical_not(is_refused), cut_short, whole)
    onward = Progress(keeping_sines(load.equations, q), qd, h, count)

    def resized() -> Progress:
        fewer = ceil(count / 2)
        halved = Progress(progress.q, progress.qd, progress.h / 2, 2 * progress.count)
        return where(is_refused, halved, onward._replace(h=h * count / fewer, count=fewer))

    has_room = timing.adapts & (2 * h <= longest) & (count > 1) & ((ROOM_TO_DOUBLE * error < allowed) | (h < shortest))
    following = when(is_refused | has_room, resized, onward)._replace(tries=progress.tries + 1)
    return following, following.count > 0, (onward.q, qd)


def _decays(load: Load, substep: Substep) -> Vector:
    """How fast each joint's rate dies away by itself, in 1/s."""
    equations, p, *_ = load
    parts = zip(equations.damping(p), substep.inertias, response_rates(equations, substep.step.q, p), strict=True)
    return [damping * (1 / inertia) + rate for damping, inertia, rate in parts]
