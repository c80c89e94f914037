"""The one implementation of a step: RK4 substeps, with stops and soil."""

from functools import reduce
from typing import Any

from lagrange_envs.compiler.control import repeat, when
from lagrange_envs.compiler.dual import value_of
from lagrange_envs.compiler.elementary import SMALL, TINY, knowing, turned
from lagrange_envs.errors import LARGEST
from lagrange_envs.ops import Number, Vector, ceil, clip, maximum, minimum, sincos, solve, where
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, Matrix, Params, on_all_joints
from lagrange_envs.physics.stops import Load, Stops, find_held
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.physics.vectors import minus, plus, plus_diagonal, scaled, times, transposed


def limited(equations: Equations, effort: Vector, p: Params) -> list[Number]:
    return [clip(value, -limit, limit) for value, limit in zip(effort, equations.effort_limits(p), strict=True)]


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
    spins = (abs(rate) for rate, joint in zip(qd, equations.JOINTS, strict=True) if not joint.slides)
    wanted = maximum(substeps, value_of(reduce(maximum, spins, 0.0)) * (dt * substeps_per_radian))

    def divided() -> tuple[Number, Number]:
        count = minimum(ceil(wanted), MAX_SUBSTEPS)
        return count, dt / count

    substeps, h = when(wanted > 1, divided, (1.0, dt))  # as a branch, so that a single substep need not wait for it
    stops = Stops(equations, p)
    drive = on_all_joints(equations, effort)

    def substep(q: Vector, qd: Vector) -> Any:
        def pushed() -> Vector:
            jacobian = equations.tip_jacobian(plus(q, qd, h / 2), p)
            return plus(drive, times(transposed(jacobian), push[1] if push else ()))

        tau = when(push[0], pushed, drive) if push else drive
        return stops.settle(*_runge_kutta(equations, stops, q, qd, tau, p, h))

    def loop(carry: Any) -> tuple[Any, Any, Any]:
        (q, waves, qd), left = carry
        state = carried(*where(left > 0, substep(with_waves(equations, q, waves), qd), (q, qd)))
        return (state, left - 1), left > 1, state

    def carried(q: Vector, qd: Vector) -> tuple[Vector, Vector, Vector]:
        return q, free_waves(equations, q), qd

    if stops.ranges:
        q, waves, qd = repeat(loop, (carried(q, stops.settle(q, qd, drive)[1]), substeps), like=q[0])
    else:  # these often need one substep only, which is quicker outside a loop
        state = carried(*substep(q, qd))
        q, waves, qd = when(substeps > 1, lambda: repeat(loop, (state, substeps - 1), like=q[0]), state, False)
    return with_waves(equations, q, waves), qd


def free_waves(equations: Equations, q: Vector) -> list[Number]:
    """The sine and cosine of each freely turning joint. Whatever ends one step can hand them to the next."""
    free = [value_of(angle) for angle, joint in zip(q, equations.JOINTS, strict=True) if joint.is_free_hinge]
    return [wave for angle in free for wave in sincos(angle)]


def with_waves(equations: Equations, q: Vector, waves: Vector) -> list[Number]:
    """`q`, knowing its `free_waves`."""
    remaining = iter(waves)
    return [
        knowing(value, next(remaining), next(remaining)) if joint.is_free_hinge else value
        for value, joint in zip(q, equations.JOINTS, strict=True)
    ]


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

    def later_stages(quick: bool) -> tuple[list[Vector], Any]:
        """The (q, q̇) that they lead to, and whether some turn was too large for the `quick` way.

        That takes each pose's sines and cosines from the last one's, by a small rotation. The stages'
        rates are written out in terms of their accelerations.
        """
        half, pose, accelerations, too_far = h / 2, list(q), [first], False
        drift, bend = scaled(qd, half), scaled(first, half * half)
        for stage, (span, fit) in enumerate(((half, SMALL), (half, TINY), (h, SMALL))):
            move = (drift, bend)[stage] if stage < 2 else plus(minus(drift, bend), accelerations[1], h * half)
            for i, joint in enumerate(equations.JOINTS):
                if quick and not joint.slides:
                    pose[i], too_far = turned(pose[i], move[i], fit), too_far | (abs(move[i]) > fit.reach)
                else:
                    pose[i] = pose[i] + move[i]
            mass, bias = equations.dynamics(pose, plus(qd, accelerations[-1], span), p)
            accelerations.append(solve(mass, minus(tau, bias), held))
        _, second, third, fourth = accelerations
        middle = plus(second, third)
        early = plus(first, middle)
        return [plus(q, plus(qd, early, h / 6), h), plus(qd, plus(plus(early, middle), fourth), h / 6)], too_far

    end, too_far = later_stages(quick=True)
    end_q, end_qd = when(too_far, lambda: later_stages(quick=False)[0], end, likely=False)
    return end_q, end_qd, tau, (total, h, held)


def _soil(equations: Equations, mass: Matrix, q: Vector, qd: Vector, force: Vector, p: Params, h: Number) -> Any:
    """The function from which joints are held to the soil's generalised force over this substep."""
    nothing = [0.0] * len(q)
    if equations.resistance is None:
        return lambda held: nothing
    limit = equations.resistance(equations.tip_position(q, p), p)

    def forces(held: Vector) -> Vector:
        inertia = plus_diagonal(mass, scaled(equations.damping(p), h / 2))  # damping by the trapezoid rule
        return soil.substep_forces(limit, equations.tip_jacobian(q, p), inertia, held, qd, force, h)

    return lambda held: when(limit > 0, lambda: forces(held), nothing)
