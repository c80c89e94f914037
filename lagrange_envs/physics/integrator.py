"""The one implementation of a step: RK4 substeps, with stops and soil."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from lagrange_envs.compiler.angles import SMALL_TURN, TINY_TURN, keeping_sincos, turned
from lagrange_envs.compiler.control import repeat, when
from lagrange_envs.errors import LARGEST
from lagrange_envs.ops import Boolean, Number, Vector, ceil, clip, dot, logical_not, maximum, minimum, solve, where
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, Matrix, Params, on_all_joints
from lagrange_envs.physics.stops import Contact, Load, Stops, find_held
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.physics.vectors import minus, plus, plus_diagonal, scaled, times, transposed

Motion = tuple[Vector, Vector]
"""(q, q̇)."""


class Timing(NamedTuple):
    dt: Number
    substeps: Number
    """The least number of RK4 steps in `dt`."""
    substeps_per_radian: Number
    """A joint that spins fast raises their number to this for each radian that it turns."""


class Push(NamedTuple):
    is_possible: Boolean
    force: Vector
    """On the tip, in newtons."""


NO_PUSH = Push(False, (0.0, 0.0))


def limited(equations: Equations, effort: Vector, p: Params) -> list[Number]:
    return [clip(value, -limit, limit) for value, limit in zip(effort, equations.effort_limits(p), strict=True)]


def has_diverged(q: Vector, qd: Vector) -> Boolean:
    return logical_not(dot([*q, *qd], [*q, *qd]) < LARGEST**2)


def advance(
    equations: Equations, q: Vector, qd: Vector, effort: Vector, p: Params, timing: Timing, push: Push = NO_PUSH
) -> Motion:
    """(q, q̇) after `dt` seconds of an `effort` that is already within its limits, from q within its stops."""
    stops, drive = Stops(equations, p), on_all_joints(equations, effort)
    count, h = _substeps(equations, qd, timing, likely=None if stops.ranges else False)

    def substep(motion: Motion) -> Motion:
        q, qd = motion

        def pushed() -> Vector:
            jacobian = equations.tip_jacobian(_moved(equations, q, scaled(qd, h / 2), SMALL_TURN), p)
            return plus(drive, times(transposed(jacobian), push.force))

        q, qd = _substep(equations, stops, q, qd, when(push.is_possible, pushed, drive), p, h)
        return keeping_sines(equations, q), qd

    q = keeping_sines(equations, q)
    if stops.ranges:
        return repeat(count, substep, (q, stops.stopped(q, qd)))
    # Systems without stops often need one substep only, which is quicker outside a loop.
    first = substep((q, qd))
    return when(count > 1, lambda: repeat(count - 1, substep, first), first, likely=False)


def keeping_sines(equations: Equations, q: Vector) -> list[Number]:
    """The same pose. In compiled code each free hinge's sine and cosine then travel with it."""
    joints = equations.JOINTS
    return [keeping_sincos(value) if joint.is_free_hinge else value for value, joint in zip(q, joints, strict=True)]


def _substeps(equations: Equations, qd: Vector, timing: Timing, likely: bool | None) -> tuple[Number, Number]:
    """Their number and their length."""
    spins = [abs(rate) for rate, joint in zip(qd, equations.JOINTS, strict=True) if not joint.slides]
    for_spin = reduce(maximum, spins) * (timing.dt * timing.substeps_per_radian) if spins else 0.0
    wanted = maximum(timing.substeps, for_spin)

    def divided() -> tuple[Number, Number]:
        count = minimum(ceil(wanted), MAX_SUBSTEPS)
        return count, timing.dt / count

    return when(wanted > 1, divided, (1.0, timing.dt), likely)  # a branch, so that one substep need not wait for it


def _substep(equations: Equations, stops: Stops, q: Vector, qd: Vector, tau: Vector, p: Params, h: Number) -> Motion:
    """One RK4 step, with the joints that rest on stops at its start held throughout, and then any impact."""
    mass, bias = equations.dynamics(q, qd, p)
    force = minus(tau, bias)

    def respond(held: Sequence[Boolean]) -> Contact:
        total = plus(force, _soil_forces(equations, mass, q, qd, force, held, p, h))
        return Contact(held, solve(mass, total, held), total)

    held, first, total = find_held(stops.resting(q, qd), mass, force, respond)
    if equations.resistance:
        tau = plus(tau, minus(total, force))

    def accelerations(pose: Vector, rates: Vector) -> Vector:
        mass, bias = equations.dynamics(pose, rates, p)
        return solve(mass, minus(tau, bias), held)

    # No change in value: this makes derivatives those of a joint that stays on its stop.
    rates = [where(is_held, 0.0, rate) for is_held, rate in zip(held, qd, strict=True)]
    return stops.settle(*_runge_kutta(equations, accelerations, q, rates, first, h), Load(tau, total, h, held))


def _runge_kutta(
    equations: Equations, accelerations: Callable[..., Vector], q: Vector, qd: Vector, a1: Vector, h: Number
) -> Motion:
    """Classical RK4 for q̈ = `accelerations(q, q̇)`, which is `a1` at the start.

    Each stage's pose is written as a small move from the one before, and the stages' rates in terms of their
    accelerations.
    """
    half = h / 2
    drift, bend = scaled(qd, half), scaled(a1, half * half)
    q2 = _moved(equations, q, drift, SMALL_TURN)
    a2 = accelerations(q2, plus(qd, a1, half))
    q3 = _moved(equations, q2, bend, TINY_TURN)
    a3 = accelerations(q3, plus(qd, a2, half))
    q4 = _moved(equations, q3, plus(minus(drift, bend), a2, h * half), SMALL_TURN)
    a4 = accelerations(q4, plus(qd, a3, h))

    sixth, middle = h * (1 / 6), plus(a2, a3)
    early = plus(a1, middle)
    return plus(q, plus(qd, early, sixth), h), plus(qd, plus(plus(early, middle), a4), sixth)


def _moved(equations: Equations, q: Vector, move: Vector, usually_within: float) -> Vector:
    return [
        value + change if joint.slides else turned(value, change, usually_within)
        for joint, value, change in zip(equations.JOINTS, q, move, strict=True)
    ]


def _soil_forces(
    equations: Equations,
    mass: Matrix,
    q: Vector,
    qd: Vector,
    force: Vector,
    held: Sequence[Boolean],
    p: Params,
    h: Number,
) -> Vector:
    """The soil's generalised force over this substep, beside the net `force` of all else."""
    nothing: Vector = [0.0] * len(q)
    if equations.resistance is None:
        return nothing
    limit = equations.resistance(equations.tip_position(q, p), p)

    def forces() -> Vector:
        inertia = plus_diagonal(mass, scaled(equations.damping(p), h / 2))  # damping by the trapezoid rule
        return soil.substep_forces(limit, equations.tip_jacobian(q, p), inertia, held, qd, force, h)

    return when(limit > 0, forces, nothing)
