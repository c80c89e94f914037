"""The one implementation of a step: RK4 substeps, with stops and soil."""

from typing import Any

from lagrange_envs.compiler.control import repeat, when
from lagrange_envs.compiler.elementary import SMALL, TINY, turned
from lagrange_envs.errors import LARGEST
from lagrange_envs.ops import Number, Vector, ceil, clip, maximum, minimum, solve, where
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, Matrix, Params, on_all_joints
from lagrange_envs.physics.stops import Load, Stops, find_held
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.physics.vectors import minus, plus, plus_diagonal, scaled, times, transposed


def limited(equations: Equations, effort: Vector, p: Params) -> list[Number]:
    return [
        clip(value, -limit, limit) for value, limit in zip(effort, equations.effort_limits(p), strict=True)
    ]


def has_diverged(q: Vector, qd: Vector) -> Any:
    return ~(sum(abs(value) for value in (*q, *qd)) < LARGEST)


def advance(
    equations: Equations,
    q: Vector,
    qd: Vector,
    effort: Vector,
    p: Params,
    dt: Number,
    substeps: Number,
    substeps_per_radian: Number,
    push: tuple[Any, Vector] | None = None,
) -> tuple[Vector, Vector]:
    """(q, q̇) after `dt` seconds of an `effort` that is already within its limits, from q within its stops.

    A joint that spins fast raises the count of `substeps` to `substeps_per_radian` for each radian that it
    turns. `push` is (whether, force): a force on the tip in newtons.
    """
    spins = [abs(rate) for rate, joint in zip(qd, equations.JOINTS, strict=True) if not joint.slides]
    for spin in spins:
        substeps = maximum(substeps, ceil(spin * (dt * substeps_per_radian)))
    substeps = minimum(substeps, MAX_SUBSTEPS)
    h = dt / substeps
    stops = Stops(equations, p)
    drive = on_all_joints(equations, effort)

    def substep(q: Vector, qd: Vector) -> Any:
        def pushed() -> Vector:
            jacobian = equations.tip_jacobian(plus(q, qd, h / 2), p)
            return plus(drive, times(transposed(jacobian), push[1] if push else ()))

        tau = when(push[0], pushed, drive) if push else drive
        return stops.settle(*_runge_kutta(equations, stops, q, qd, tau, p, h))

    def loop(carry: Any) -> tuple[Any, Any, Any]:
        state, left = carry
        state = where(left > 0, substep(*state), state)
        return (state, left - 1), left > 1, state

    q, qd = repeat(loop, (stops.settle(q, qd, drive), substeps), like=q[0])
    return q, qd


def _runge_kutta(
    equations: Equations, stops: Stops, q: Vector, qd: Vector, tau: Vector, p: Params, h: Number
) -> tuple[Vector, Vector, Vector, Load]:
    """One RK4 step, with the joints that rest on stops at its start held throughout.

    Returns the arguments of `Stops.settle`.
    """
    mass, bias = equations.dynamics(q, qd, p)
    force = minus(tau, bias)
    resist = _soil(equations, mass, q, qd, force, p, h)

    def respond(held: Vector) -> tuple[Vector, Vector]:
        total = plus(force, resist(held))
        return solve(mass, total, held), total

    held, first, total = find_held(stops.resting(q, qd), mass, respond)
    if equations.resistance:
        tau = plus(tau, minus(total, force))
    # No change in value: this makes derivatives those of a joint that stays on its stop.
    qd = [where(is_held, 0.0, rate) for is_held, rate in zip(held, qd, strict=True)]

    def stage(q: Vector, move: Vector, fit: Any, rates: Vector) -> tuple[Vector, Vector]:
        """Each stage's pose is a small turn from the last one's, which spares it a full sine and cosine."""
        q = [x + dx if joint.slides else turned(x, dx, fit) for joint, x, dx in zip(equations.JOINTS, q, move, strict=True)]
        mass, bias = equations.dynamics(q, rates, p)
        return q, solve(mass, minus(tau, bias), held)

    # RK4, with the stages' rates written out in terms of their accelerations.
    half, drift = h / 2, scaled(qd, h / 2)
    pose, second = stage(q, drift, SMALL, plus(qd, first, half))
    bend = scaled(first, half * half)
    pose, third = stage(pose, bend, TINY, plus(qd, second, half))
    _, fourth = stage(pose, plus(minus(drift, bend), second, h * half), SMALL, plus(qd, third, h))
    middle = plus(second, third)
    early = plus(first, middle)
    q, qd = plus(q, plus(qd, early, h / 6), h), plus(qd, plus(plus(early, middle), fourth), h / 6)
    return q, qd, tau, (total, h, held)


def _soil(
    equations: Equations, mass: Matrix, q: Vector, qd: Vector, force: Vector, p: Params, h: Number
) -> Any:
    """The function from which joints are held to the soil's generalised force over this substep."""
    nothing = [0.0] * len(q)
    if equations.resistance is None:
        return lambda held: nothing
    limit = equations.resistance(equations.tip_position(q, p), p)

    def forces(held: Vector) -> Vector:
        inertia = plus_diagonal(mass, scaled(equations.damping(p), h / 2))  # damping by the trapezoid rule
        return soil.substep_forces(limit, equations.tip_jacobian(q, p), inertia, held, qd, force, h)

    return lambda held: when(limit > 0, lambda: forces(held), nothing)
