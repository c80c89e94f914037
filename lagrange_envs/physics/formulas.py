"""What each method of `Model` computes for one env, and the kernels that run those formulas on arrays."""

from collections.abc import Callable
from typing import Any

from lagrange_envs.compiler.control import counting
from lagrange_envs.compiler.dual import Dual, slope_of
from lagrange_envs.compiler.kernel import Kernel, build_kernel
from lagrange_envs.compiler.memory import Array, Block, Record
from lagrange_envs.compiler.table import Layout
from lagrange_envs.errors import LARGEST
from lagrange_envs.ops import Number, Vector, where
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, cached_by_equations, driven_joints, on_all_joints
from lagrange_envs.physics.integrator import advance, limited
from lagrange_envs.physics.stops import Stops
from lagrange_envs.physics.substeps import needed_substeps
from lagrange_envs.physics.vectors import plus, times

WIDTH = 8


def model_layout(equations: Equations) -> Layout:
    """The fields of `Model.table`."""
    return Layout(params=len(equations.PARAMETERS), substeps=None, dt=None, substeps_per_radian=None)


class Formulas:
    """A model inside a kernel: methods take and give lists of `Number`s, with matrices flattened by rows."""

    def __init__(self, equations: Equations, table: Array) -> None:
        self.equations, self.size = equations, len(equations.JOINTS)
        self.settings = Record(table.table(), model_layout(equations))
        self.p = equations.Params(*self.settings.params)

    def substeps(self) -> Vector:
        return [needed_substeps(self.equations, self.p, self.settings.dt)]

    def mass_matrix(self, q: Vector) -> Vector:
        return _flat(self.equations.mass_matrix(q, self.p))

    def coriolis_matrix(self, q: Vector, qd: Vector) -> Vector:
        return _flat(self.equations.coriolis_matrix(q, qd, self.p))

    def gravity_forces(self, q: Vector) -> Vector:
        return self.equations.gravity_forces(q, self.p)

    def forward_dynamics(self, q: Vector, qd: Vector, tau: Vector) -> Vector:
        return self.equations.accelerations(q, qd, tau, self.p)

    def inverse_dynamics(self, q: Vector, qd: Vector, qdd: Vector) -> Vector:
        mass, bias = self.equations.dynamics(q, qd, self.p)
        return plus(bias, times(mass, qdd))

    def contact_forces(self, q: Vector, qd: Vector) -> Vector:
        return soil.sliding_forces(self.equations, q, qd, self.p)

    def energy(self, q: Vector, qd: Vector) -> Vector:
        return [self.equations.energy(q, qd, self.p)]

    def tip_position(self, q: Vector) -> Vector:
        return self.equations.tip_position(q, self.p)

    def tip_jacobian(self, q: Vector) -> Vector:
        return _flat(self.equations.tip_jacobian(q, self.p))

    def derivative(self, state: Vector, effort: Vector) -> Vector:
        q, qd = state[: self.size], state[self.size :]
        return [*qd, *self.forward_dynamics(q, qd, on_all_joints(self.equations, effort))]

    def step(self, state: Vector, effort: Vector) -> Vector:
        equations, p, settings = self.equations, self.p, self.settings
        q, qd = Stops(equations, p).clipped(state[: self.size]), state[self.size :]
        timing = settings.dt, settings.substeps, settings.substeps_per_radian
        return _flat(advance(equations, q, qd, limited(equations, effort, p), p, *timing))


def seeded(values: Vector, direction: Number) -> list[Dual]:
    """`values` as dual numbers that differentiate along component `direction`."""
    return [Dual(value, where(direction == index, 1.0, 0.0)) for index, value in enumerate(values)]


@cached_by_equations
def formula_kernel(equations: Equations, name: str, sizes: tuple[int, ...]) -> Kernel:
    """Runs a formula on (table, result, *inputs). Reports 1 if an input or result is too large or NaN."""

    def body(block: Block, table: Array, result: Array, *inputs: Array) -> None:
        values = [array.rows(size).read(size) for array, size in zip(inputs, sizes, strict=True)]
        computed = getattr(Formulas(equations, table), name)(*values)
        result.rows(len(computed)).write(computed)
        _watch(block, _flat(values), LARGEST)
        _watch(block, computed, LARGEST if name == "step" else 1e300)

    return build_kernel(name, WIDTH, 2 + len(sizes), body)


@cached_by_equations
def rollout_kernel(equations: Equations) -> Kernel:
    """Fills states (N, T + 1, 2n) from their first row and efforts (N, T, m). The argument is T."""
    size, driven = 2 * len(equations.JOINTS), len(driven_joints(equations))

    def body(block: Block, table: Array, states: Array, efforts: Array) -> None:
        formulas, steps = Formulas(equations, table), block.argument
        state_rows, effort_rows = states.rows((steps + 1) * size), efforts.rows(steps * driven)
        current = block.scratch(size)
        current.write(state_rows.read(size))
        with counting(steps) as step:
            state = formulas.step(current.read(size), effort_rows.read(driven, step * driven))
            current.write(state)
            state_rows.write(state, (step + 1) * size)
            _watch(block, state, LARGEST)

    return build_kernel("rollout", WIDTH, 3, body)


@cached_by_equations
def jacobian_kernel(equations: Equations, name: str) -> Kernel:
    """Fills (N, 2n + m, 2n) with the derivatives of a formula along each component of state and effort."""
    size, driven = 2 * len(equations.JOINTS), len(driven_joints(equations))

    def body(block: Block, table: Array, result: Array, state: Array, effort: Array) -> None:
        formula: Callable[..., Vector] = getattr(Formulas(equations, table), name)
        point = [*state.rows(size).read(size), *effort.rows(driven).read(driven)]
        _watch(block, point, LARGEST)
        with counting(block.argument) as direction:
            duals = seeded(point, direction)
            slopes = [slope_of(entry) for entry in formula(duals[:size], duals[size:])]
            result.rows((size + driven) * size).write(slopes, direction * size)
            _watch(block, slopes, 1e300)

    return build_kernel(f"{name}_jacobian", WIDTH, 4, body)


def _watch(block: Block, values: Vector, largest: float) -> None:
    block.report(1, (sum(abs(value) for value in values) < largest) ^ True)


def _flat(rows: Any) -> list[Number]:
    return [entry for row in rows for entry in row]
