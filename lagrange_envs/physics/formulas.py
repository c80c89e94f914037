"""What each method of `Model` computes for one env."""

from typing import NamedTuple

from lagrange_envs.ops import Number, Vector
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, Matrix, Params
from lagrange_envs.physics.forces import NO_PUSH, limited, smooth_accelerations
from lagrange_envs.physics.integrator import Timing, advance
from lagrange_envs.physics.runge_kutta import runge_kutta
from lagrange_envs.physics.stops import Stops
from lagrange_envs.physics.substeps import needed_substeps
from lagrange_envs.physics.vectors import plus, times


class Formulas(NamedTuple):
    """Methods take and give `Number`s, lists of them, and lists of rows."""

    equations: Equations
    p: Params
    timing: Timing

    def substeps(self) -> Number:
        return needed_substeps(self.equations, self.p, self.timing.dt)

    def mass_matrix(self, q: Vector) -> Matrix:
        return self.equations.mass_matrix(q, self.p)

    def coriolis_matrix(self, q: Vector, qd: Vector) -> Matrix:
        return self.equations.coriolis_matrix(q, qd, self.p)

    def gravity_forces(self, q: Vector) -> Vector:
        return self.equations.gravity_forces(q, self.p)

    def forward_dynamics(self, q: Vector, qd: Vector, tau: Vector) -> Vector:
        return self.equations.accelerations(q, qd, tau, self.p)

    def inverse_dynamics(self, q: Vector, qd: Vector, qdd: Vector) -> Vector:
        mass, bias = self.equations.dynamics(q, qd, self.p)
        return plus(bias, times(mass, qdd))

    def contact_forces(self, q: Vector, qd: Vector) -> Vector:
        return soil.sliding_forces(self.equations, q, qd, self.p)

    def energy(self, q: Vector, qd: Vector) -> Number:
        return self.equations.energy(q, qd, self.p)

    def tip_position(self, q: Vector) -> Vector:
        return self.equations.tip_position(q, self.p)

    def tip_jacobian(self, q: Vector) -> Matrix:
        return self.equations.tip_jacobian(q, self.p)

    def derivative(self, state: Vector, effort: Vector) -> Vector:
        q, qd = halves(state)
        return [*qd, *smooth_accelerations(self.equations, q, qd, effort, self.p)]

    def smooth_substep(self, state: Vector, effort: Vector) -> Vector:
        """One of the RK4 steps that a step starts out with, of `derivative`."""

        def stage(q: Vector, qd: Vector) -> tuple[Vector, None]:
            return smooth_accelerations(self.equations, q, qd, effort, self.p), None

        (q, qd), h = halves(state), self.timing.dt / self.timing.substeps
        q, qd = runge_kutta(self.equations, stage, q, qd, stage(q, qd)[0], h)[0].end()
        return [*q, *qd]

    def step(self, state: Vector, effort: Vector) -> Vector:
        return self.step_under(state, effort, ())

    def step_under(self, state: Vector, effort: Vector, load: Vector) -> Vector:
        equations, p, (q, qd) = self.equations, self.p, halves(state)
        q, effort = Stops(equations, p).clipped(q), limited(equations, effort, p)
        q, qd = advance(equations, q, qd, effort, p, self.timing, NO_PUSH._replace(load=load))
        return [*q, *qd]


def halves(state: Vector) -> tuple[Vector, Vector]:
    """(q, q̇)."""
    return state[: len(state) // 2], state[len(state) // 2 :]
