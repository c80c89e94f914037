"""A medium that opposes the tip's motion with a bounded force, as dry friction does.

The force is found once for each substep, from where it leaves the tip's velocity.
Unlike steep viscous friction that is not stiff, and a tip that the soil can hold stays quite still.
"""

from lagrange_envs.compiler.control import when
from lagrange_envs.ops import Number, Vector, clip, dot, maximum, norm, solve, sqrt, where
from lagrange_envs.physics.equations import Equations, Matrix, Params
from lagrange_envs.physics.grips import Mode
from lagrange_envs.physics.vectors import negligible, plus, plus_diagonal, scaled, times, transposed

NEWTON_STEPS = 3
TINY = 1e-30


def sliding_forces(equations: Equations, q: Vector, qd: Vector, p: Params) -> Vector:
    """The generalised force on a moving tip: the full resistance, against its velocity."""
    if equations.resistance is None:
        return [0.0] * len(q)
    jacobian = equations.tip_jacobian(q, p)
    velocity = times(jacobian, qd)
    limit = equations.resistance(equations.tip_position(q, p), p)
    return times(transposed(jacobian), scaled(velocity, -limit / maximum(norm(velocity), TINY)))


class Soil:
    """Over a substep of `h` seconds that starts at the rates `qd`, and is halfway through at the pose `q`."""

    def __init__(self, equations: Equations, p: Params, q: Vector, qd: Vector, mass: Matrix, h: Number) -> None:
        self._limit = equations.resistance(equations.tip_position(q, p), p) if equations.resistance else 0.0
        self._jacobian, self._qd, self._h = lambda: equations.tip_jacobian(q, p), qd, h
        self.inertia = plus_diagonal(mass, scaled(equations.damping(p), where(self._limit > 0, h / 2, 0.0)))
        """Turns forces into accelerations: in soil the mean ones, with damping by the trapezoid rule."""

    def forces(self, mode: Mode, force: Vector) -> Vector:
        """The generalised force that slows the tip most, beside the net `force` of all else."""
        nothing: Vector = [0.0] * len(force)
        return when(self._limit > 0, lambda: self._slowing(mode, force), nothing)

    def _slowing(self, mode: Mode, force: Vector) -> Vector:
        jacobian, limit, h = self._jacobian(), self._limit, self._h
        reactions = [solve(self.inertia, row, mode.held(len(force))) for row in jacobian]
        mobility = [scaled(times(jacobian, reaction), h) for reaction in reactions]
        before = times(jacobian, self._qd)
        unopposed = plus(before, times(jacobian, mode.solve(self.inertia, force)), h)
        # Opposing the velocity at mid-step is of second order, but overshoots where the soil can turn the tip sooner.
        # So as the tip slows, the velocity at the end takes its place.
        speed, change = 3 * norm(before), limit * (mobility[0][0] + mobility[1][1])
        hindsight = maximum(speed - change, 0.0) / (speed + change + TINY)
        tip_force = _best_within(limit, mobility, plus(unopposed, before, hindsight))

        # Where the tip turns round within the substep, that force could push it along on balance.
        slowing = dot(tip_force, times(mobility, tip_force))
        share = clip(-dot(tip_force, plus(before, unopposed)) / maximum(slowing, TINY), 0.0, 1.0)
        return times(transposed(jacobian), scaled(tip_force, share))


def _best_within(limit: Number, mobility: Matrix, velocity: Vector) -> Vector:
    """The f with |f| ≤ limit that minimises ½ fᵀ A f + fᵀ v: f = −(A + s I)⁻¹ v, for the least s ≥ 0 that fits."""
    (a, b), (_, d) = mobility
    least = negligible(a + d, 1e-9) + TINY  # held joints can leave A singular
    inverse_limit, speed_squared = 1 / maximum(limit, TINY), dot(velocity, velocity)
    along = dot(velocity, times(mobility, velocity)) / maximum(speed_squared, TINY)
    shift = maximum(sqrt(speed_squared) * inverse_limit - along, least)  # never above the answer
    for step in range(NEWTON_STEPS + 1):
        adjugate, determinant = ((d + shift, -b), (-b, a + shift)), (a + shift) * (d + shift) - b * b
        direction = times(adjugate, velocity)
        fitting = norm(direction) * inverse_limit
        if step < NEWTON_STEPS:  # on 1/|f|, which is nearly linear in s
            curvature = dot(direction, times(adjugate, direction))
            gain = where(curvature > 0, dot(direction, direction) / curvature, 0.0)
            shift = maximum(shift + (fitting - determinant) * gain, least)
    return scaled(direction, -1 / maximum(determinant, fitting))
